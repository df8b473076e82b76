"""Slurm's nodes and jobs, for `logwatch plan`."""

from logwatch.config.schema import Config
from logwatch.model.inventory import Claim, Inventory
from logwatch.schedulers.slurm.jobs import read_jobs
from logwatch.schedulers.slurm.needs import needs_of
from logwatch.schedulers.slurm.nodes import read_nodes


def inventory(config: Config) -> Inventory:
    """The tasks of an array that have not yet started are one claim."""
    jobs = (job for job in read_jobs() if job.is_live or job.is_waiting)
    claims = (Claim(job.trial, needs_of(job), job.nodes if job.is_live else ()) for job in jobs)
    return Inventory(tuple(read_nodes()), tuple(claims))
