import json

from tests.daemon import Daemon
from tests.support import json_lines, logwatch


def doctor(tmp_path, env=None, **config):
    (tmp_path / "config.json").write_text(json.dumps({"state": "state"} | config))
    result = logwatch("doctor", "-c", tmp_path / "config.json", "--json", env=env)
    return result.returncode, {one["check"]: (one["status"], one["detail"]) for one in json_lines(result)}


def test_a_working_set_up_passes_every_check(tmp_path):
    (log := tmp_path / "a.log").write_text("step 1\n")
    with Daemon(tmp_path, log):
        code, checks = doctor(tmp_path, sources=["*.log"])
    assert (code, {status for status, _ in checks.values()}) == (0, {"ok"})
    assert checks["sources"][1].endswith("1 file can be read")


def test_what_may_yet_come_is_a_warning_and_nothing_is_made(tmp_path):
    code, checks = doctor(tmp_path, sources=["runs/*.log"])
    assert (code, checks["sources"][0], checks["daemon"][0]) == (0, "warning", "warning")
    assert not (tmp_path / "state").exists()


def test_each_fault_is_named_and_the_other_checks_still_run(tmp_path):
    (tmp_path / "state").touch()
    code, checks = doctor(tmp_path, {"PATH": str(tmp_path)}, policies=["none.yaml"], token_file="token", slurm={})
    assert code == 1
    for check, cause in {
        "state": "not a folder",
        "policies": "none.yaml",
        "secrets": "token",
        "slurm": "squeue",
    }.items():
        assert checks[check][0] == "failed"
        assert cause in checks[check][1]
