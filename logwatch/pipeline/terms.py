"""What the layers say of an attempt that no scheduler describes."""

from msgspec.structs import replace

from logwatch.decisions.gangs import gang_of
from logwatch.model.experiment import Sweep
from logwatch.model.needs import Gang
from logwatch.model.trial import Attempt
from logwatch.policy.merge import Settings


def gang_in(settings: Settings) -> Gang | None:
    return gang_of(dict(settings.annotations)) if settings.annotations else None


def with_terms(attempt: Attempt, settings: Settings) -> Attempt:
    if settings.sweeps or attempt.sweep:
        attempt = _with_sweep(attempt, settings.sweep_for(attempt.experiment))
    gpus = settings.resources.gpus if settings.resources.devices else ()
    return replace(attempt, limits=settings.limits, needs=settings.needs, gang=gang_in(settings), gpus=gpus)


def _with_sweep(attempt: Attempt, sweep: Sweep | None) -> Attempt:
    if sweep == attempt.sweep:
        return attempt
    ended_under = None if attempt.outcome == "running" else attempt.ended_under or attempt.sweep
    return replace(
        attempt, experiment=attempt.experiment or (sweep and sweep.name), sweep=sweep, ended_under=ended_under
    )
