"""Checks that a set-up can read its logs, and reach and command its scheduler. Nothing here changes anything."""

from collections.abc import Callable, Iterator

from logwatch.config.schema import Config
from logwatch.doctor import host, ledger, slurm
from logwatch.doctor.check import Check, failed
from logwatch.errors import LogwatchError

EXAMINERS: dict[str, Callable[[Config], Iterator[Check]]] = {
    "policies": host.policies,
    "state": host.state_folder,
    "ledger": ledger.shared_ledger,
    "secrets": host.secrets,
    "daemon": host.daemon,
    "sources": host.sources,
    "kernel": host.kernel_log,
    "slurm": slurm.examine,
}
"""Each yields nothing for a part that is not configured. An error that it raises is a failed check under its name."""


def examine(config: Config) -> Iterator[Check]:
    for name, examiner in EXAMINERS.items():
        try:
            yield from examiner(config)
        except (LogwatchError, OSError) as error:
            yield failed(name, str(error))
