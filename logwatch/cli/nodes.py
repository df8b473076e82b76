import os
import time
from contextlib import closing
from datetime import datetime

import click

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.cli.show import print_lines
from logwatch.config.schema import Config
from logwatch.desks.choice import store_for
from logwatch.errors import LogwatchError, UsageError
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.store import Store
from logwatch.model.health import NodeHealth, Stage
from logwatch.quarantine.releases import release_node, reset_breaker

LIFT_SECONDS = 10
_PAGE = 10_000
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
    if (store := store_for(config)) is None:
        problem = f"there is no ledger in {config.state}; --state names another folder"
        if action:
            raise LogwatchError(problem)
        say(problem)
        return
    with closing(store.database):
        by = f"uid {os.getuid()}"
        if name is not None:
            _release(store, os.fsencode(name).decode(errors="replace"), by, config.json)
        elif action:
            tripped = reset_breaker(store, by)
            if config.json:
                print_json({"was_tripped": tripped})
            else:
                print_lines(["the breaker is reset" if tripped else "the breaker has not tripped"])
        else:
            _list(Nodes(store), config.json)


def _release(store: Store, node: str, by: str, as_json: bool) -> None:
    standing, deadline = release_node(store, node, f"by {by}"), time.monotonic() + LIFT_SECONDS
    while standing.stage == "lifting" and time.monotonic() < deadline:
        time.sleep(0.1)
        standing = Nodes(store).standing(node)
    if as_json:
        print_json(standing)
    else:
        print_lines([f"{node}: released"])
    if standing.stage == "lifting":
        say(f"{node} is still out: a daemon puts it back as soon as one can reach the scheduler")


def _list(nodes: Nodes, as_json: bool) -> None:
    ranked: list[NodeHealth] = []
    while len(ranked) % _PAGE == 0 and (page := nodes.ranked(len(ranked), _PAGE)):
        ranked += page
    shown = [node for node in ranked if node.state != "healthy" or node.quarantine]
    if as_json:
        for node in shown:
            print_json(node)
    elif shown:
        print_table(("NODE", "STATE", "KERNEL", "TRIALS", "OWNERS", "LAST FAULT", "POLICIES", "NOTE"), map(_row, shown))
    else:
        say("there is no evidence against any node")
    if breaker := nodes.breaker():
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
