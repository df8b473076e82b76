"""An experiment's objective and limits, from a Katib Experiment manifest or from Determined's `searcher`."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from logwatch.documents.convert import ReadBy, convert, text_of
from logwatch.documents.node import Node, quoted
from logwatch.documents.values import Count
from logwatch.model.experiment import Objective, Strategy, Sweep
from logwatch.policy.jobs import below

MAX_NAME_CHARS = 253
MAX_PARAMETERS = 64
MAX_PATTERNS = 16
_OLD, _NEW = "kubeflow.org/v1alpha3", "kubeflow.org/v1beta1"


def _name(node: Node) -> str:
    if not (0 < len(name := text_of(node).strip()) <= MAX_NAME_CHARS and name.isprintable()):
        raise ValueError(f"expected a name of 1 to {MAX_NAME_CHARS} printable characters, got {quoted(name)}")
    return name


def _pattern(node: Node) -> str:
    from logwatch.patterns.values import value_pattern

    value_pattern(text := text_of(node).rstrip("\n"))
    return text


Name = Annotated[str, ReadBy(_name)]
Pattern = Annotated[str, ReadBy(_pattern)]
Positive = Annotated[int, Meta(ge=1)]


class _Strategy(Struct):
    name: str
    value: Strategy


class _Objective(Struct, rename="camel"):
    type: Literal["minimize", "maximize"]
    objective_metric_name: Name
    goal: float | None = None
    metric_strategies: tuple[_Strategy, ...] = ()


class _Space(Struct):
    list: tuple[str, ...] = ()
    min: str | None = None
    max: str | None = None
    step: str | None = None


class _Parameter(Struct, rename="camel"):
    name: Name
    parameter_type: str = ""
    feasible_space: _Space | None = None


class _Spec(Struct, rename="camel"):
    objective: _Objective | None = None
    max_trial_count: Positive | None = None
    max_failed_trial_count: Count | None = None
    resume_policy: Literal["Never", "LongRunning", "FromVolume"] | None = None
    parameters: tuple[_Parameter, ...] = ()


class _Searcher(Struct):
    name: str = ""
    metric: Name | None = None
    smaller_is_better: bool = True
    max_trials: Positive | None = None


def sweep_in(document: Node) -> Sweep | None:
    kind, version = (below(document, key).value for key in ("kind", "apiVersion"))
    if kind == "Experiment" and isinstance(version, str) and version.startswith("kubeflow.org/"):
        return _from_katib(document)
    return _from_determined(document) if isinstance(below(document, "searcher").value, dict) else None


def _from_katib(document: Node) -> Sweep:
    version, node = below(document, "apiVersion"), below(document, "spec")
    if version.value not in (_OLD, _NEW):
        raise version.error(f"apiVersion: an Experiment must be {_NEW} or {_OLD}")
    old, spec = version.value == _OLD, convert(node, _Spec, "spec")
    limit, name = spec.max_failed_trial_count, below(below(document, "metadata"), "name")
    is_grid = below(below(node, "algorithm"), "algorithmName").value == "grid"
    return Sweep(
        name=None if name.value is None else convert(name, Name, "name"),
        objective=_objective(spec.objective, spec.parameters, node) if spec.objective else None,
        max_trials=spec.max_trial_count,
        fails_at=None if limit is None else limit + 1 if old else max(limit, 1),
        needs_metric=not old,
        grid_size=math.prod(map(_choices, spec.parameters)) or None if is_grid and spec.parameters else None,
        # v1alpha3 began without the key, and could then always be resumed.
        resumable=spec.resume_policy in (("LongRunning", None) if old else ("LongRunning", "FromVolume")),
    )


def _objective(given: _Objective, parameters: Sequence[_Parameter], spec: Node) -> Objective:
    metric, formats = given.objective_metric_name, spec
    for key in ("metricsCollectorSpec", "source", "filter", "metricsFormat"):
        formats = below(formats, key)
    if isinstance(formats.value, list) and len(formats.value) > MAX_PATTERNS:
        raise formats.error(f"metricsFormat: more than the limit of {MAX_PATTERNS} patterns")
    return Objective(
        metric=metric,
        maximize=given.type == "maximize",
        goal=given.goal,
        strategy=next((one.value for one in given.metric_strategies if one.name == metric), None),
        patterns=convert(formats, tuple[Pattern, ...], "metricsFormat"),
        parameters=tuple(parameter.name for parameter in parameters[:MAX_PARAMETERS]),
    )


def _choices(parameter: _Parameter) -> int:
    """How many values a grid tries, or 0 if that is not known."""
    space = parameter.feasible_space or _Space()
    if space.list or parameter.parameter_type != "int":
        return len(space.list)
    try:
        return len(range(int(space.min or ""), int(space.max or "") + 1, int(space.step or 1)))
    except (ValueError, OverflowError):
        return 0


def _from_determined(document: Node) -> Sweep:
    searcher = convert(below(document, "searcher"), _Searcher, "searcher")
    name, given = below(document, "name").value, below(document, "hyperparameters").value
    names = [key for key in given if 0 < len(key) <= MAX_NAME_CHARS] if isinstance(given, dict) else []
    objective = None
    if searcher.metric:
        maximize = not searcher.smaller_is_better
        objective = Objective(metric=searcher.metric, maximize=maximize, parameters=tuple(names[:MAX_PARAMETERS]))
    return Sweep(
        name=name[:MAX_NAME_CHARS] if isinstance(name, str) and name.isprintable() else None,
        objective=objective,
        max_trials=searcher.max_trials,
        grid_size=1 if searcher.name == "single" else None,
    )
