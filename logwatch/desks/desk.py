"""What every desk answers. Each raises `UnknownTrial` for a trial that is not its own."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from logwatch.ledger.explanation import Explanation
from logwatch.model.experiment import Experiment
from logwatch.model.verdict import Verdict


class Desk(Protocol):
    def status(self) -> Iterator[Verdict]: ...

    def explain(self, name: str) -> Explanation: ...

    def verdict(self, name: str, exit_code: int | None) -> Verdict: ...

    def release(self, name: str) -> Verdict: ...


@runtime_checkable
class ExperimentDesk(Protocol):
    def experiments(self) -> list[Experiment]: ...
