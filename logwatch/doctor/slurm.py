"""Checks of the way from a job's log to Slurm's controller."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path

from logwatch.config.schema import Config, SlurmConfig
from logwatch.doctor.check import Check, failed, ok, warning
from logwatch.doctor.host import MAX_FILES
from logwatch.schedulers.slurm.jobs import read_jobs
from logwatch.schedulers.slurm.marks import opts_out
from logwatch.schedulers.slurm.paths import output_paths
from logwatch.schedulers.slurm.settings import Settings
from logwatch.schedulers.slurm.site import Site
from logwatch.tailer.opening import open_regular
from logwatch.text import counted

_PROGRAMS = ("scontrol", "squeue", "sinfo", "scancel", "sattach")
_HOOK_MARK = b"# logwatch's EpilogSlurmctld"
_OLDEST = (22, 5)


def examine(config: Config) -> Iterator[Check]:
    if config.slurm is None:
        return
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        yield failed("slurm", f"not on PATH: {', '.join(missing)}")
        return
    site = Site()
    found = "version {}.{:02}, ".format(*site.settings.version) + counted(len(site.hosts), "node")
    yield (
        ok("slurm", found)
        if site.settings.version >= _OLDEST
        else warning("slurm", f"{found}; 22.05 is the oldest tested")
    )
    yield _partitions(config.slurm, site)
    yield from _settings(config.slurm, site.settings)
    yield _hook(config, config.slurm, site.settings)
    yield _logs(site)


def _partitions(config: SlurmConfig, site: Site) -> Check:
    partitions = sorted(site.cluster.pools)
    if unknown := [pattern for pattern in config.enforce if not matching(partitions, pattern)]:
        return failed("slurm.enforce", f"no partition is called {unknown[0]}; there are {', '.join(partitions)}")
    if enforced := list(filter(config.enforces, partitions)):
        return ok("slurm.enforce", f"verdicts are applied in {', '.join(enforced)}")
    return warning("slurm.enforce", "it names no partition, so verdicts are only recorded")


def _settings(config: SlurmConfig, settings: Settings) -> Iterator[Check]:
    if not settings.job_requeue:
        yield warning("slurm.conf", "JobRequeue=0: only jobs that ask for --requeue are moved off a broken node")
    if 0 < settings.min_job_age < 2 * config.poll:
        yield failed("slurm.conf", f"MinJobAge={settings.min_job_age} lets a job vanish between two polls: raise it")


def _hook(config: Config, slurm: SlurmConfig, settings: Settings) -> Check:
    """Runs the hook as Slurm would. A site's own script is never run: without a job it could do anything."""
    heads = {}
    for path in settings.epilogs:
        with suppress(OSError), open(path, "rb") as file:
            heads[path] = file.read(1 << 16)
    hook = next((path for path, head in heads.items() if _HOOK_MARK in head), None)
    if hook is None:
        if wrapper := next((path for path, head in heads.items() if b"logwatch" in head), None):
            return warning("hook", f"{wrapper} seems to call it; as SlurmUser, run logwatch-epilog --check")
        problem = (
            f"EpilogSlurmctld ({', '.join(settings.epilogs) or 'not set'}) does not run logwatch-epilog on this host"
        )
        return failed("hook", problem) if slurm.enforce else warning("hook", problem)
    if os.geteuid() not in (0, settings.slurm_uid):
        return warning("hook", f"only root or SlurmUser can try {hook}")
    user = pwd.getpwuid(settings.slurm_uid)
    try:
        said = subprocess.run(
            [hook, "--check"],
            env={},
            cwd="/",
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=os.getgrouplist(user.pw_name, user.pw_gid) if os.geteuid() == 0 else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=10,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        return failed("hook", f"{user.pw_name} cannot run {hook}, which needs /usr/bin/perl: {error}")
    if said != "ok\n":
        return failed("hook", f"{hook}, as {user.pw_name}: {said.strip()}")
    if f"'{config.state}'" not in Path(hook).read_text():
        return warning("hook", f"{hook} reaches a daemon, but does not name the state folder {config.state}")
    return ok("hook", f"{hook}, as {user.pw_name}, reaches the daemon and the controller")


def _logs(site: Site) -> Check:
    if os.geteuid() != 0:
        return warning("job logs", "only root can read each job's output as its owner")
    jobs = [job for job in read_jobs() if job.batch and job.is_live and not opts_out(job)][:MAX_FILES]
    problems = []
    for job in jobs:
        for path in output_paths(job, site.hosts.get(job.batch_host)):
            try:
                os.close(open_regular(path, job.uid))
            except OSError as error:
                problems.append(f"job {job.id}: cannot read {path} as {job.user}: {error.strerror}")
                break
    if problems:
        report = failed if len(problems) == len(jobs) else warning
        return report("job logs", f"{len(problems)} of {counted(len(jobs), 'running job')}, such as {problems[0]}")
    if not jobs:
        return warning("job logs", "no job is running: submit one to see that this host can read its output")
    return ok("job logs", f"those of {counted(len(jobs), 'running job')} can be read")
