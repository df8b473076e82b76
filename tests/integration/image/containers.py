"""buildah and podman, with a store of their own."""

import os
import subprocess
from pathlib import Path

BASE, IMAGE = "localhost/base", "localhost/logwatchd"
CHECKOUT = Path(__file__).parents[3]
CONFINED = ("--read-only", "--read-only-tmpfs=false", "--cap-drop=all", "--security-opt=no-new-privileges")

# Runs podman where cgroups are mounted as its runtime expects, and where it leaves nothing in the machine's folders.
_PRIVATE_MOUNTS = """
mount -t cgroup2 cgroup2 /sys/fs/cgroup && mkdir -p /var/lib/containers || exit
for folder in /run /dev/shm /var/lib/containers; do
  mkdir -p "$0$folder" && mount --bind "$0$folder" $folder || exit
done
exec "$@"
"""


class Containers:
    def __init__(self, folder):
        self.folder = folder
        (folder / "storage.conf").write_text(
            '[storage]\ndriver="vfs"\ngraphroot="/var/lib/containers/storage"\nrunroot="/run/containers/storage"\n'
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

    def attempt(self, *command):
        command = ["unshare", "--mount", "sh", "-c", _PRIVATE_MOUNTS, self.folder, *command]
        return subprocess.run(list(map(str, command)), cwd=CHECKOUT, env=self._env, capture_output=True, text=True)

    def call(self, *command):
        result = self.attempt(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, *args):
        """Starts a confined container on the suite's loopback, and returns its id."""
        return self.call("podman", "run", "--detach", "--pull=never", *CONFINED, *args).strip()

    def run(self, *args):
        return self.attempt("podman", "run", "--rm", "--pull=never", *CONFINED, *args)

    def output(self, container):
        result = self.attempt("podman", "logs", container)
        return result.stdout + result.stderr

    def stop(self, container):
        """SIGTERM, and SIGKILL after a grace period."""
        self.call("podman", "stop", "--time=60", container)

    def wait(self, container):
        return int(self.call("timeout", "120", "podman", "wait", container))
