"""A throw-away machine under a real systemd. It shares the private network of tests/integration/run."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil

from tests.support import eventually


class Machine:
    def __init__(self, folder, shared):
        assert socket.if_nameindex() == [(1, "lo")], "run this through tests/integration/run"
        mount = subprocess.check_output(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"], text=True).strip()
        own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
        self._cgroup = Path(mount + own, f"logwatchd-test-{os.urandom(4).hex()}")
        self._command = [Path(__file__).with_name("boot.sh"), folder, self._cgroup, *shared]

    def __enter__(self):
        self._cgroup.mkdir()
        self._boot = psutil.Popen(self._command, stdin=subprocess.DEVNULL, start_new_session=True)
        self._pid = eventually(self._boot.children)[0].pid
        eventually(lambda: psutil.Process(self._pid).name() == "systemd")
        eventually(lambda: self.run("systemctl", "is-active", "systemd-journald", check=False).returncode == 0)
        # Only now, or systemd and journald would write their own start to the host's kernel log.
        self.run("mknod", "-m", "444", "/dev/kmsg", "c", "1", "11")
        return self

    def __exit__(self, *error):
        os.kill(self._pid, signal.SIGKILL)
        self._boot.wait()
        eventually(lambda: "populated 0" in (self._cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(self._cgroup, topdown=False):
            os.rmdir(folder)

    def run(self, *command, user=None, check=True, **options):
        become = ["-S", user.pw_uid, "-G", user.pw_gid] if user else []
        command = ["nsenter", "-t", self._pid, "-m", "-p", "-u", "-i", *become, *command]
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/tmp"}
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, **options)
        assert result.returncode == 0 or not check, (result.stdout, result.stderr, self.messages())
        return result

    def write(self, path, text, user=None):
        """Appends. A user's files and folders are closed to everyone else."""
        script = f'umask {"077" if user else "022"} && mkdir -p "$(dirname "$1")" && cat >>"$1"'
        self.run("sh", "-c", script, "-", path, user=user, input=text)

    def show(self, name):
        return self.run("systemctl", "show", "--value", "-p", name, "logwatchd").stdout.strip()

    def journal(self, *matches):
        lines = self.run("journalctl", "-a", "-o", "json", *matches, check=False).stdout.splitlines()
        return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in map(json.loads, lines)]

    def messages(self):
        return "\n".join(str(message) for _, message in self.journal("-n", "60"))
