import os

import msgspec
import pytest

from logwatch.errors import UsageError
from logwatch.patterns import compile_pattern
from logwatch.policy.layers import MAX_POLICIES, Layer, builtin_layers, layer_files, parse_layers, read_layers
from logwatch.policy.merge import merge

MASTER = """
port: 8080
db: {user: postgres}
resource_manager: {type: agent}
task_container_defaults:
  shm_size_bytes: 1024
  network_mode: host
  devices: ['/dev/a:/dev/a']
  log_policies: [{pattern: cluster}]
resource_pools:
  - pool_name: cpu
  - pool_name: a100
    task_container_defaults:
      log_policies: [{pattern: pool}]
"""
EXPERIMENT = """
name: mnist
entrypoint: python3 train.py
hyperparameters: {lr: {type: log, minval: -5, maxval: -1}}
max_restarts: 2
resources: {slots_per_trial: 8, resource_pool: a100, is_single_node: true, priority: null}
log_policies:
  - {name: own, pattern: experiment, action: null, stalled_for: 30m}
"""


def load(text):
    return parse_layers(text.encode(), "p.yaml", True)


def policies(text):
    return merge(load(text)).policies


@pytest.mark.parametrize(
    "text",
    [
        "log_policies: [{pattern: a, action: exclude_node}]",
        "task_container_defaults: {log_policies: [{pattern: a, action: {type: exclude_node}}]}",
        "- {pattern: a, action: Exclude_Node}",
        "- {pattern: a, action: exclude-node, name: null, when: null}",
        '{"log_policies": [{"pattern": "a", "action": "exclude_node"}]}',
        "x: &x {action: exclude_node}\nlog_policies: [{<<: *x, pattern: a}]",
        "kind: Other\n---\n- pattern: |\n    a\n  action: exclude_node",
    ],
)
def test_every_way_to_write_a_policy_gives_the_same(text):
    assert [(policy.pattern, policy.action) for policy in policies(text)] == [("a", "exclude_node")]


@pytest.mark.parametrize("text", ["404", "1.10", "0x1F", "no", "true", "1e3", "12:30"])
def test_text_that_looks_like_a_number_or_a_switch_stays_text(text):
    (policy,) = policies(f"- name: {text}\n  pattern: {text}")
    assert policy.name == policy.pattern == text


def test_a_pasted_name_is_the_typed_one():
    assert policies("- {name: ' CUDA\xa0OOM', pattern: a}")[0].name == "CUDA OOM"


def test_whole_determined_configs_load_and_the_pool_picks_its_layer():
    cluster = merge(load(MASTER))
    assert [policy.pattern for policy in cluster.policies] == ["cluster"]
    assert (cluster.resources.shm_size, len(cluster.resources.devices)) == (1024, 1)
    trial = merge(load(MASTER) + load(EXPERIMENT))
    assert [policy.pattern for policy in trial.policies] == ["cluster", "pool", "experiment"]
    assert (trial.limits.max_restarts, trial.resources.slots) == (2, 8)


