"""All that is known of a trial, kept in an annotation on its workload so that it outlives pods and controllers."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from logwatch.ledger.history import History
from logwatch.model.decision import Decision
from logwatch.model.needs import Gang
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Limits, Outcome
from logwatch.schedulers.kubernetes.names import RECORD_ANNOTATION
from logwatch.schedulers.kubernetes.objects import Metadata
from logwatch.schedulers.kubernetes.runs import Run, numbered
from logwatch.schedulers.kubernetes.workloads import Workload

MAX_RECORD_BYTES = 96 * 1024
"""Encoded. An object's annotations hold 256 KiB in all."""
_MAX_PLAIN_BYTES = 2 << 20


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    workload: Workload
    runs: tuple[Run, ...] = ()
    releases: tuple[Release, ...] = ()
    decisions: tuple[Decision, ...] = ()
    limits: Limits = Limits(max_restarts=None)
    stop: str | None = None
    """Why it cannot be placed."""
    enforcement: str | None = None
    """What was done about a stop."""
    closed: bool = False
    """The workload has ended, or has been told to."""

    @property
    def gang(self) -> Gang | None:
        return self.runs[-1].gang if self.runs else None

    @property
    def latest_runs(self) -> list[Run]:
        latest = max((run.attempt or 0 for run in self.runs), default=0)
        return [run for run in self.runs if run.attempt == latest]

    def with_runs(self, seen: Iterable[Run]) -> "Record":
        """`seen` are the pods that exist, and those that have gone since it was written."""
        known = {run.uid: run for run in self.runs}
        runs = {uid: replace(run, outcome="unknown") if run.outcome == "running" else run for uid, run in known.items()}
        runs |= {run.uid: run.after(known.get(run.uid)) for run in seen}
        # Of the pods that simply succeeded, one tells that the attempt had their node.
        kept = {
            (run.attempt, run.node) if run.outcome == "succeeded" and not run.has_findings else run.uid: run
            for run in numbered(runs.values())
        }
        return replace(self, runs=tuple(sorted(kept.values(), key=lambda run: (run.attempt, run.created, run.pod))))

    def history(self, others: Iterable["Record"] = ()) -> History:
        """Those of `others` that are in its gang become its peers."""
        trial, by_attempt = self.workload.trial, dict[int, list[Run]]()
        for run in self.runs:
            by_attempt.setdefault(run.attempt or 0, []).append(run)
        attempts = [self._attempt(number, runs) for number, runs in sorted(by_attempt.items())] or [Attempt(trial)]
        attempts[-1] = replace(attempts[-1], stop=self.stop, enforcement=self.enforcement, gang=self.gang)
        reports = [
            Report(
                trial=trial,
                attempt=run.attempt or 0,
                reader=run.uid,
                findings=run.report.findings,
                endings=() if run.outcome in ("running", "succeeded") else run.report.endings,
                complete=run.report.complete,
            )
            for run in self.runs
            if run.report
        ]
        peers = [other.history() for other in others if self.runs_with(other)] if self.gang else []
        return History(trial, attempts, reports, self.releases, peers)

    def runs_with(self, other: "Record") -> bool:
        """Whether it is another member of this gang. One that ended before this one began is of an older gang."""
        gang, theirs = self.gang, other.gang
        if not (gang and theirs) or gang.error or theirs.error or other.workload == self.workload:
            return False
        if (gang.id, self.workload.namespace) != (theirs.id, other.workload.namespace):
            return False
        ended = max(max(run.created, run.ended or 0) for run in other.runs)
        return not (other.closed and ended < self.runs[0].created)

    def _outcome(self, runs: Sequence[Run]) -> Outcome:
        """An eviction explains its peers' failures. So does a deletion, unless it is the clearing up after one."""
        ends: dict[Outcome, float] = {}
        for run in sorted(runs, key=lambda run: run.ended or 0):
            ends.setdefault(run.outcome, run.ended or 0)
        if "preempted" in ends:
            return "preempted"
        if "failed" in ends and ends["failed"] <= ends.get("killed", ends["failed"]):
            return "failed"
        if "killed" in ends:
            # A queue pre-empts a Job by suspending it, which deletes its pods.
            return "killed" if self.closed and runs[0] in self.latest_runs else "preempted"
        return "running" if "running" in ends else "succeeded" if "succeeded" in ends else "unknown"

    def _attempt(self, number: int, runs: Sequence[Run]) -> Attempt:
        outcomes = {run.outcome for run in runs}
        outcome = self._outcome(runs)
        first = min((run for run in runs if run.outcome == outcome), key=lambda run: run.ended or 0, default=runs[0])
        # A rank that raised exits with 1, and its peers are then often killed by a signal.
        exit_codes = {run.exit_code for run in runs if run.outcome == outcome}
        return Attempt(
            self.workload.trial,
            number,
            outcome,
            exit_code=1 if 1 in exit_codes else first.exit_code,
            scheduler="kubernetes",
            nodes=tuple(sorted({run.node for run in runs if run.node})),
            limits=self.limits,
            started=runs[0].created,
            ended=None if "running" in outcomes else max(run.ended or 0 for run in runs) or None,
            # A Job of independent pods advances whenever one succeeds.
            resumes="succeeded" in outcomes,
        )


def read_record(workload: Workload, metadata: Metadata) -> Record:
    """An empty one if the annotation is missing, damaged, or was copied from another workload."""
    try:
        packed = base64.b64decode(metadata.annotations.get(RECORD_ANNOTATION, ""))
        record = json.decode(zlib.decompressobj().decompress(packed, _MAX_PLAIN_BYTES), type=Record)
    except (ValueError, zlib.error, DecodeError, RecursionError):
        return Record(workload=workload)
    is_whole = record.workload == workload and all(run.attempt is not None for run in record.runs)
    return record if is_whole else Record(workload=workload)


def encode_record(record: Record) -> str:
    """At most `MAX_RECORD_BYTES`, unless its decisions alone are more."""
    for smaller in _ever_smaller(record):
        plain = json.encode(smaller)
        text = base64.b64encode(zlib.compress(plain)).decode()
        if len(text) <= MAX_RECORD_BYTES and len(plain) <= _MAX_PLAIN_BYTES:
            break
    return text


def _ever_smaller(record: Record) -> Iterator[Record]:
    """Halves the pods, keeping first those with a node fault, then a lost pod of each attempt, then the newest."""
    yield record
    lost = {run.attempt: run.uid for run in record.runs if run.is_lost}

    def worth(run: Run) -> tuple[object, ...]:
        actions = {finding.action for finding in run.report.findings} if run.report else set()
        acts = bool(actions - {None})
        return "exclude_node" in actions, lost.get(run.attempt) == run.uid, acts, run.attempt, run.is_troubled

    ranked = sorted(record.runs, key=worth, reverse=True)
    while ranked := ranked[: len(ranked) // 2]:
        kept = {run.uid for run in ranked}
        yield replace(
            record,
            runs=tuple(run for run in record.runs if run.uid in kept),
            releases=tuple(
                replace(one, reports=tuple(report for report in one.reports if report.reader in kept))
                for one in record.releases
            ),
        )
