import os

import pytest

from tests import daemon as daemons
from tests.support import ECC, OOM, eventually


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_does_the_main_job_outside_the_checkout(way, tmp_path, monkeypatch):
    monkeypatch.setattr(daemons, "LOGWATCH", f"{os.environ['TOOLS']}/packaging/{way}/bin/logwatch")
    with daemons.Daemon(tmp_path, "{trial}.log", cwd=tmp_path) as daemon:
        daemons.append(tmp_path / "a.log", ECC)
        daemons.append(tmp_path / "b.log", OOM)
        eventually(lambda: daemon.metric("node_exclusions_total") == daemon.metric("retry_cancellations_total") == 1)
