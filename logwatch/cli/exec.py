"""`logwatch exec`."""

import os
import signal
import sys
from contextlib import suppress

import click
import msgspec

from logwatch.cli.options import DURATION, shared_options
from logwatch.cli.show import describe
from logwatch.config.schema import Config
from logwatch.errors import UsageError
from logwatch.ledger.files import FileStore
from logwatch.model.verdict import Verdict
from logwatch.pipeline.terms import gang_in
from logwatch.policy.layers import operator_layers, pool_layers
from logwatch.policy.merge import merge
from logwatch.text import OWN_PREFIX, printable
from logwatch.wrapper.history import History
from logwatch.wrapper.processes import fill_standard_descriptors
from logwatch.wrapper.retries import Job, Retries
from logwatch.wrapper.site import Request, Site


def _name(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter("a name must be printable text, and not empty")
    return value


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--trial", metavar="NAME", callback=_name, help="Continue this trial.  [default: a new one]")
@click.option("--experiment", metavar="NAME", callback=_name, help="The experiment that the trial belongs to.")
@click.option(
    "--max-restarts", metavar="N", type=click.IntRange(0), help="How often to retry.  [default: the layers', or 5]"
)
@click.option("--stall", type=DURATION, help="End and retry an attempt that prints nothing for this long, like 30m.")
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@shared_options
def command(
    config: Config,
    trial: str | None,
    experiment: str | None,
    max_restarts: int | None,
    stall: float | None,
    argv: tuple[str, ...],
) -> None:
    """Run a command, and retry it unless its output shows that a retry cannot help.

    In a Slurm batch script, a retry is a requeue of the job, off the nodes that failed.

    Exits with the command's own status. Each attempt gets LOGWATCH_ATTEMPT and LOGWATCH_EXCLUDE_NODES.
    """
    if not argv[0]:
        raise UsageError("the command is empty")
    fill_standard_descriptors()
    settings = merge(operator_layers(config.policies, config.no_builtin) + pool_layers(config.pools))
    if not settings.policies:
        _say("no policies are in force, so failures are retried blindly")
    limits = settings.limits
    if max_restarts is not None:
        limits = msgspec.structs.replace(limits, max_restarts=max_restarts)

    def show(verdict: Verdict) -> None:
        if config.json:
            _write(msgspec.json.encode(verdict))
        else:
            for line in describe(verdict):
                _say(line)

    site = _site(Request(argv=argv, trial=trial, experiment=experiment, node=config.node))
    history = History(FileStore(config.state), site.trial, _say)
    sweep = settings.sweep_for(site.experiment)
    job = Job(argv=argv, policies=settings.policies, limits=limits, gang=gang_in(settings), sweep=sweep, stall=stall)
    status = Retries(job, site, history, _say, show, show_success=config.json).run()
    history.age_out(config.retention)
    if status < 0:
        signal.raise_signal(-status)
    sys.exit(status)


def _site(request: Request) -> Site:
    if not os.environ.get("SLURM_JOB_ID", "").isdecimal():
        return Site(request, _say)
    from logwatch.wrapper.slurm import slurm_site

    return slurm_site(request, _say)


def _say(message: str) -> None:
    _write((OWN_PREFIX + printable(message)).encode())


def _write(line: bytes) -> None:
    """Unbuffered, and silent if stderr is gone: neither now nor at exit may that change the command's status."""
    with suppress(OSError), open(os.dup(2), "wb") as stderr:
        stderr.write(line + b"\n")
