import json

import pytest

from logwatch.errors import UsageError
from logwatch.policy.layers import builtin_layers, parse_layers
from logwatch.policy.merge import merge

ACTIONS = {"C": "cancel_retries", "X": "exclude_node"}
BASE = """
- {name: A, pattern: a, action: cancel_retries, when: fatal, hint: h, examples: {match: [a]}}
- {name: B, pattern: b}
"""


def layers(*texts, operator=True):
    return tuple(
        layer for number, text in enumerate(texts) for layer in parse_layers(text.encode(), f"{number}.yaml", operator)
    )


def written(short, older):
    """`1:a/X b/C` is a policy named 1 and an unnamed one, each as pattern/action."""
    entries = []
    for item in short.split():
        name, _, rest = item.rpartition(":")
        pattern, action = rest.split("/")
        entry = {"pattern": pattern, "action": {"type": ACTIONS[action]} if older else ACTIONS[action]}
        entries.append(entry | ({"name": name} if name else {}))
    return json.dumps({"log_policies": entries})


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("low", "high", "merged"),
    [
        ("1:a/X 2:a/X", "", "1:a/X 2:a/X"),
        ("1:aa/X 4:b/C 3:c/C", "1:a/X 2:b/C 3:c/X", "1:a/X 4:b/C 3:c/X 2:b/C"),
        ("2:a/C b/C", "1:a/X b/X", "2:a/C b/C 1:a/X b/X"),
        ("a/C b/X", "b/C b/X c/X", "a/C b/X b/C c/X"),
        ("a/C a/C", "1:a/C", "a/C 1:a/C"),
    ],
)
def test_determineds_merge_cases_hold_lowest_layer_first(low, high, merged, older):
    policies = merge(layers(written(low, older), written(high, older))).policies
    expected = json.loads(written(merged, older=False))["log_policies"]
    assert [(p.name, p.pattern, p.action) for p in policies] == [
        (entry.get("name"), entry["pattern"], entry["action"]) for entry in expected
    ]


def test_an_empty_list_keeps_the_builtins_and_their_names_alone_switch_them_off():
    def names(text):
        return {policy.name for policy in merge(builtin_layers() + layers(text)).policies}

    assert names("log_policies: []") - names("[{name: CUDA OOM}, {name: ECC Error}]") == {"CUDA OOM", "ECC Error"}


def test_unnamed_policies_collapse_only_if_they_behave_the_same():
    policies = merge(layers("- pattern: a", "[{pattern: a, when: seen, hint: h}, {pattern: a, count: 2}]")).policies
    assert [(policy.count, policy.origin) for policy in policies] == [(1, "0.yaml:1"), (2, "1.yaml:1")]


def test_a_name_with_a_pattern_replaces_the_whole_policy():
    first, _ = merge(layers(BASE, "- {name: A, pattern: z}")).policies
    assert (first.pattern, first.action, first.when, first.hint) == ("z", None, "seen", None)


@pytest.mark.parametrize(("action", "expected"), [("exclude_node", "exclude_node"), ("null", None)])
def test_a_name_without_a_pattern_changes_only_its_keys(action, expected):
    first, _ = merge(layers(BASE, f"- {{name: A, action: {action}}}")).policies
    assert (first.pattern, first.action, first.when, first.hint) == ("a", expected, "fatal", "h")
    assert first.origin == "1.yaml:1"


def test_a_new_unless_drops_the_inherited_examples():
    assert merge(layers(BASE, "- {name: A, unless: a}")).policies[0].examples.match == ()


@pytest.mark.parametrize("off", ["- name: A", "- {name: A, pattern: null, action: null}"])
def test_a_name_alone_switches_off(off):
    settings = merge(layers(BASE, off))
    assert [policy.name for policy in settings.policies] == ["B"]
    assert [(policy.name, policy.origin) for policy in settings.switched_off] == [("A", "1.yaml:1")]


@pytest.mark.parametrize(("keys", "names"), [("pattern: z", "AB"), ("action: exclude_node", "AB"), ("hint: x", "B")])
def test_only_a_pattern_or_an_action_switches_back_on(keys, names):
    policies = merge(layers(BASE, "- name: A", f"- {{name: A, {keys}}}")).policies
    assert "".join(policy.name for policy in policies) == names


def test_a_name_alone_loads_with_nothing_to_inherit():
    settings = merge(layers("- name: CUDA OOM"))
    assert (settings.policies, settings.strays) == ((), (("CUDA OOM", "0.yaml:1"),))


def test_a_change_with_nothing_to_inherit_suggests_the_closest_name():
    with pytest.raises(UsageError, match=r"0\.yaml:1: .*did you mean 'CUDA OOM'"):
        merge(builtin_layers() + layers("- {name: cuda oom, action: exclude_node}"))


def test_what_a_user_sets_or_changes_is_never_the_operators():
    users = layers("[{name: A, terminate: true}, {pattern: own}, {pattern: both}]", operator=False)
    policies = merge(layers(BASE, "- pattern: both") + users + layers("- {name: A, hint: x}")).policies
    assert {policy.label: policy.operator for policy in policies} == {"A": False, "B": True, "both": True, "own": False}


def test_limits_come_from_the_highest_layer_that_sets_them():
    assert merge(()).origin_of("max_restarts") is None
    settings = merge(layers("{max_restarts: 9, max_excluded_nodes: 1}", "max_restarts: 0", "max_restarts: null"))
    assert (settings.limits.max_restarts, settings.limits.max_excluded_nodes) == (0, 1)
    assert settings.origin_of("max_restarts") == "1.yaml"


def test_users_share_the_operators_policies_and_never_each_others_changes():
    below = layers(BASE)
    before = merge(below)
    mine = "{max_restarts: 1, log_policies: [{name: A}, {name: Z}, {name: C, pattern: c}]}"
    changed = merge(below + layers(mine, operator=False))
    assert [policy.name for policy in changed.policies] == ["B", "C"]
    assert changed.policies[0] is before.policies[1]
    assert merge(below) == before
