"""How a trial is named on the command line."""

import os
from typing import Any

import click

from logwatch.text import spelled


def _trial_name(text: str) -> str:
    """A log's trial is its absolute path, which `./train.log` and `../runs/a.log` are no suffix of."""
    name = os.path.abspath(text) if text.startswith(("./", "../")) else text
    return spelled(name)


TRIAL: Any = click.types.FuncParamType(_trial_name)
