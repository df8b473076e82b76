import time
from datetime import datetime

import click

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.cli.show import print_lines
from logwatch.config.schema import Config
from logwatch.desks.choice import node_desk_for
from logwatch.desks.nodes import NodeDesk, pages
from logwatch.errors import LogwatchError, UsageError
from logwatch.model.health import NodeHealth, Stage
from logwatch.text import spelled

LIFT_SECONDS = 10
_STAGES: dict[Stage, str] = {
    "theirs": "taken out by someone else",
    "recorded": "no scheduler knows this node",
    "pending": "the scheduler has still to be told",
    "lifting": "released; the scheduler has still to be told",
}


@click.command("nodes")
@click.argument("action", type=click.Choice(["release", "reset-breaker"]), required=False)
@click.argument("name", required=False)
@shared_options
def command(config: Config, action: str | None, name: str | None) -> None:
    """Rank nodes by the evidence against them, or lift a quarantine.

    `nodes release NAME` lifts a node's quarantine and sets aside the evidence so far. `nodes reset-breaker` lets
    quarantine go on after its breaker has tripped.
    """
    if (action == "release") != (name is not None):
        raise UsageError("give a node's name after `nodes release`, and nowhere else")
    if (desk := node_desk_for(config)) is None:
        problem = f"there is no ledger in {config.state}; --state names another folder"
        if action:
            raise LogwatchError(problem)
        say(problem)
        return
    if name is not None:
        _release(desk, spelled(name), config.json)
    elif action is None:
        _list(desk, config.json)
    elif config.json:
        print_json({"was_tripped": desk.reset_breaker()})
    else:
        print_lines(["the breaker is reset" if desk.reset_breaker() else "the breaker has not tripped"])


def _release(desk: NodeDesk, node: str, as_json: bool) -> None:
    standing, deadline = desk.release(node), time.monotonic() + LIFT_SECONDS
    while standing.stage == "lifting" and time.monotonic() < deadline:
        time.sleep(0.1)
        standing = desk.standing(node)
    if as_json:
        print_json(standing)
    else:
        print_lines([f"{node}: released"])
    if standing.stage == "lifting":
        say(f"{node} is still out: a daemon puts it back as soon as one can reach the scheduler")


def _list(desk: NodeDesk, as_json: bool) -> None:
    ranking = list(pages(desk))
    shown = [node for page in ranking for node in page.items if node.state != "healthy" or node.quarantine]
    if as_json:
        for node in shown:
            print_json(node)
    elif shown:
        print_table(("NODE", "STATE", "KERNEL", "TRIALS", "OWNERS", "LAST FAULT", "POLICIES", "NOTE"), map(_row, shown))
    else:
        say("there is no evidence against any node")
    if breaker := ranking[-1].breaker:
        say(f"{breaker.summary}; no node is quarantined until `logwatch nodes reset-breaker`")


def _row(node: NodeHealth) -> tuple[object, ...]:
    policies = ", ".join(dict.fromkeys(fault.finding.policy for fault in node.faults))
    notes = []
    if standing := node.quarantine:
        notes = [standing.guard, _STAGES.get(standing.stage), standing.until and f"until {_time(standing.until)}"]
    last = _time(node.last_fault) if node.last_fault else "-"
    note = "; ".join(str(note) for note in notes if note)
    return node.node, node.state, node.kernel_faults, node.trials, node.owners, last, policies, note


def _time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"
