import pytest

from tests.support import json_lines, logwatch


@pytest.fixture
def check(tmp_path):
    def run(*args, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return logwatch("check", *args, cwd=tmp_path)

    return run


def test_the_builtin_pack_passes(check):
    result = check()
    assert (result.returncode, result.stderr) == (0, "")
    assert "CUDA OOM" in result.stdout


def test_json_is_the_merged_config_with_origins(check, tmp_path):
    low = "log_policies: [{pattern: a, action: {type: exclude_node}}, {name: B, pattern: b}]\nmax_restarts: 1"
    high = "resources: {slots: 4}\nbind_mounts: [{host_path: /h, container_path: /c}]\nlog_policies: [{name: B}]"
    (merged,) = json_lines(check("--json", "--no-builtin", "-p", "low", "-p", "high", low=low, high=high))
    (policy,) = merged["log_policies"]
    assert [policy[key] for key in ("name", "pattern", "action")] == [None, "a", "exclude_node"]
    assert policy["origin"] == f"{tmp_path}/low:1"
    assert (merged["max_restarts"], merged["resources"]["slots"]) == (1, 4)
    assert merged["bind_mounts"][0]["propagation"] == "rprivate"
    assert merged["switched_off"] == [{"name": "B", "origin": f"{tmp_path}/high:3"}]
    assert merged["origins"]["bind_mounts[/c]"] == f"{tmp_path}/high"


def test_examples_are_read_as_log_lines_are(check):
    text = """
- pattern: '^boom$'
  unless: never
  examples:
    match: ["[rank3]: \\e[31mboom\\e[0m", bang]
    ignore: [a boom, boom]
"""
    result = check("--no-builtin", "-p", "p", p=text)
    assert (result.returncode, result.stdout) == (2, "")
    missed, matched = result.stderr.splitlines()
    assert missed.endswith("p:2: policy '^boom$' does not match its example 'bang'")
    assert matched.endswith("should ignore: 'boom'")


def test_a_pool_lies_between_the_cluster_and_the_experiment(check):
    files = {name: f"- pattern: {name}" for name in ("cluster", "pool", "own")}
    config = "{no_builtin: true, json: true, policies: [cluster], pools: {a100: [pool]}}"
    (merged,) = json_lines(check("-c", "c", "--pool", "a100", "own", c=config, **files))
    assert [(p["pattern"], p["operator"]) for p in merged["log_policies"]] == [
        ("cluster", True),
        ("pool", True),
        ("own", False),
    ]
    assert "did you mean 'a100'" in check("-c", "c", "--pool", "a10").stderr
    assert check("-c", "c", pool="- {pattern: a, examples: {match: b}}").returncode == 2


def test_an_empty_set_and_a_stray_name_are_said_aloud(check):
    result = check("--no-builtin", "-p", "p", p="- name: Nothing")
    assert result.returncode == 0
    assert "policy set is empty" in result.stderr
    assert "'Nothing' switches nothing off" in result.stderr


def test_a_layers_text_cannot_drive_the_terminal(check):
    shown = check("--no-builtin", "-p", "p", p='- {name: "a\\e[2Jb", pattern: c}')
    refused = check("--no-builtin", "-p", "p", p='- {"a\\e[2Jb": c}')
    assert "a\\x1b[2Jb" in shown.stdout
    assert "a\\x1b[2Jb" in refused.stderr
