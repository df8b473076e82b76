import pytest

from logwatch.errors import UsageError
from logwatch.model.needs import Gang, Needs, Node
from logwatch.pipeline.terms import gang_in
from logwatch.placement import Cluster
from logwatch.policy.layers import builtin_layers, listed_nodes, parse_layers
from logwatch.policy.merge import SHARED_MEMORY, merge

KEYS = "{armadaproject.io/gangId: 7, armadaproject.io/gangCardinality: 2}"


def layers(text, operator=False):
    return parse_layers(text.encode(), "job.yaml", operator)


@pytest.mark.parametrize("text", [KEYS, f"annotations: {KEYS}", f"metadata: {{annotations: {KEYS}}}"])
def test_a_gang_may_be_all_that_a_file_sets(text):
    assert gang_in(merge(layers(text))) == Gang("7", 2)


def test_a_training_configs_own_use_of_these_words_is_passed_over():
    text = "max_restarts: 2\nnodes: 4\nnode: x\nannotations: coco.json\nqueue: {size: 9}\nmetadata: [1]"
    settings = merge(layers(text, operator=True))
    assert (settings.limits.max_restarts, settings.needs, settings.annotations) == (2, None, ())


def test_resources_become_needs():
    text = "resources: {slots_per_trial: 8, resource_pool: a100, priority: 5}\npreemptible: true"
    assert merge(layers(text)).needs == Needs(8, 0, "a100", priority=5, queue="a100", preemptible=True)
    assert merge(layers("queue: vision")).needs.queue == "vision"


@pytest.mark.parametrize(
    ("selector", "names"),
    [("{gpu: a100}", "ab"), ("{gpu: [a100, h100], rack: 1}", "ac"), ("[{rack: 2}, {gpu: h100}]", "bc"), ("{}", "abc")],
)
def test_a_selector_asks_for_all_its_labels_and_a_list_for_any_of_its_selectors(selector, names):
    labels = {"a": ("a100", "1"), "b": ("a100", "2"), "c": ("h100", "1")}
    cluster = Cluster([Node(name, labels={"gpu": gpu, "rack": rack}) for name, (gpu, rack) in labels.items()])
    needs = merge(layers(f"node_selector: {selector}")).needs
    assert cluster.names(cluster.usable(needs, cluster.all)) == list(names)


def test_only_an_operator_lists_nodes():
    text = "max_restarts: 1\nnodes: [a, {name: b, slots: 8, pool: x, labels: {rack: 1}}]"
    assert listed_nodes(layers(text), ()) == ()
    assert listed_nodes(layers(text, operator=True), ()) == (Node("a"), Node("b", 8, {"rack": "1"}, ("x",)))


@pytest.mark.parametrize("name", ["gpu-[08-10]", "gpu-[08, 09-10]", "gpu-08, gpu-09 gpu-10"])
def test_one_entry_may_stand_for_several_nodes(name):
    listed = listed_nodes(layers(f"nodes: [{{name: '{name}', slots: 8}}]", operator=True), ())
    assert listed == (Node("gpu-08", 8), Node("gpu-09", 8), Node("gpu-10", 8))


@pytest.mark.parametrize(("word", "meaning"), [("Yes", True), ("1", True), ("off", False)])
def test_preemptible_is_spelled_as_any_other_switch(word, meaning):
    assert merge(layers(f"queue: q\npreemptible: {word}")).needs.preemptible is meaning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a, a]", "'a' is listed 2 times"),
        ("[a2, 'a[1-3]']", "'a2' is listed 2 times"),
        ("['a[3-1]']", "no list of nodes"),
        ("['a[1-60000]', 'b[1-60000]']", "more than 100,000"),
        ("['']", "no name"),
        ("[{name: a, slot: 1}]", "'slots'"),
    ],
)
def test_a_bad_list_of_nodes_is_refused(text, message):
    with pytest.raises(UsageError, match=f"job.yaml:1: .*{message}"):
        layers(f"nodes: {text}", operator=True)


def test_the_shared_memory_hint_quotes_a_size_that_a_layer_set():
    def hint(*above):
        return next(policy.hint for policy in merge(builtin_layers() + above).policies if policy.name == SHARED_MEMORY)

    assert hint(*layers("resources: {shm_size: 1.5 gb}")) == f"{hint()} shm_size is 1.5 GiB (1610612736 bytes)."
