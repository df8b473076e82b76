import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def public():
    """A folder that other users can enter, with `logs` in it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "logs").mkdir()
        for path in (folder, folder / "logs"):
            path.chmod(0o755)
        yield folder


@pytest.fixture
def no_inotify(monkeypatch):
    def used_up(**_):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr("logwatch.tailer.hints.INotify", used_up)
