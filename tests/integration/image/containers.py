"""buildah and podman, with a store of their own."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import eventually

BASE, IMAGE = "localhost/base", "localhost/logwatchd"
CHECKOUT = Path(__file__).parents[3]
CONFINED = ("--read-only", "--read-only-tmpfs=false", "--cap-drop=all", "--security-opt=no-new-privileges")

# Holds a mount namespace in which cgroups are as the runtime expects, and nothing is left in the machine's folders.
_PRIVATE_MOUNTS = """
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for folder in /run /dev/shm /var/lib/containers; do mkdir -p $folder; mount -t tmpfs tmpfs $folder; done
echo ready
read -r _
"""


class Containers:
    def __init__(self, folder):
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", _PRIVATE_MOUNTS], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline() == b"ready\n"
        (folder / "storage.conf").write_text(
            '[storage]\ndriver="overlay"\ngraphroot="/var/lib/containers/storage"\nrunroot="/run/containers/storage"\n'
        )
        (folder / "containers.conf").write_text(
            '[containers]\ndefault_ulimits=[]\nnetns="host"\ncgroups="disabled"\nhttp_proxy=false\n'
            '[network]\nnetwork_config_dir="/run/networks"\n'
            '[engine]\ncgroup_manager="cgroupfs"\nevents_logger="none"\nruntime="crun"\n'
        )
        self._env = {
            "PATH": os.environ["PATH"],
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
        }

    def close(self):
        self.call("podman", "rm", "--all", "--force", "--time=0")
        self._holder.communicate()

    def attempt(self, *command):
        command = ["nsenter", "--mount", f"--target={self._holder.pid}", "env", f"--chdir={CHECKOUT}", *command]
        return subprocess.run(list(map(str, command)), env=self._env, capture_output=True, text=True)

    def call(self, *command):
        result = self.attempt(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, *args):
        """Starts a confined container on the suite's loopback, and returns its id."""
        return self.call("podman", "run", "--detach", "--pull=never", *CONFINED, *args).strip()

    def run(self, *args):
        return self.attempt("podman", "run", "--rm", "--pull=never", *CONFINED, *args)

    def url_of(self, container):
        def listening():
            output = self.attempt("podman", "logs", container).stderr
            assert self.call("podman", "inspect", "--format={{.State.Running}}", container) == "true\n", output
            return re.search(r"listening on (\S+)\n", output)

        return eventually(listening, 120)[1]

    def stop(self, container):
        """SIGTERM, and SIGKILL after a grace period."""
        self.call("podman", "stop", "--time=60", container)

    def wait(self, container):
        return int(self.call("timeout", "120", "podman", "wait", container))
