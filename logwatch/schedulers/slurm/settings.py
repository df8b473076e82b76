"""What slurm.conf says about how jobs end and come back."""

import re

from msgspec import Struct

from logwatch.schedulers.slurm.client import SlurmError, run


class Settings(Struct, frozen=True, kw_only=True):
    version: tuple[int, int]
    conf: str = ""
    """The path of slurm.conf."""
    slurm_uid: int = 0
    requeue_exit: frozenset[int] = frozenset()
    requeue_exit_hold: frozenset[int] = frozenset()
    requeue_delay: int = 121
    """Seconds for which a requeued job waits."""
    job_requeue: bool = True
    min_job_age: int = 300
    epilogs: tuple[str, ...] = ()
    """`EpilogSlurmctld`."""

    @property
    def requeue_exit_heeds_no_requeue(self) -> bool:
        """Seen on 24.11, and not on 22.05. A version in between is taken not to, which at worst wastes a command."""
        return self.version >= (24, 11)


def read_settings() -> Settings:
    return settings_of(run(["scontrol", "show", "config"]))


def settings_of(text: str) -> Settings:
    pairs = re.findall(r"^(\w+)(?:\[\d+\])? *= (?!\(null\))(.*)$", text, re.MULTILINE)
    values = dict(pairs)

    def number(key: str, pattern: str, default: int) -> int:
        return int(found[1]) if (found := re.search(pattern, values.get(key, ""))) else default

    if "SLURM_VERSION" not in values:
        raise SlurmError("scontrol show config does not tell Slurm's version")
    return Settings(
        version=(number("SLURM_VERSION", r"^(\d+)", 0), number("SLURM_VERSION", r"\.(\d+)", 0)),
        conf=values.get("SLURM_CONF", ""),
        slurm_uid=number("SlurmUser", r"\((\d+)\)", 0),
        requeue_exit=_codes(values.get("RequeueExit", "")),
        requeue_exit_hold=_codes(values.get("RequeueExitHold", "")),
        requeue_delay=number("AuthInfo", r"cred_expire=(\d+)", 120) + 1,
        job_requeue=values.get("JobRequeue") != "0",
        min_job_age=number("MinJobAge", r"^(\d+)", 300),
        epilogs=tuple(value for key, value in pairs if key == "EpilogSlurmctld"),
    )


def _codes(ranges: str) -> frozenset[int]:
    found = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return frozenset(code for first, last in found for code in range(int(first), int(last or first) + 1))
