"""An experiment whose trials are read by different daemons."""

from tests.daemon import append
from tests.experiments.manifests import manifest
from tests.support import eventually, json_lines


def test_one_nodes_failed_trial_stops_anothers(fleet):
    append(layer := fleet.folder / "sweep.yaml", manifest(maxFailedTrialCount=1))
    for node, value in (("n1", 0.25), ("n2", 0.5)):
        fleet.add(node, f"policies: ['{layer}']")
        fleet.write(node, f"on-{node}", f"acc={value}\n")
    assert fleet.ask("verdict", "on-n2")[0]["retry"]
    fleet.ask("verdict", "on-n1", "--exit-code", 1)
    assert "its experiment sweep has failed" in fleet.daemons["n2"].verdict("on-n2")["reason"]
    (found,) = fleet.ask("experiments")
    assert (found["status"], found["trials"]["running"], found["best"]["value"]) == ("failed", 1, 0.5)
    assert json_lines(fleet.daemons["n1"].command("experiments", "--json")) == [found]
    eventually(lambda: fleet.metric("experiment_trials") == 2)
