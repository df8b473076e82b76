"""Logs as text, read by the real pipeline into the reports that `decide` takes."""

from logwatch.decisions.decide import decide
from logwatch.model.report import Report
from logwatch.model.trial import Attempt, Limits, Trial, outcome_of
from logwatch.pipeline.reader import TAIL_BYTES, LogReader
from logwatch.pipeline.tally import Origin, Tally
from logwatch.policy.policy import Policy

TRIAL = Trial("t")
POLICIES = (
    Policy(name="OOM", pattern="CUDA out of memory", action="cancel_retries", when="fatal"),
    Policy(name="Import", pattern="ModuleNotFoundError: No module named", action="cancel_retries", when="fatal"),
    Policy(name="Shard", pattern=r"corrupt record in shard \d+", action="cancel_retries", when="fatal"),
    Policy(name="Flag", pattern="error: unrecognized arguments", action="cancel_retries", when="fatal"),
    Policy(name="ECC", pattern="uncorrectable ECC error", action="exclude_node"),
    Policy(name="Hung", pattern="collective operation timeout", kind="victim"),
)
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
IMPORT = "ModuleNotFoundError: No module named 'apex'"
RESET = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [10.0.0.2]:28835"


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def traceback(error, rank=None, top="<module>"):
    text = f'Traceback (most recent call last):\n  File "train.py", line 9, in {top}\n    run(max_step=900)\n{error}\n'
    return text if rank is None else prefixed(f"[rank{rank}]: ", text)


def steps(first, last):
    return "".join(f"step {step} loss 0.25\n" for step in range(first, last + 1))


def summary(rank, exit_code=1, host="localhost"):
    return (
        traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + "======\ntrain.py FAILED\n------\nRoot Cause (first observed failure):\n[0]:\n  time      : 2025-01-01\n"
        f"  host      : {host}\n  rank      : {rank} (local_rank: 0)\n  exitcode  : {exit_code} (pid: 77)\n======\n"
    )


def report(logs, attempt=0, policies=POLICIES, reader="r", sequence=0, node="here", source="host"):
    """`logs` is one log's text, or maps an Origin or a file name to each log's."""
    tally, endings = Tally(attempt), []
    for origin, text in ({"log": logs} if isinstance(logs, str) else logs).items():
        origin = Origin(origin, node, source) if isinstance(origin, str) else origin
        log = LogReader(policies)
        tally.add(log.feed(text.encode()) + log.close(), origin)
        endings.append(log.ending(text.encode()[-TAIL_BYTES:], origin.file))
    return Report(
        trial=TRIAL, attempt=attempt, reader=reader, sequence=sequence, findings=tally.findings, endings=tuple(endings)
    )


def ending(text):
    return report(text).endings[0]


def verdict(*logs, exit_code=None, outcome=None, policies=POLICIES, limits=None, source="host", **record):
    """The verdict on one attempt for each of `logs`, all with the same record."""
    outcome = outcome or ("unknown" if exit_code is None else outcome_of(exit_code))
    return decide(
        [report(log, number, policies, source=source) for number, log in enumerate(logs)],
        [Attempt(TRIAL, number, outcome, exit_code, **record) for number in range(len(logs))],
        [],
        limits or Limits(),
    )


def on_nodes(**logs):
    return {Origin(f"{node}.log", node, "path"): text + "\n" for node, text in logs.items()}
