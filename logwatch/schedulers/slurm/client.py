"""Running Slurm's commands, and reading their tables.

Job names, paths and comments are users' text and can hold anything, line ends too. So every cell of a table ends with
a random word that is new for each call and travels in the environment, where no other user can see it. `--json` would
do as well, but Slurm 22.05 cannot filter it, and takes ten times the CPU to print it.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence

from logwatch.errors import LogwatchError

TIMEOUT_SECONDS = 30
_PERSONAL = ("SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS")
"""People set these for their own use, and they would filter or redirect what we ask."""
_UNSET = ("(null)", "N/A", "n/a")


class SlurmError(LogwatchError):
    pass


def run(command: Sequence[str], env: Mapping[str, str] | None = None, timeout: float = TIMEOUT_SECONDS) -> str:
    """The command's output. It inherits the signals that the caller ignores."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_PERSONAL)}
    try:
        result = subprocess.run(
            command,
            env={**inherited, "SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except OSError as error:
        raise SlurmError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} gave no answer in {timeout:g} s") from None
    if result.returncode:
        said = (result.stderr or result.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        raise SlurmError(f"{command[0]} failed: {said or f'exit code {result.returncode}'}")
    return os.fsdecode(result.stdout)


def table(command: Sequence[str], fields: Sequence[str]) -> list[dict[str, str]]:
    """The rows of `squeue` or `sinfo`. Fields are all `--Format` names, or all `--format` ones such as `%x`."""
    end = f"|{os.urandom(12).hex()}|"
    if not fields[0].startswith("%"):
        env = {"SQUEUE_FORMAT2": ",".join(f"{field}:{end}" for field in fields)}
    elif command[0] == "squeue" and "--steps" not in command:
        env = {"SQUEUE_FORMAT": end.join(fields) + end}
    else:
        # Tables of nodes and steps heed no variable. We ask them for no user's text.
        env, command = {}, [*command, f"--format={end.join(fields)}{end}"]
    cells = run([*command, "--noheader"], env).split(end)[:-1]
    if len(cells) % len(fields):
        raise SlurmError(f"{command[0]} did not print the fields that it was asked for")
    cells[:: len(fields)] = [cell.lstrip("\n") for cell in cells[:: len(fields)]]
    cells = ["" if cell in _UNSET else cell for cell in cells]
    return [dict(zip(fields, cells[at : at + len(fields)], strict=True)) for at in range(0, len(cells), len(fields))]
