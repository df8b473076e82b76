import sys

import click

from logwatch.cli.options import kubernetes_option, shared_options
from logwatch.cli.show import print_verdict
from logwatch.cli.trial_name import TRIAL
from logwatch.config.schema import Config
from logwatch.desks.choice import ask

EXIT_STOP = 3


@click.command("verdict")
@click.argument("trial", type=TRIAL)
@click.option(
    "--exit-code", type=click.IntRange(-255, 65535), metavar="N", help="Ends the attempt, with this exit code."
)
@kubernetes_option
@shared_options
def command(config: Config, trial: str, exit_code: int | None) -> None:
    """Read a trial's logs to their end, then exit 0 to retry or 3 to stop."""
    verdict = ask(config, trial, lambda desk: desk.verdict(trial, exit_code))
    print_verdict(verdict, config.json)
    sys.exit(0 if verdict.retry else EXIT_STOP)
