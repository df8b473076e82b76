"""Reads an objective's values from a block of lines. In the usual forms, one search finds them all."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from math import isfinite
from operator import itemgetter

from msgspec.structs import replace

from logwatch.model.experiment import Objective, Observation
from logwatch.patterns.values import value_pattern, whole_name

PARAMETER_BYTES = 64 * 1024
"""Hyperparameters are looked for only this far into a log."""

_IS = rb"""["']?[ \t]*+[=:][ \t]*+["']?"""
_WRAPPER = rb"(?:(?:tensor|np\.float\d\d)\()?"
_NUMBER = rb"([-+]?+(?:(?:\d++(?:\.\d*+)?+|\.\d++)(?:[eE][-+]?\d++)?+(?![.:]\d)|(?i:nan|inf(?:inity)?+))(?!\w))"
_WORD = rb"""([^\s,;"'(){}\[\]]{1,100})"""


@lru_cache(maxsize=256)
def _usual_pattern(metric: str) -> re.Pattern[bytes]:
    return re.compile(whole_name(metric).encode() + _IS + _WRAPPER + _NUMBER)


def observe(objective: Objective, text: bytes, position: int) -> Observation | None:
    """`text` is whole lines, which begin at `position` in their log."""
    values = _values(objective, text)
    parameters = _parameters(objective, text[: max(0, PARAMETER_BYTES - position)])
    if not values:
        return Observation(metric=objective.metric, parameters=parameters) if parameters else None
    finite = values if isfinite(sum(values)) else list(filter(isfinite, values))
    return Observation(
        metric=objective.metric,
        seen=True,
        min=min(finite, default=None),
        max=max(finite, default=None),
        latest=values[-1] if isfinite(values[-1]) else None,
        parameters=parameters,
    )


def observe_unfinished(objective: Objective, line: bytes) -> Observation | None:
    values = _values(objective, line)
    return Observation(metric=objective.metric, unfinished=values[-1]) if values and isfinite(values[-1]) else None


def observe_arguments(objective: Objective, argv: Sequence[str]) -> Observation:
    return Observation(metric=objective.metric, parameters=_parameters(objective, os.fsencode(" ".join(argv))))


def _parameters(objective: Objective, text: bytes) -> dict[str, str]:
    """The first value of each, written as a metric is or as `--name value`."""
    parameters = {}
    for name in objective.parameters:
        if (word := name.encode().lstrip(b"-")) and word in text:
            word = re.escape(word)
            if found := re.search(rb"(?<![\w/.-])(?:(?:--)?%b%b|--%b +(?!--))%b" % (word, _IS, word, _WORD), text):
                parameters[name] = found[1].decode(errors="replace")
    return parameters


def extended(known: Observation | None, new: Observation, objective: Objective | None, now: float) -> Observation:
    """An attempt's observation, with what was written to its logs by `now`."""
    whole = known.then(new) if known else new
    if objective and whole.reached is None and objective.is_met_by(getattr(whole, objective.best)):
        return replace(whole, reached=now)
    return whole


def _values(objective: Objective, text: bytes) -> list[float]:
    if not objective.patterns:
        return list(map(float, _usual_pattern(objective.metric).findall(text)))
    text, values = text.replace(b"\r", b"\n"), []
    found = [one for pattern in objective.patterns for one in value_pattern(pattern).values(text, objective.metric)]
    for _, value in sorted(found, key=itemgetter(0)):
        try:
            values.append(float(value))
        except ValueError:
            continue
    return values
