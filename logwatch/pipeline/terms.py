"""What the layers say of an attempt that no scheduler describes."""

from msgspec.structs import replace

from logwatch.decisions.gangs import gang_of
from logwatch.model.needs import Gang
from logwatch.model.trial import Attempt
from logwatch.policy.merge import Settings


def gang_in(settings: Settings) -> Gang | None:
    return gang_of(dict(settings.annotations)) if settings.annotations else None


def with_terms(attempt: Attempt, settings: Settings) -> Attempt:
    gpus = settings.resources.gpus if settings.resources.devices else ()
    return replace(attempt, limits=settings.limits, needs=settings.needs, gang=gang_in(settings), gpus=gpus)
