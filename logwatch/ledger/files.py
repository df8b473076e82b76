"""The ledger of `exec`: plain files in the state folder, which is often on NFS.

There are no locks. Each file has one writer and appears whole, by a rename. Only its owner may read it.

    exec/NAME-HASH/attempt-N.json  report-N-HASH.json  release-HASH.json  attempt-N.log
"""

import hashlib
import os
import re
import shutil
import tempfile
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from logwatch.config.load import default_state
from logwatch.decisions.experiments import RollUp
from logwatch.errors import LogwatchError
from logwatch.ledger.history import History
from logwatch.model.experiment import Waiting
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial

VERSION = 1
SWEEP_INTERVAL = 3600.0
"""Seconds. Many short jobs may share one state folder, and need not each walk it."""

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned, Generic[T]):
    value: T


def exec_folder(state: str) -> Path:
    """The machine's config may name the daemon's state folder. A user who cannot write there keeps to their own."""
    folder = Path(state).absolute()
    nearest = next(level for level in (folder, *folder.parents) if os.path.exists(level))
    anothers = nearest.stat().st_uid != os.geteuid() and not os.access(nearest, os.W_OK)
    return (Path(default_state()) if anothers else folder) / "exec"


class FileStore:
    def __init__(self, state: str) -> None:
        self._root = exec_folder(state)

    def trials(self) -> list[Trial]:
        firsts = (_read(folder, "attempt", Attempt)[:1] for folder in _entries(self._root) if folder.is_dir())
        return [attempt.trial for first in firsts for attempt in first]

    def attempts(self, trial: Trial) -> list[Attempt]:
        return sorted(_read(self._folder(trial), "attempt", Attempt), key=lambda attempt: attempt.number)

    def reports(self, trial: Trial) -> list[Report]:
        return sorted(_read(self._folder(trial), "report", Report), key=lambda report: report.attempt)

    def releases(self, trial: Trial) -> list[Release]:
        return sorted(_read(self._folder(trial), "release", Release), key=lambda release: release.at)

    def gang(self, attempt: Attempt) -> list[Trial]:
        """Each `exec` may be a new trial under an old gang id, so only trials that ran at the same time count."""
        began = min((own.started for own in self.attempts(attempt.trial)), default=attempt.started)
        return [
            trial
            for trial in self.trials()
            if trial.owner == attempt.trial.owner
            and (theirs := self.attempts(trial))
            and theirs[0].started <= (attempt.ended or inf)
            and began <= (theirs[-1].ended or inf)
        ]

    def cluster(self) -> None:
        """`exec` keeps no list of nodes."""

    def roll_up(self, experiment: str, owner: str) -> RollUp:
        return RollUp(self.experiments().get((experiment, owner), []), Waiting(experiment, owner))

    def experiments(self) -> dict[tuple[str, str], list[History]]:
        """The trials of each, by its name and owner."""
        members: dict[tuple[str, str], list[History]] = {}
        for trial in self.trials():
            if (attempts := self.attempts(trial)) and (name := attempts[-1].experiment):
                history = History(trial, attempts, self.reports(trial), self.releases(trial))
                members.setdefault((name, trial.owner), []).append(history)
        return members

    def put_attempt(self, attempt: Attempt) -> None:
        self._put(attempt.trial, f"attempt-{attempt.number}", attempt)

    def put_report(self, report: Report) -> None:
        self._put(report.trial, f"report-{report.attempt}-{_digest(report.reader)}", report)

    def put_release(self, trial: Trial, release: Release) -> None:
        self._put(trial, f"release-{_digest(f'{release.at} {release.by}')}", release)

    def log_path(self, trial: Trial, attempt: int) -> Path:
        return self._folder(trial) / f"attempt-{attempt}.log"

    def put_log(self, trial: Trial, attempt: int, text: bytes) -> None:
        self._write(self.log_path(trial, attempt), text)

    def claim(self, trial: Trial, attempt: int) -> int:
        """The first free attempt number from `attempt` on. No two runs get the same one."""
        self._make(self._folder(trial))
        while True:
            with suppress(FileExistsError):
                self.log_path(trial, attempt).touch(0o600, exist_ok=False)
                return attempt
            attempt += 1

    def forget(self, trial: Trial) -> None:
        shutil.rmtree(self._folder(trial))

    def age_out(self, retention: float, now: float) -> None:
        """Removes the trials to which nothing has been written for `retention` seconds."""
        stamp = self._root / "swept"
        if stamp.exists() and now - stamp.stat().st_mtime < min(SWEEP_INTERVAL, retention):
            return
        self._write(stamp, b"")
        for folder in _entries(self._root):
            with suppress(FileNotFoundError):
                if folder.is_dir() and now - folder.stat().st_mtime > retention:
                    shutil.rmtree(folder, ignore_errors=True)

    def _folder(self, trial: Trial) -> Path:
        return self._root / f"{re.sub('[^A-Za-z0-9_-]', '_', trial.id)[-60:]}-{_digest(trial.key)}"

    def _make(self, folder: Path) -> None:
        for level in (self._root.parent, self._root, folder):
            level.mkdir(0o700, parents=True, exist_ok=True)

    def _put(self, trial: Trial, name: str, value: object) -> None:
        self._write(self._folder(trial) / f"{name}.json", msgspec.json.encode(_Stored(VERSION, value)))

    def _write(self, path: Path, data: bytes) -> None:
        self._make(path.parent)
        descriptor, draft = tempfile.mkstemp(prefix=".", dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, path)
        except OSError:
            os.unlink(draft)
            raise


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError:
        return []


def _read(folder: Path, kind: str, model: type[T]) -> list[T]:
    values = []
    for path in _entries(folder):
        if path.match(f"{kind}-*.json"):
            try:
                data = path.read_bytes()
                if msgspec.json.decode(data, type=_Versioned).version != VERSION:
                    raise LogwatchError(f"{path} was written by another version of logwatch")
                values.append(msgspec.json.decode(data, type=_Stored[model]).value)  # type: ignore[valid-type]
            except FileNotFoundError:
                continue  # It has just aged out.
            except msgspec.DecodeError as error:
                raise LogwatchError(f"{path} is damaged: {error}") from None
    return values