def test_layers_survive_being_stored():
    layers = builtin_layers() + load(MASTER) + load(EXPERIMENT) + load("[{name: a}, {name: b, action: null}]")
    stored = msgspec.json.decode(msgspec.json.encode(layers), type=tuple[Layer, ...])
    assert stored == layers
    assert hash(stored) == hash(layers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- pattern: a\n  acton: exclude_node", ":2: unknown key 'acton'; did you mean 'action'"),
        ("- pattern: a\n  origin: here", ":2: unknown key 'origin'"),
        ("- pattern: a\n  operator: true", ":2: unknown key 'operator'"),
        ("- pattern: a\n  action: invalid_action", ":2: .*exclude_node, cancel_retries"),
        ("- pattern: a\n  action: {type: invalid_action}", ":2: .*exclude_node, cancel_retries"),
        ("- pattern: a\n  action: {}", ":2: action: 'type' is missing"),
        ("- pattern: a\n  when: fatl", "did you mean 'fatal'"),
        ("- pattern: a\n  count: 0", ":2: count: .*at least 1"),
        ("- pattern: a\n  count: 1.5", ":2: count: expected a whole number"),
        ("- pattern: a\n  terminate: maybe", ":2: terminate: expected true or false"),
        ("- pattern: a\n  examples: {matches: [a]}", "did you mean 'match'"),
        ("- {}", ":1: a policy needs a pattern, or the name"),
        ("- name: null\n  action: exclude_node", "a policy needs a pattern"),
        ("- name: a\n  pattern: '(a'", r":2: pattern '\(a': "),
        ("- name: a\n  pattern: '.*'", ":2: .*empty line"),
        ("- pattern: a\n  unless: '[a'", ":2: unless "),
        ("- pattern: a\xa0b", ":1: pattern: .*no-break space"),
        ("- pattern: \u201ca\u201d", ":1: pattern: .*typographic quotes"),
        ("- pattern: " + "a" * 20_000, ":1: pattern .*longer than"),
        ("- pattern: [abc]", ":1: pattern: .*single quotes"),
        ('- pattern: "\\bnan\\b"', r":1: pattern: \\b was read as .*single quotes"),
        ("- {name: a, pattern: a}\n- {name: a, pattern: b}", ":2: duplicated name 'a', first at p.yaml:1"),
        ("- {name: a, pattern: a}\n---\n- {name: a}", ":3: duplicated name 'a'"),
        ("max_restarts: 1\nlog_polices: []", ":2: .*did you mean 'log_policies'"),
        ("policies: []", ":1: .*sets nothing.*did you mean 'log_policies'"),
        ("colour: blue", "sets nothing"),
        ("just words", "sets nothing"),
        ("# nothing yet", "is empty"),
        ("max_restarts: -1", ":1: max_restarts: .*at least 0"),
    ],
)
def test_a_mistake_is_explained_by_file_and_line(text, message):
    with pytest.raises(UsageError, match=message) as raised:
        load(text)
    assert str(raised.value).startswith("p.yaml:")


def test_too_many_policies_are_refused():
    with pytest.raises(UsageError, match="limit of 10,000 policies"):
        load("- pattern: a\n" * (MAX_POLICIES + 1))


def test_a_folder_is_its_layers_in_name_order_without_backups(tmp_path):
    (tmp_path / "..2026_01_01").mkdir()
    (tmp_path / "..data").symlink_to("..2026_01_01")
    (tmp_path / "..data/a.yaml").write_text("- pattern: a")
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    (tmp_path / "c.JSON").write_text('[{"pattern": "c"}]')
    (tmp_path / "b.yml").write_text("- pattern: b")
    (tmp_path / "old.yaml").mkdir()
    for name in ("a.yaml~", ".a.yaml.swp", ".#a.yaml", "._a.yaml", "a.yaml.bak", "a.yaml.dpkg-old", "README.md"):
        (tmp_path / name).write_text("[")
    assert [os.path.basename(file) for file in layer_files(str(tmp_path))] == ["a.yaml", "b.yml", "c.JSON"]
    assert [policy.pattern for policy in merge(read_layers(str(tmp_path))).policies] == ["a", "b", "c"]


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"none\.yaml: No such file"):
        read_layers(str(tmp_path / "none.yaml"))


def test_a_users_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "config.yaml")
    with pytest.raises(UsageError, match="not a regular file"):
        read_layers(str(tmp_path / "config.yaml"), operator=False)


def test_the_builtin_pack_has_valid_patterns_and_no_name_twice():
    entries = [entry for layer in builtin_layers() for entry in layer.log_policies]
    merged = merge(builtin_layers()).policies
    assert len(merged) == len(entries)
    for policy in merged:
        assert not compile_pattern(policy.pattern).search(b"")
        assert not (policy.unless and compile_pattern(policy.unless).search(b""))
