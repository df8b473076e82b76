import pytest

from logwatch.decisions.nodes import NodeNames
from logwatch.model.trial import Limits
from logwatch.pipeline.tally import MAX_EXCLUDING_ORIGINS, Origin
from logwatch.policy.policy import Policy
from tests.decisions.logs import ECC, OOM, RESET, on_nodes, prefixed, summary, traceback, verdict

SLURM = {"scheduler": "slurm", "nodes": ("n1", "n2", "n3")}
NAMING = (Policy(name="Child", pattern=r"lost (?P<node>\S+)", action="exclude_node"),)
FAILED = "srun: error: {}: task {}: Exited with exit code 1\n"


@pytest.mark.parametrize(
    ("log", "record", "nodes"),
    [
        (ECC, {}, ("here",)),
        (f"gpu-7: {ECC}", {}, ("gpu-7",)),
        (f"gpu-7: {ECC}\ngpu-7.example.org: {ECC}", {}, ("gpu-7",)),
        (ECC, {"scheduler": "slurm", "nodes": ("n1",)}, ("n1",)),
        (f"pod-7: {ECC}", {"scheduler": "kubernetes", "nodes": ("n1",)}, ("n1",)),
        (ECC, SLURM, ()),
        (f"nodeA: {ECC}\nnode-b: step 1", {}, ("nodeA",)),
        (f"1: {ECC}\n" + FAILED.format("n2", 1), {"source": "flag"}, ("n2",)),
        (f"gpu-7: {ECC}", SLURM, ()),
        (f"n2.example.org:81:86 [0] NCCL WARN {ECC}", SLURM, ("n2",)),
        (f"1: {ECC}", {**SLURM, "task_nodes": ("n1", "n3")}, ("n3",)),
        (f"5: {ECC}\n" + FAILED.format("n1", 0) + FAILED.format("n2", "4-7").replace("task", "tasks"), SLURM, ("n2",)),
        (traceback(ECC) + FAILED.format("n2", 1), SLURM, ("n2",)),
        (traceback(ECC) + FAILED.format("n2", 1) + FAILED.format("n1", 0), SLURM, ()),
        (traceback(ECC, 9) + traceback(RESET, 0) + summary(0, host="n1") + summary(9, host="n2"), SLURM, ("n2",)),
        (traceback(ECC, 1) + summary(1, host="gpu-7"), {}, ("gpu-7",)),
        (traceback(ECC, 1) + summary(1), {}, ("here",)),
        (traceback(ECC, 1) + summary(1, host="gpu-7"), {"source": "flag"}, ("here",)),
        (traceback(ECC, 1) + traceback(RESET, 8) + summary(8, host="gpu-8"), {}, ()),
        (f"gpu-1: hello\ngpu-2: hello\n{ECC}", {"source": "flag"}, ()),
    ],
)
def test_a_fault_excludes_the_node_that_it_came_from_or_none(log, record, nodes):
    result = verdict(log + "\n", **record)
    assert (result.exclude_nodes, result.retry) == (nodes, True)
    assert tuple(finding.node for finding in result.exclusions) == nodes


def test_a_fault_on_an_unknown_node_still_explains_the_errors():
    result = verdict(f"{ECC}\n{traceback(OOM)}", **SLURM)
    assert result.retry
    assert "does not tell on which node" in result.reason


def test_a_group_names_the_node_and_not_the_one_that_reports_it():
    assert verdict(on_nodes(n1="lost n2"), policies=NAMING, **SLURM).exclude_nodes == ("n2",)


def test_a_group_that_names_a_stranger_excludes_nothing():
    result = verdict(on_nodes(n1="lost login-1"), policies=NAMING, **SLURM)
    assert result.exclude_nodes == ()
    assert "login-1, which is not one of the attempt's nodes" in result.guards[0]


def test_a_kernel_fault_is_certain_of_its_node():
    assert verdict({Origin("/dev/kmsg", "n2", "kernel"): ECC}, **SLURM).exclude_nodes == ("n2",)


def test_a_victim_is_never_excluded():
    result = verdict(RESET, policies=(Policy(pattern="by peer", action="exclude_node", kind="victim"),))
    assert result.exclude_nodes == ()
    assert "victim is never excluded" in result.guards[0]


@pytest.mark.parametrize(("faulty", "size", "excluded"), [(3, 3, 3), (2, 4, 2), (3, 4, 0), (77, 80, 0), (4, 512, 4)])
def test_one_fault_on_most_nodes_of_a_large_attempt_is_a_shared_cause(faulty, size, excluded):
    nodes = tuple(f"n{number}" for number in range(size))
    result = verdict(on_nodes(**dict.fromkeys(nodes[:faulty], ECC)), exit_code=1, nodes=nodes)
    assert (len(result.exclude_nodes), result.retry) == (excluded, True)
    assert any("shared cause" in guard for guard in result.guards) == (not excluded)


def test_a_fault_on_more_nodes_than_a_report_lists_is_a_shared_cause():
    log = "".join(prefixed(f"gpu-{number}: ", ECC + "\n") for number in range(MAX_EXCLUDING_ORIGINS + 9))
    assert verdict(log, nodes=tuple(f"gpu-{number}" for number in range(10_000))).exclude_nodes == ()


def test_a_fault_that_follows_the_trial_is_its_own():
    attempts = [on_nodes(**{f"n{number}": ECC}) for number in range(4)]
    assert verdict(*attempts[:3], exit_code=1).retry
    result = verdict(*attempts, exit_code=1)
    assert (result.retry, result.exclude_nodes) == (False, ("n0", "n1", "n2"))
    assert "max_excluded_nodes (3)" in result.reason
    assert verdict(*attempts, exit_code=1, limits=Limits(max_excluded_nodes=4)).retry


def test_several_bad_nodes_of_a_large_attempt_count_once():
    nodes = tuple(f"n{number}" for number in range(512))
    result = verdict(on_nodes(n1=ECC, n2=ECC, n3=ECC, n4=ECC), on_nodes(n5=ECC), exit_code=1, nodes=nodes)
    assert (result.retry, len(result.exclude_nodes)) == (True, 5)


@pytest.mark.parametrize(
    ("name", "spelling"), [("a.x.org", "a"), ("b", "b.x.org"), ("b.y.org", None), ("10.0.0.2", None), ("c", None)]
)
def test_a_short_name_and_its_long_form_are_one_node(name, spelling):
    assert NodeNames(["a", "b.x.org", "10.0.0.1"]).spelling(name) == spelling
