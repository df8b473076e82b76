"""A real Slurm of three nodes on loopback. It needs the private namespaces of tests/integration/run."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from logwatch.schedulers.slurm.jobs import read_jobs
from tests.support import eventually

VERSIONS = ("22.05", "24.11")
OWNER = pwd.getpwnam("nobody")
SLURM_USER = pwd.getpwnam("slurm")
CHECKOUT = Path(__file__).parents[3]
REQUEUE_EXIT, REQUEUE_EXIT_HOLD = 42, 43

_CONF = """\
ClusterName=t
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmUser=slurm
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/controller
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/controller/pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/controller/log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MinJobAge=3600
MaxArraySize=1001
RequeueExit=42
RequeueExitHold=43
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
NodeName=DEFAULT CPUs={cpus} RealMemory=1000
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 Weight=1 Features=fast
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 Weight=2
NodeName=n3 NodeHostname={host} NodeAddr=127.0.0.1 Port=17003 Weight=3
PartitionName=p Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def as_user(user):
    """Options for `subprocess`."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def open_to_all(path):
    """Lets every user reach `path` in this mount namespace alone, by covering each closed folder on the way."""
    for folder in reversed(Path(path).resolve().parents):
        if not folder.stat().st_mode & 1:
            cover = Path(tempfile.mkdtemp())
            subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "cover", cover], check=True)
            for needed in {Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), CHECKOUT.resolve()}:
                if needed.is_relative_to(folder):
                    (inside := cover / needed.relative_to(folder)).mkdir(parents=True, exist_ok=True)
                    subprocess.run(["mount", "--bind", needed, inside], check=True)
            subprocess.run(["mount", "--rbind", cover, folder], check=True)


class Cluster:
    """Jobs go to n1 while they can. A requeued job waits about 6 s. `out` is a folder that anyone can write to."""

    def __init__(self, version, extra="", cpus=64):
        """`extra` is more of slurm.conf, in which `{folder}` is the cluster's own."""
        assert socket.if_nameindex() == [(1, "lo")], "run this through tests/integration/run"
        self.version, self._processes = version, []
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.out, self.conf = self.folder / "out", self.folder / "slurm.conf"
        path, self._stepd = f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin", "/usr/sbin/slurmstepd"
        if version != "22.05":
            tree = Path(os.environ["TOOLS"], f"slurm-{version}")
            path, self._stepd = f"{tree}/programs:{path}", tree / "programs/slurmstepd"
            extra += f"\nPluginDir={next(tree.glob('usr/lib/*/slurm-wlm'))}"
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        host = socket.gethostname().split(".")[0]
        self.conf.write_text((_CONF + extra + "\n").format(folder=self.folder, host=host, cpus=cpus))
        self.hook = self.folder / "logwatch-epilog"
        self.install_hook()
        self.env = {"PATH": path, "SLURM_CONF": str(self.conf), "HOME": str(self.out)}

    def __enter__(self):
        for path in (sys.base_prefix, sys.prefix, CHECKOUT):
            open_to_all(path)
        folder = self.folder
        for name in ("out", "controller", "spool/n1", "spool/n2", "spool/n3"):
            (folder / name).mkdir(parents=True)
        self.out.chmod(0o1777)
        shutil.chown(folder / "controller", "slurm")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start("munged", "-F", *(f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()))
        eventually((folder / "munge.sock").exists)
        self._start("slurmctld", "-D", "-c")
        eventually(lambda: "UP" in self.run("scontrol", "ping", check=False))
        for node in ("n1", "n2", "n3"):
            self._start("slurmd", "-D", "-N", node, "-d", self._stepd)
        eventually(lambda: self.run("sinfo", "-h", "-p", "p", "-o", "%D %t") == "3 idle\n", 60)
        assert self.version in self.run("sinfo", "-V")
        self._outer = {name: os.environ.get(name, "") for name in ("PATH", "SLURM_CONF")}
        os.environ.update({name: self.env[name] for name in self._outer})
        return self

    def __exit__(self, *error):
        self.cancel_all()
        os.environ.update(self._outer)
        for process in reversed(self._processes):
            process.terminate()
            process.wait(60)
        shutil.rmtree(self.folder)

    def install_hook(self, patient=False):
        """A `patient` hook waits for half a minute, so that a test of something else passes on a loaded machine."""
        text = (
            (CHECKOUT / "deploy/slurm/logwatch-epilog")
            .read_text()
            .replace("/var/lib/logwatchd", f"{self.folder}/state")
        )
        self.hook.write_text(text.replace("(1.4, 1.75, 2)", "(30, 40, 41)") if patient else text)
        self.hook.chmod(0o755)

    @contextmanager
    def together(self):
        """Jobs submitted inside start in one pass, and so all on n1: Slurm avoids a node on which a job is ending."""
        self.cancel_all()
        for state in ("DOWN", "UP"):
            self.run("scontrol", "update", "PartitionName=p", f"State={state}")
            if state == "DOWN":
                yield

    def _start(self, *command):
        with (self.folder / f"{command[0]}.out").open("a") as out:
            self._processes.append(subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=out, stderr=out))

    def run(self, *command, user=None, check=True, input=None, env=None):
        options = {"env": self.env | (env or {}), "cwd": self.out, "input": input} | (as_user(user) if user else {})
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert result.returncode == 0 or not check, result.stderr
        return result.stdout

    def submit(self, script, *options, user=OWNER, env=None):
        """The new job's id. It runs in `out`, and `user=None` is root."""
        return self.run("sbatch", "--parsable", *options, user=user, input=f"#!/bin/bash\n{script}\n", env=env).strip()

    def job(self, id):
        return next(job for job in read_jobs() if job.id == id)

    def wait(self, id, state, restarts=None, timeout=90):
        """The job, once it is in `state` and has left its epilogs."""

        deadline = time.monotonic() + timeout
        while True:
            job = next((job for job in read_jobs([id.partition("_")[0]]) if job.id == id), None)
            if job and not job.completing:
                if job.state == state and restarts in (None, job.restarts):
                    return job
                assert job.is_live or job.is_waiting, f"not {state} with {restarts} restarts: {job}"
            assert time.monotonic() < deadline, f"not {state} with {restarts} restarts: {job}"
            time.sleep(0.2)

    def output(self, id):
        return (self.out / f"slurm-{id}.out").read_text()

    def cancel_all(self):
        def gone():
            ids = self.run("squeue", "-h", "-o", "%F").split()
            return not ids or (self.run("scancel", *set(ids), check=False) and False)

        eventually(gone, 120)
