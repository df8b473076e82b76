import click

from logwatch.cli.options import kubernetes_option, shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.config.schema import Config
from logwatch.desks.choice import desks_for
from logwatch.model.verdict import Verdict


@click.command("status")
@kubernetes_option
@shared_options
def command(config: Config) -> None:
    """List every trial in the ledger that has findings."""
    desks = desks_for(config)
    verdicts = (verdict for desk in desks for verdict in desk.status())
    if not desks:
        say(f"there is no ledger in {config.state}; --state names another folder, and --kubernetes asks a cluster")
    elif config.json:
        for verdict in verdicts:
            print_json(verdict)
    elif rows := [_row(verdict) for verdict in verdicts]:
        print_table(("TRIAL", "ATTEMPT", "OUTCOME", "VERDICT", "EXCLUDED", "POLICIES"), rows)
    else:
        say("no trial has findings")


def _row(verdict: Verdict) -> tuple[object, ...]:
    answer = ("retry" if verdict.retry else "stop") + ("" if verdict.final else " (provisional)")
    policies = ", ".join(dict.fromkeys(finding.policy for finding in verdict.findings))
    return verdict.trial, verdict.attempt, verdict.outcome, answer, ",".join(verdict.exclude_nodes) or "-", policies
