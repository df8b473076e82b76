import os
from pathlib import Path

import pytest

from tests.integration.image.containers import BASE, IMAGE, Containers

FILES = Path(os.environ.get("TOOLS", "")) / "image"


@pytest.fixture(scope="session")
def containers(tmp_path_factory):
    """A store that holds the image, built from the checkout."""
    containers = Containers(tmp_path_factory.mktemp("containers"))
    scratch = containers.call("buildah", "from", "scratch").strip()
    containers.call("buildah", "add", "--quiet", scratch, FILES / "base", "/")
    containers.call("buildah", "config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", scratch)
    containers.call("buildah", "commit", "--quiet", "--rm", scratch, BASE)
    containers.call(
        *("buildah", "bud", "--pull-never", "--isolation=chroot", "--file=deploy/Containerfile", f"--tag={IMAGE}"),
        f"--build-arg=BASE={BASE}",
        "--build-arg=PIP_OPTIONS=--no-index --find-links /wheels",
        f"--volume={FILES}/wheels:/wheels:ro",
        ".",
    )
    yield containers
    containers.close()


@pytest.fixture
def volume(tmp_path):
    """Makes folders that any user can write to, as an emptyDir is."""

    def make(name):
        (folder := tmp_path / name).mkdir()
        folder.chmod(0o777)
        return folder

    return make
