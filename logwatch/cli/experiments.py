"""`logwatch experiments`."""

import click

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.config.schema import Config
from logwatch.desks.choice import desks_for
from logwatch.desks.desk import ExperimentDesk
from logwatch.errors import LogwatchError
from logwatch.model.experiment import Experiment
from logwatch.text import counted, printable


@click.command("experiments")
@click.argument("name", required=False)
@shared_options
def command(config: Config, name: str | None) -> None:
    """Show how each experiment stands: its trials, its best one, and what the others failed of.

    NAME picks one experiment. The last part of a name will do, such as a Slurm array's job id.
    """
    desks = [desk for desk in desks_for(config) if isinstance(desk, ExperimentDesk)]
    experiments = [one for desk in desks for one in desk.experiments()]
    if name and not (experiments := [one for one in experiments if f"/{one.experiment}".endswith(f"/{name}")]):
        raise LogwatchError(f"unknown experiment: {name}")
    if not desks:
        say(f"there is no ledger in {config.state}; --state names another folder")
    elif config.json:
        for experiment in experiments:
            print_json(experiment)
    elif experiments:
        _show(experiments)
    else:
        say("no trial belongs to an experiment")


def _show(experiments: list[Experiment]) -> None:
    shared = len({one.experiment for one in experiments}) < len(experiments)
    names = [f"{one.experiment}@{one.owner}" if shared else one.experiment for one in experiments]
    print_table(
        ("EXPERIMENT", "STATUS", "REASON", *map(str.upper, experiments[0].trials)),
        [(name, one.status, one.reason, *one.trials.values()) for name, one in zip(names, experiments, strict=True)],
    )
    for name, experiment in zip(names, experiments, strict=True):
        if details := _details(experiment):
            click.echo(f"\n{printable(name)}")
            for line in details:
                click.echo(f"  {printable(line)}")


def _details(experiment: Experiment) -> list[str]:
    lines, total = [], counted(sum(experiment.trials.values()), "trial")
    if best := experiment.best:
        parameters = ", ".join(f"{name}={value}" for name, value in best.parameters.items())
        lines.append(f"best: {best.trial}, {experiment.metric} {best.value}{f' ({parameters})' if parameters else ''}")
    for failures in experiment.failures:
        lines.append(f"{failures.trials:,} of {total}: {failures.policy or 'failed, and no policy says why'}")
    if experiment.metrics_unavailable:
        lines.append(f"{experiment.metrics_unavailable:,} of {total}: succeeded without reporting {experiment.metric}")
    return lines
