"""Printing, for people and for programs. Users' text is never read as markup or escape codes."""

import sys
from collections.abc import Iterable, Sequence

import click
import msgspec

from logwatch.text import OWN_PREFIX, printable


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def say(message: str) -> None:
    """A remark on stderr, marked so that it never matches a policy if stderr is a followed log."""
    click.echo(OWN_PREFIX + printable(message), err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from tabulate import tabulate

    cells = [[printable("" if cell is None else str(cell)) for cell in row] for row in rows]
    click.echo(tabulate(cells, header, tablefmt="plain", disable_numparse=True))
