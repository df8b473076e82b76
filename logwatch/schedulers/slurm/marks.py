"""How a job tells the daemon and its hook to leave it alone."""

import re

from logwatch.model.trial import Trial
from logwatch.schedulers.slurm.jobs import Job
from logwatch.text import OWN_PREFIX

OPT_OUT = "logwatch=off"


def opts_out(job: Job) -> bool:
    """`sbatch --comment=logwatch=off`, alone or as one word of the comment."""
    return OPT_OUT in re.split(r"[\s,;]+", job.comment)


def exec_mark(trial: Trial) -> str:
    """`exec` prints this, as a line or the start of one, to the job's output or error file before it runs its command.

    The daemon looks for it in the first and the last MiB of those files.
    """
    return f"{OWN_PREFIX}{trial.id} runs under exec"
