"""The `logwatch` command. Each subcommand is a module that is imported only when it is called."""

import gc
import importlib
import os
import signal
import sys

import click

from logwatch import __version__
from logwatch.cli.imports import quick_imports
from logwatch.errors import LogwatchError
from logwatch.text import OWN_PREFIX, printable

COMMANDS = (
    "scan",
    "exec",
    "run",
    "check",
    "verdict",
    "status",
    "explain",
    "release",
    "doctor",
    "plan",
    "experiments",
    "nodes",
    "sidecar",
    "agent",
    "controller",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with quick_imports():
            command: click.Command = importlib.import_module(f"logwatch.cli.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="logwatch")
def cli() -> None:
    """Reads training logs, then keeps a job off a broken node or stops retrying one that cannot succeed."""


def main() -> None:
    # logwatch makes many small objects and few cycles. Python's default looks for cycles every 700 objects.
    gc.set_threshold(20_000)
    # A container's first process loses a SIGTERM that it neither handles nor blocks, so the image starts with it
    # blocked. The sidecar must not miss one, and unblocks it when it is ready.
    signal.pthread_sigmask(signal.SIG_BLOCK if sys.argv[1:2] == ["sidecar"] else signal.SIG_UNBLOCK, {signal.SIGTERM})
    try:
        cli(prog_name="logwatch")
    except (LogwatchError, OSError) as error:
        if os.environ.get("LOGWATCH_TRACEBACK"):
            raise
        for line in str(error).split("\n"):
            click.echo(OWN_PREFIX + printable(line), err=True)
        sys.exit(getattr(error, "exit_code", 1))
