"""`logwatch scan`"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, say
from logwatch.cli.show import describe, print_lines
from logwatch.config.schema import Config, SourceConfig
from logwatch.errors import LogwatchError, UsageError
from logwatch.model.verdict import Verdict
from logwatch.scan.logs import Log, find_logs
from logwatch.scan.summary import ASSUMED, Summary, has_failed
from logwatch.scan.trials import Scanner

FEW_TRIALS = 5
"""Past this many, a person is shown only the trials in which something was found."""
_LONG_WORK_BYTES = 32 * 1024 * 1024


@click.command("scan")
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option("--exit-code", type=int, metavar="N", help="How each trial's last attempt exited, if that is known.")
@shared_options
def command(patterns: tuple[str, ...], exit_code: int | None, config: Config) -> None:
    """Give verdicts for finished logs.

    A PATTERN is a file, a folder, a .gz file, - for standard input, or a quoted glob such as
    'runs/{experiment}/{trial}/{node}.log'. With none, the config file's sources are read.
    """
    sources = [SourceConfig(path=pattern) for pattern in patterns] or config.sources
    if not sources:
        raise UsageError("nothing to scan: give a file, a folder, a pattern, or - for standard input")
    gc.set_threshold(100_000)  # A scan makes many objects that last, and hardly any cycles.
    progress = _Progress()
    scanner = Scanner(config, exit_code, progress.say)
    problems: list[str] = []
    if not (logs := find_logs(sources, scanner.mounts, problems.append)):
        raise UsageError("\n".join(problems))
    for problem in problems:
        say(problem)

    summary = Summary()
    few = len({log.trial for log in logs}) <= FEW_TRIALS
    with progress.shown(logs):
        for verdict in scanner.verdicts(logs, progress.advance):
            summary.add(verdict)
            if config.json:
                progress.clear()
                print_json(verdict)
            elif few or verdict.findings or has_failed(verdict):
                progress.clear()
                print_lines([*_described(verdict), ""] if len(logs) > 1 else _described(verdict))
    if not summary.trials:
        raise LogwatchError("no log could be read")
    if not config.json and (len(logs) > 1 or logs[0].path not in _typed(patterns)):
        print_lines(summary.lines())


def _described(verdict: Verdict) -> list[str]:
    """A finished log is often read on another host than the one that wrote it."""
    assumed = (finding.node for finding in verdict.exclusions if finding.node_source == "host")
    return [*describe(verdict), *(f"  {node} is this host, and only {ASSUMED}" for node in assumed)]


def _typed(patterns: tuple[str, ...]) -> set[str]:
    return {*patterns, *map(os.path.abspath, patterns)}


class _Progress:
    """A bar on long work in a terminal, which makes way for whatever else is printed."""

    def __init__(self) -> None:
        self._bar: Any = None

    @contextmanager
    def shown(self, logs: list[Log]) -> Iterator[None]:
        sizes = [log.size for log in logs if log.size is not None]
        total = sum(sizes) if len(sizes) == len(logs) else None
        if not sys.stderr.isatty() or (total is not None and total < _LONG_WORK_BYTES):
            yield
            return
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # Its thread must not be there when workers are forked.
        with tqdm(
            total=total, desc="scan", unit="B", unit_scale=True, leave=False, delay=0 if total else 1
        ) as self._bar:
            yield

    def advance(self, size: int) -> None:
        if self._bar is not None:
            self._bar.update(size)

    def clear(self) -> None:
        if self._bar is not None and sys.stdout.isatty():
            sys.stdout.flush()
            self._bar.clear()

    def say(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        say(message)
