import pytest

from logwatch.errors import UsageError
from logwatch.model.experiment import Objective, Sweep
from logwatch.policy.layers import parse_layers
from logwatch.policy.merge import merge
from tests.experiments.manifests import manifest, sweep

WHOLE = """
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {namespace: team, name: tune}
spec:
  objective:
    type: minimize
    goal: 1e-3
    objectiveMetricName: train/loss
    additionalMetricNames: [acc]
    metricStrategies: [{name: acc, value: max}, {name: train/loss, value: latest}]
  algorithm: {algorithmName: grid}
  parallelTrialCount: 3
  maxTrialCount: 12
  maxFailedTrialCount: 3
  resumePolicy: FromVolume
  metricsCollectorSpec:
    collector: {kind: StdOut}
    source: {filter: {metricsFormat: ['(\\S+) is (\\S+)']}}
  parameters:
    - {name: layers, parameterType: int, feasibleSpace: {min: "2", max: "4"}}
    - {name: optimizer, parameterType: categorical, feasibleSpace: {list: [sgd, adam]}}
  trialTemplate:
    primaryContainerName: train
    trialParameters: [{name: layers, reference: layers}]
    trialSpec: {apiVersion: batch/v1, kind: Job}
"""


def test_a_whole_manifest_loads():
    objective = Objective(
        metric="train/loss",
        goal=0.001,
        strategy="latest",
        patterns=(r"(\S+) is (\S+)",),
        parameters=("layers", "optimizer"),
    )
    assert sweep(WHOLE) == Sweep(
        name="tune", objective=objective, max_trials=12, fails_at=3, needs_metric=True, grid_size=6, resumable=True
    )


def test_a_determined_searcher_gives_the_objective():
    found = sweep("name: d\nhyperparameters: {lr: 1}\nsearcher: {metric: acc, smaller_is_better: false, max_trials: 4}")
    assert found == Sweep(name="d", objective=Objective(metric="acc", maximize=True, parameters=("lr",)), max_trials=4)
    assert not sweep("searcher: {name: single, metric: loss}").objective.maximize


def formats(pattern):
    return manifest(metricsCollectorSpec={"source": {"filter": {"metricsFormat": [pattern]}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (manifest(version="v1alpha1"), "must be kubeflow.org/v1beta1"),
        (manifest(objective={"type": "biggest"}), "not one of minimize, maximize"),
        (manifest(objective={"goal": "high"}), "goal: expected a number"),
        (manifest(objective={"objectiveMetricName": ""}), "objectiveMetricName: expected a name"),
        (manifest(maxTrialCount=0), "maxTrialCount: expected a whole number"),
        (manifest(maxFailedTrialsCount=1), "did you mean 'maxFailedTrialCount'"),
        (formats("(acc"), "missing \\)"),
        (formats("acc"), "needs two groups"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=f"sweep.yaml:1: .*{message}"):
        sweep(text)


def test_a_manifest_goes_to_the_experiment_of_its_name_or_to_all_if_it_is_alone():
    def layers(name, operator=True):
        return parse_layers(manifest(name).encode(), name, operator)

    assert merge(layers("a")).sweep_for("other").name == "a"
    both = merge(layers("a") + layers("b"))
    assert (both.sweep_for("a").name, both.sweep_for("b").name, both.sweep_for("other")) == ("a", "b", None)
    assert merge(layers("a") + layers("mine", operator=False)).sweep_for("a").name == "mine"
