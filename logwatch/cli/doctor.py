import sys

import click

from logwatch.cli.options import shared_options
from logwatch.cli.output import print_json, print_table
from logwatch.config.schema import Config


@click.command("doctor")
@shared_options
def command(config: Config) -> None:
    """Check that this set-up can read its logs, and reach and command its scheduler. Exits 1 if a check fails."""
    from logwatch.doctor import examine

    checks = list(examine(config))
    if config.json:
        for check in checks:
            print_json(check)
    else:
        print_table(("STATUS", "CHECK", "DETAIL"), ((one.status, one.check, one.detail) for one in checks))
    sys.exit(any(check.status == "failed" for check in checks))
