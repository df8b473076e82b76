import click

from logwatch.cli.options import kubernetes_option, shared_options
from logwatch.cli.output import print_json
from logwatch.cli.show import print_lines
from logwatch.cli.trial_name import TRIAL
from logwatch.config.schema import Config
from logwatch.desks.choice import ask


@click.command("release")
@click.argument("trial", type=TRIAL)
@kubernetes_option
@shared_options
def command(config: Config, trial: str) -> None:
    """Lift a trial's exclusions and cancellation. Only new lines can bring them back."""
    verdict = ask(config, trial, lambda desk: desk.release(trial))
    if config.json:
        print_json(verdict)
    else:
        print_lines([f"{verdict.trial}: released; it may be retried, on any node"])
