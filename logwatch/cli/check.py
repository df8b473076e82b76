"""`logwatch check`: validate the layers, run their examples, and show the merged result."""

from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import asdict

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, print_table, say
from logwatch.config.schema import Config
from logwatch.documents.node import did_you_mean, quoted
from logwatch.errors import UsageError
from logwatch.model.experiment import Sweep
from logwatch.pipeline.examples import failed_examples
from logwatch.pipeline.terms import gang_in
from logwatch.policy.layers import layer_files, operator_layers, pool_layers, read_layers
from logwatch.policy.merge import Settings, merge
from logwatch.policy.policy import Policy


@click.command("check")
@click.argument("files", nargs=-1, metavar="[LAYER]...")
@click.option("--pool", metavar="NAME", help="Show what holds for a trial in this resource pool.")
@shared_options
def command(config: Config, files: tuple[str, ...], pool: str | None) -> None:
    """Validate the policies, run their examples and show the merged result.

    Each LAYER is read as an experiment's own file, above all the others.
    """
    layers = operator_layers(config.policies, config.no_builtin) + pool_layers(config.pools)
    layers += tuple(layer for path in files for layer in read_layers(path, operator=False))
    pools = sorted({layer.pool for layer in layers if layer.pool} | set(config.pools))
    if pool and pool not in pools:
        raise UsageError(f"no layer is for the pool {quoted(pool)}{did_you_mean(pool, pools)}")
    settings = merge(layers, pool)
    if (gang := gang_in(settings)) and gang.error:
        raise UsageError(f"{next(layer.origin for layer in reversed(layers) if layer.annotations)}: {gang.error}")
    policy_sets = dict.fromkeys([settings.policies, *(merge(layers, other).policies for other in pools)])
    if failures := dict.fromkeys(failure for policies in policy_sets for failure in failed_examples(policies)):
        raise UsageError("\n".join(failures))
    for warning in _warnings(settings, config.policies + files):
        say(warning)
    if config.json:
        print_json(_as_json(settings))
    else:
        _show(settings)


def _warnings(settings: Settings, paths: tuple[str, ...]) -> Iterator[str]:
    for path in paths:
        if not layer_files(path):
            yield f"{path}: the folder holds no .yaml, .yml or .json file"
    names = [policy.name for policy in settings.policies if policy.name]
    for name, origin in settings.strays:
        problem = f"{quoted(name)} switches nothing off, as no lower layer has that name"
        yield f"{origin}: {problem}{did_you_mean(name, names)}"
    if not settings.policies:
        yield "the policy set is empty: with no policies, nothing will match"


def _as_json(settings: Settings) -> dict[str, Any]:
    return {
        "log_policies": settings.policies,
        **asdict(settings.limits),
        "resources": asdict(settings.resources) | {"slots_per_trial": settings.resources.slots},
        "bind_mounts": settings.bind_mounts,
        "experiments": settings.sweeps,
        "switched_off": [{"name": policy.name, "origin": policy.origin} for policy in settings.switched_off],
        "origins": dict(settings.origins),
    }


def _show(settings: Settings) -> None:
    rows = [(policy.name or "-", _effect(policy), policy.origin, _pattern(policy)) for policy in settings.policies]
    rows += [(policy.label, "off", policy.origin, "") for policy in settings.switched_off]
    if rows:
        print_table(("POLICY", "ACTION", "FROM", "PATTERN"), rows)
        click.echo()
    print_table(("SETTING", "VALUE", "FROM"), _setting_rows(settings))
    examples = sum(len(policy.examples.match + policy.examples.ignore) for policy in settings.policies)
    click.echo(f"\nOK. Policies: {len(settings.policies)}. Examples passed: {examples}.")


def _effect(policy: Policy) -> str:
    parts = (
        policy.action or "label",
        policy.when == "fatal" and "when fatal",
        policy.kind,
        policy.count > 1 and f"count {policy.count}",
        policy.stalled_for and f"stalled for {policy.stalled_for:g}s",
        policy.terminate and "terminate",
    )
    return ", ".join(part for part in parts if part)


def _pattern(policy: Policy) -> str:
    return f"{policy.pattern}  unless  {policy.unless}" if policy.unless else policy.pattern


def _sweep_text(sweep: Sweep) -> str:
    objective = sweep.objective
    parts = (
        sweep.name,
        objective and f"{'maximize' if objective.maximize else 'minimize'} {objective.metric}",
        objective and objective.goal is not None and f"goal {objective.goal}",
        sweep.max_trials and f"max trials {sweep.max_trials}",
        sweep.fails_at and f"max failed {sweep.fails_at - 1}",
    )
    return ", ".join(part for part in parts if isinstance(part, str))


def _setting_rows(settings: Settings) -> Iterator[tuple[str, object, str | None]]:
    """The limits, and of the rest only what a layer has set."""
    for key, value in asdict(settings.limits).items():
        yield key, value, settings.origin_of(key) or "default"
    for key, value in asdict(settings.resources).items():
        if origin := settings.origin_of(key):
            yield key, value, origin
    for sweep in settings.sweeps:
        yield "experiment", _sweep_text(sweep), settings.origin_of(f"experiments[{sweep.name or ''}]")
    for device in settings.resources.devices:
        text = f"{device.host_path}:{device.container_path}:{device.mode}"
        yield "device", text, settings.origin_of(f"devices[{device.container_path}]")
    for mount in settings.bind_mounts:
        text = f"{mount.host_path}:{mount.container_path}:{'ro' if mount.read_only else 'rw'},{mount.propagation}"
        yield "bind_mount", text, settings.origin_of(f"bind_mounts[{mount.container_path}]")
