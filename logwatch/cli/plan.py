"""`logwatch plan`"""

import gc
from collections.abc import Sequence

import click

from logwatch.cli.options import kubernetes_option, shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.config.schema import Config
from logwatch.decisions.nodes import NodeNames
from logwatch.desks.choice import store_for
from logwatch.documents.node import did_you_mean, quoted
from logwatch.errors import UsageError
from logwatch.model.inventory import Inventory
from logwatch.placement.plan import Displaced, Group, Plan, make_plan
from logwatch.schedulers import local
from logwatch.text import counted, listed

MAX_GROUPS = 200
_NAMES = 4


@click.command("plan")
@click.option("--without", metavar="NODE", multiple=True, help="Show what draining this node would displace. Repeats.")
@kubernetes_option
@shared_options
def command(config: Config, without: tuple[str, ...]) -> None:
    """Show the nodes that each trial could use.

    This checks what nodes have, and not what is free just now.
    """
    gc.disable()  # It would walk every trial again and again, and the process is about to end.
    inventory = _inventory(config)
    if not inventory.nodes:
        raise UsageError("no nodes are known: give a config file with a 'nodes' list, or with 'slurm' or 'kubernetes'")
    plan = make_plan(inventory, _known(without, inventory))
    if config.json:
        print_json(plan)
    elif not plan.groups:
        say("no trial is running or waiting for a retry")
    elif without:
        _show_drain(plan)
    else:
        _show_groups(plan.groups)
        _show_queues(plan)


def _inventory(config: Config) -> Inventory:
    if config.kubernetes:
        from logwatch.schedulers.kubernetes.inventory import inventory as of_kubernetes

        return of_kubernetes()
    if config.slurm is not None:
        from logwatch.schedulers.slurm.inventory import inventory

        return inventory(config)
    return local.inventory(config, store_for(config))


def _known(without: Sequence[str], inventory: Inventory) -> list[str]:
    """A slip in a name must not read as "nothing would be displaced"."""
    names = {node.name for node in inventory.nodes}.union(*(claim.nodes for claim in inventory.claims))
    spelling, known = NodeNames(names).spelling, []
    for name in (name.strip() for text in without for name in text.split(",")):
        if (node := spelling(name)) is None:
            raise UsageError(f"--without: there is no node {quoted(name)}{did_you_mean(name, names)}")
        known.append(node)
    return known


def _show_drain(plan: Plan) -> None:
    if plan.displaced:
        rows = [(d.trial, listed(d.from_nodes, _NAMES), d.slots, d.gang or "-", _where(d)) for d in plan.displaced]
        print_table(("DISPLACED", "FROM", "SLOTS", "GANG", "COULD USE"), rows)
        _show_queues(plan)
    else:
        say(f"no trial runs on {listed(plan.without)}")
    if stranded := [group for group in plan.groups if not group.fits]:
        click.echo()
        _show_groups(stranded)


def _show_groups(groups: list[Group]) -> None:
    """Past `MAX_GROUPS`, only those that fit nowhere."""
    shown = [group for place, group in enumerate(groups) if place < MAX_GROUPS or not group.fits]
    rows = [
        (
            listed(group.trials, _NAMES),
            "-" if group.priority is None else group.priority,
            group.slots,
            group.pool or "-",
            group.gang or "-",
            listed(group.exclude_nodes, _NAMES) or "-",
            _where(group),
        )
        for group in shown
    ]
    print_table(("TRIALS", "PRIORITY", "SLOTS", "POOL", "GANG", "EXCLUDED", "COULD USE"), rows)
    if more := len(groups) - len(shown):
        click.echo(f"and {counted(more, 'more group')} that fit, which --json lists")


def _show_queues(plan: Plan) -> None:
    rows = [
        (
            q.queue,
            len(q.trials),
            q.unplaceable,
            ", ".join(f"{name} {total:.15g}" for name, total in q.resources.items()),
        )
        for q in plan.queues
    ]
    click.echo()
    print_table(("QUEUE", "TRIALS", "UNPLACEABLE", "RESOURCES"), rows)


def _where(placed: Group | Displaced) -> str:
    return listed(placed.nodes, _NAMES) if placed.fits else f"none: {placed.reason}"
