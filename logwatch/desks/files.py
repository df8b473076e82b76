"""Answers from the files that `exec` keeps. It reads its command's output itself, so nothing is waited for."""

import os
import time
from collections.abc import Iterator

from logwatch.decisions.experiments import RollUp
from logwatch.ledger.explanation import Explanation
from logwatch.ledger.files import FileStore
from logwatch.ledger.history import History, RollUps, resolve
from logwatch.model.experiment import Experiment, Waiting
from logwatch.model.verdict import Verdict


class FilesDesk:
    def __init__(self, state: str) -> None:
        self._store = FileStore(state)

    def status(self) -> Iterator[Verdict]:
        roll_ups: RollUps = {}
        for trial in self._store.trials():
            verdict = (history := History.of(trial, self._store, roll_ups)).verdict()
            if verdict.findings or (history.experiment and not verdict.retry):
                yield verdict

    def experiments(self) -> list[Experiment]:
        return [RollUp(members, Waiting(*key)).report() for key, members in sorted(self._store.experiments().items())]

    def explain(self, name: str) -> Explanation:
        return Explanation.of(self._history(name))

    def verdict(self, name: str, exit_code: int | None) -> Verdict:
        return self._history(name).verdict()

    def release(self, name: str) -> Verdict:
        history = self._history(name)
        for member in history.members:
            self._store.put_release(member.trial, member.release(f"uid {os.getuid()}", time.time()))
        return History.of(history.trial, self._store).verdict()

    def _history(self, name: str) -> History:
        return History.of(resolve(name, self._store.trials()), self._store)
