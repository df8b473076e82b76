import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

import click
from msgspec.structs import replace

from logwatch.cli.imports import quick_imports
from logwatch.cli.log import start_logging
from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json
from logwatch.config.schema import Config, SourceConfig
from logwatch.errors import UsageError
from logwatch.model.decision import Decision
from logwatch.tailer.pattern import PathPattern


@click.command("run")
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--listen", metavar="HOST:PORT", help="Where to serve metrics and the API.  [default: 127.0.0.1:9750]")
@shared_options
def command(config: Config, patterns: tuple[str, ...]) -> None:
    """Follow logs and record decisions: the daemon.

    A PATTERN is a file, a folder or a glob with captures, such as 'runs/{experiment}/{trial}/{node}.log'.
    """
    # Until the daemon takes these over, there is nothing to reload or to drain.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    config = replace(config, sources=(*config.sources, *(SourceConfig(path=PathPattern(p).text) for p in patterns)))
    if not (config.sources or config.kernel or config.slurm or config.ledger):
        raise UsageError("nothing to follow: give a PATTERN, or a config file with sources")

    with quick_imports():
        import asyncio

        from logwatch.daemon import run_daemon

    start_logging()
    asyncio.new_event_loop().run_until_complete(run_daemon(config, announcer(config)))
    # A thread that is stuck on a hung mount would hold up an ordinary exit.
    os._exit(0)


def announcer(config: Config) -> Callable[[Decision], None]:
    def announce(decision: Decision) -> None:
        if not config.json:
            logging.getLogger(__name__).info("%s", decision.summary)
            return
        with suppress(OSError):
            print_json(decision)
            sys.stdout.flush()

    return announce
