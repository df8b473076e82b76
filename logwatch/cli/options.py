"""The flags that every command shares."""

import functools
from collections.abc import Callable
from typing import Any

import click

from logwatch.config.load import load_config
from logwatch.config.schema import Config
from logwatch.documents.values import parse_duration

DURATION: Any = click.types.FuncParamType(lambda value: parse_duration(str(value)))
"""Seconds, from text like `30m`."""
DURATION.name = "duration"

kubernetes_option = click.option("--kubernetes", is_flag=True, help="Ask the cluster that the kubeconfig names.")

_OPTIONS = (
    click.option("-c", "--config", "config_file", metavar="FILE", help="The config file."),
    click.option(
        "-p", "--policies", metavar="PATH", multiple=True, help="A layer: a file or a folder. Each lies above the last."
    ),
    click.option("--no-builtin", is_flag=True, help="Leave out the built-in policies."),
    click.option("--node", metavar="NAME", help="The node of lines that name none.  [default: this host]"),
    click.option("--state", metavar="DIR", help="The folder that holds the ledger."),
    click.option("--ledger", metavar="URL", help="A PostgreSQL ledger that a fleet shares."),
    click.option("--json", is_flag=True, help="Print one JSON object per line."),
)


def shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the shared flags, and passes `config` in place of them and of any other option named for a config key."""

    @functools.wraps(command)
    def with_config(config_file: str | None, **options: Any) -> Any:
        context = click.get_current_context()
        ours = {key: options.pop(key) for key in Config.__struct_fields__ if key in options}
        default = click.core.ParameterSource.DEFAULT
        typed = {key: value for key, value in ours.items() if context.get_parameter_source(key) != default}
        return command(config=load_config(config_file, typed), **options)

    for option in reversed(_OPTIONS):
        option(with_config)
    return with_config
