"""How a log ends."""

from typing import Literal

from msgspec import Struct

from logwatch.model.finding import Kind

After = Literal["nothing", "text", "progress"]
"""What a log holds past some line, leaving aside what a dying job prints."""


class Error(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An exception with its whole message, or a single line that reports a failure."""

    line: int
    text: str
    policies: tuple[str, ...] = ()
    """The labels of the policies that it matches."""
    kind: Kind | None = None
    rank: int | None = None
    node: str | None = None
    after: After = "nothing"


class Hosts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The hosts that a log says it ran on."""

    count: int = 0
    only: str | None = None
    """The name, if there is just one."""
    ranks: dict[int, str] = {}
    tasks: dict[int, str] = {}
    """By `srun` task number. Both maps are bounded, and hold first those that matched a policy."""


class Ending(Struct, frozen=True, kw_only=True, omit_defaults=True):
    file: str
    position: int = 0
    """How many bytes of the log had been read, over all its rotations. It only grows."""
    outcome: Literal["failed", "preempted", "killed"] | None = None
    """What a launcher, a scheduler or a shell wrote of the job's end."""
    signal: int | None = None
    """The signal that they blame."""
    error: Error | None = None
    """Of the ranks' last errors, the one that best explains a failure."""
    signature: str = ""
    """Equal for two logs that end the same way."""
    progress: tuple[float, float] = (-1, -1)
    """The last epoch and step, or -1 for one that the log does not tell."""
    hosts: Hosts = Hosts()


def signal_of(exit_code: int) -> int | None:
    """The signal behind an exit code: -N from Python, 128+N from a shell, 256-N from a launcher that passes -N on."""
    if exit_code < 0:
        return -exit_code if exit_code < -1 else None
    if 128 < exit_code < 160:
        return exit_code - 128
    return 256 - exit_code if exit_code in (241, 245, 247, 249, 250) else None
