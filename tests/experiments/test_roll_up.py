import pytest
from msgspec.structs import replace

from logwatch.decisions.experiments import RollUp
from logwatch.ledger.history import History
from logwatch.model.experiment import Observation, Waiting
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Trial
from logwatch.schedulers.slurm.arrays import waiting_in
from logwatch.schedulers.slurm.jobs import Job
from tests.experiments.manifests import manifest, sweep

GOAL = {"goal": 0.9}


def members(config, *trials, **fields):
    """Each trial is an outcome and its values. They end in this order."""
    found = []
    for at, (outcome, *values) in enumerate((one.split() for one in trials), 1):
        trial, values = Trial(f"t{at}"), list(map(float, values))
        ended = None if outcome == "running" else at
        attempt = Attempt(trial, 0, outcome, experiment="e", sweep=config and sweep(config), ended=ended, **fields)
        seen = values and Observation(metric="acc", seen=True, min=min(values), max=max(values), latest=values[-1])
        found.append(
            History(trial, [attempt], [Report(trial=trial, attempt=0, reader="r", observation=seen or None)], [])
        )
    return found


def report(found, **waiting):
    return RollUp(found, Waiting("e", "", **waiting)).report()


@pytest.mark.parametrize(
    ("config", "trials", "status", "reason"),
    [
        (manifest(objective=GOAL), ["succeeded 0.89"], "running", "Running"),
        (manifest(objective=GOAL), ["running 0.9"], "succeeded", "GoalReached"),
        (manifest(objective={"type": "minimize", **GOAL}), ["succeeded 2 0.9 1"], "succeeded", "GoalReached"),
        (manifest(objective=GOAL, maxFailedTrialCount=1, maxTrialCount=1), ["failed 0.9"], "succeeded", "GoalReached"),
        (manifest(maxFailedTrialCount=2, maxTrialCount=2), ["failed", "failed"], "failed", "Failed"),
        (manifest(maxTrialCount=2), ["failed", "killed"], "succeeded", "MaxTrialsReached"),
        (manifest(maxTrialCount=2), ["succeeded", "running"], "running", "Running"),
        (manifest(version="v1alpha3", maxFailedTrialCount=2), ["failed"] * 2, "running", "Running"),
        (manifest(version="v1alpha3", maxFailedTrialCount=2), ["failed"] * 3, "failed", "Failed"),
        (manifest(maxFailedTrialCount=0), ["succeeded 1"], "running", "Running"),
        (manifest(maxFailedTrialCount=0), ["failed"], "failed", "Failed"),
        (manifest(maxFailedTrialCount=1), ["killed"], "running", "Running"),
        (manifest(maxFailedTrialCount=1), ["succeeded 1", "succeeded"], "failed", "Failed"),
        (manifest(maxFailedTrialCount=1), ["succeeded", "succeeded"], "running", "Running"),
        (manifest(version="v1alpha3", maxFailedTrialCount=0), ["succeeded 1", "succeeded"], "running", "Running"),
        (manifest(objective=GOAL, maxFailedTrialCount=1), ["failed", "succeeded 1"], "failed", "Failed"),
        (manifest(maxTrialCount=1, maxFailedTrialCount=1), ["succeeded 1", "failed"], "succeeded", "MaxTrialsReached"),
        ("searcher: {name: single, metric: acc}", ["succeeded"], "succeeded", "SuggestionEndReached"),
        (None, ["succeeded", "failed"], "succeeded", "SuggestionEndReached"),
        (None, ["succeeded", "running"], "running", "Running"),
    ],
)
def test_the_condition_follows_katib(config, trials, status, reason):
    experiment = report(members(config, *trials))
    assert (experiment.status, experiment.reason) == (status, f"Experiment{reason}")


def test_a_trial_in_any_state_may_be_best_and_the_earlier_wins_a_tie():
    best = report(members(manifest(), "succeeded 0.1", "failed 0.2 0.7 0.3", "succeeded 0.7", "running 0.7")).best
    assert (best.trial, best.value) == ("t2", 0.7)


def test_the_latest_value_reaches_the_goal_only_when_its_trial_ends():
    config = manifest(objective={"metricStrategies": [{"name": "acc", "value": "latest"}], **GOAL})
    experiment = report(members(config, "succeeded 1 0.5", "running 0.95"))
    assert (experiment.status, experiment.best.value) == ("running", 0.95)
    assert report(members(config, "succeeded 0.95")).status == "succeeded"


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ("Never", "MaxTrialsReached"),
        (None, "MaxTrialsReached"),
        ("LongRunning", "Restarting"),
        ("FromVolume", "Restarting"),
    ],
)
def test_a_higher_trial_count_resumes_only_what_may_be_resumed(policy, reason):
    (one,) = members(manifest(maxTrialCount=5, resumePolicy=policy), "succeeded 1")
    one.attempts[0] = replace(one.attempts[0], ended_under=sweep(manifest(maxTrialCount=1, resumePolicy=policy)))
    assert report([one]).reason == f"Experiment{reason}"


def test_a_trial_that_waits_for_its_retry_is_pending():
    config = manifest(maxFailedTrialCount=1)
    assert report(members(config, "failed", awaits_retry=True)).trials["pending"] == 1
    experiment = report(members(config, "failed"), new=3, requeued=("t1",))
    assert (experiment.status, experiment.trials["pending"], experiment.trials["failed"]) == ("running", 4, 0)


def test_a_failed_experiment_stops_the_trials_that_remain():
    found = members(manifest(maxFailedTrialCount=1), "failed", "running", "succeeded 1", "preempted")
    roll_up = RollUp(found, Waiting("e", ""))
    assert [roll_up.over(one, one.verdict()).retry for one in found] == [True, False, True, True]


def test_an_arrays_waiting_tasks_are_counted():
    def job(id, state="PENDING", **fields):
        return Job(id=id, number=1, array=15, cluster="c", uid=7, state=state, **fields)

    jobs = [job("15_[3,5-9:2,20-29%4]"), job("15_2"), job("15_1", restarts=1), job("15_0", "RUNNING")]
    assert waiting_in(jobs) == [Waiting("slurm/c/15", "7", 15, ("slurm/c/15_1",))]
