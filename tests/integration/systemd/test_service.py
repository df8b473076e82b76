import json
import os
from pathlib import Path

import pytest

from tests.integration.slurm.cluster import CHECKOUT, OWNER, Cluster
from tests.integration.systemd.machine import Machine
from tests.support import ECC, OOM, eventually

WHEELS = Path(os.environ["TOOLS"], "systemd/wheels")
INSTALL = "env", "PIP_NO_INDEX=1", f"PIP_FIND_LINKS={WHEELS}", "make", "-C", CHECKOUT, "install"
CONFIG = "/etc/logwatchd/config.yaml"
SOURCES = "sources: ['/home/*/runs/{trial}/{node}.log']\n"
ERROR, WARNING, INFO = 3, 4, 6


@pytest.fixture(scope="module")
def slurm():
    with Cluster("22.05") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def installed(slurm, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine"), [CHECKOUT, WHEELS, slurm.folder]) as machine:
        machine.run("ln", "-sf", slurm.conf, "/etc/slurm/slurm.conf")
        machine.run(*INSTALL)
        assert machine.show("ActiveState") == "active"
        yield machine


@pytest.fixture
def start(installed):
    """Starts the service anew, with more lines for the shipped config and for its unit."""

    def start(config=SOURCES, unit="", policies=None, check=True):
        machine, drop_in = installed, "/etc/systemd/system/logwatchd.service.d/test.conf"
        machine.run("systemctl", "stop", "logwatchd")
        machine.run("rm", "-rf", "/var/lib/logwatchd", "/home/user", "/etc/logwatchd/policies/own.yaml", drop_in)
        machine.run("install", "-d", "-m", "700", "-o", OWNER.pw_name, "/home/user")
        machine.run("cp", CHECKOUT / "systemd/config.yaml", CONFIG)
        machine.write(CONFIG, config)
        machine.write(drop_in, f"[Service]\n{unit}\n")
        if policies:
            machine.write("/etc/logwatchd/policies/own.yaml", policies)
        machine.run("systemctl", "daemon-reload")
        machine.run("systemctl", "start", "logwatchd", check=check)
        return machine

    return start


def verdicts(machine):
    lines = machine.run("logwatch", "status", "--json").stdout.splitlines()
    return {verdict["trial"]: verdict for verdict in map(json.loads, lines)}


def own_lines(machine):
    return machine.journal(f"_SYSTEMD_INVOCATION_ID={machine.show('InvocationID')}")


def test_the_unit_is_valid_and_its_exposure_is_at_most_3(start):
    machine = start()
    verified = machine.run("systemd-analyze", "verify", "--recursive-errors=no", "logwatchd.service")
    assert verified.stderr == ""
    unit = CHECKOUT / "systemd/logwatchd.service"
    machine.run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
    status = machine.run("cat", f"/proc/{machine.show('MainPID')}/status").stdout
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert (machine.show("MemoryMax"), machine.show("CPUQuotaPerSecUSec")) == (str(2 << 30), "2s")


def test_it_is_ready_when_start_returns_and_reads_a_private_log_under_home(start):
    machine = start()
    assert machine.show("StatusText").startswith("following 0 files")
    machine.write("/home/user/runs/t1/gpu-3.log", ECC.replace("\n", " \x07\n"), OWNER)
    line = eventually(lambda: [line for line in own_lines(machine) if "t1: exclude gpu-3" in line[1]])[0]
    assert line[0] == INFO and line[1].startswith("t1") and line[1].isprintable()
    assert (WARNING, "no file matches /home/*/runs/{trial}/{node}.log yet") in own_lines(machine)


def test_it_reads_as_the_owner_where_root_has_no_special_rights(start):
    machine = start(unit="CapabilityBoundingSet=~CAP_DAC_READ_SEARCH")
    machine.write("/home/user/runs/t1/gpu-3.log", ECC, OWNER)
    machine.run("chmod", "755", "/home/user", "/home/user/runs", "/home/user/runs/t1")
    eventually(lambda: "t1" in verdicts(machine), 60)


def test_a_link_to_a_file_of_roots_reveals_nothing(start):
    machine = start()
    machine.run("sh", "-c", "umask 077 && cat >/home/secret", input=ECC)
    machine.write("/home/user/runs/t1/plain.log", "step 1\n", OWNER)
    machine.run("ln", "-s", "/home/secret", "/home/user/runs/t1/link.log", user=OWNER)
    machine.write("/home/user/runs/t2/gpu-3.log", ECC, OWNER)
    eventually(lambda: any("link.log" in text for _, text in own_lines(machine)) and "t2" in verdicts(machine))
    assert "t1" not in verdicts(machine)


def test_it_reads_the_kernel_log(start):
    machine = start(policies=r"[{name: Any record, pattern: '\S'}]")
    found = eventually(lambda: [one for name, one in verdicts(machine).items() if name.startswith("kernel/")])
    assert "Any record" in [finding["policy"] for finding in found[0]["findings"]]


def test_it_can_command_slurm_and_write_nowhere_else(start, slurm):
    commands = "scontrol update NodeName=n3 State=DRAIN Reason=test", "sh -c '! touch /home/x && ! touch /etc/x'"
    start(unit="\n".join(f"ExecStartPre={command}" for command in commands))
    assert slurm.run("sinfo", "-h", "-n", "n3", "-p", "p", "-o", "%E") == "test\n"


def test_it_finds_a_slurm_job_and_reads_its_private_output(start, slurm):
    machine = start("slurm: {}\n")
    id = slurm.submit(f"chmod 600 slurm-$SLURM_JOB_ID.out; echo '{ECC}'; sleep 600")
    assert eventually(lambda: verdicts(machine).get(f"slurm/t/{id}"), 90)["exclude_nodes"] == ["n1"]


def test_a_user_runs_exec_though_the_machines_config_names_the_daemons_state(start):
    machine = start(SOURCES + "state: /var/lib/logwatchd\n")
    as_user = "env", "HOME=/home/user", "logwatch"
    failed = machine.run(
        *as_user, "exec", "--trial", "t7", "--", "sh", "-c", f"echo '{OOM}'; exit 9", user=OWNER, check=False
    )
    assert failed.returncode == 9 and "state folder" not in failed.stderr
    assert "CUDA OOM" in machine.run(*as_user, "explain", "t7", user=OWNER).stdout


def test_reload_takes_new_policies_and_fails_on_broken_ones(start):
    machine = start()
    pid = machine.show("MainPID")
    machine.write("/etc/logwatchd/policies/own.yaml", "- {name: Own, pattern: 'bad shard', action: cancel_retries}\n")
    machine.run("systemctl", "reload", "logwatchd")
    eventually(lambda: any("reloaded" in text for _, text in own_lines(machine)))
    machine.write("/etc/logwatchd/policies/own.yaml", "- {pattern: '('}\n")
    assert machine.run("systemctl", "reload", "logwatchd", check=False).returncode != 0
    machine.write("/home/user/runs/t1/gpu-3.log", "bad shard\n", OWNER)
    eventually(lambda: any(text.startswith("t1: do not retry") for _, text in own_lines(machine)))
    assert machine.show("MainPID") == pid


def test_the_state_is_private_and_outlives_a_crash_and_an_upgrade(start):
    machine = start()
    machine.write("/home/user/runs/t1/gpu-3.log", OOM, OWNER)
    before = eventually(lambda: verdicts(machine).get("t1"))
    readable = "for file in /var/lib/logwatchd/{ledger.db,token}; do test -e $file -a ! -r $file || exit; done"
    machine.run("bash", "-c", readable, user=OWNER)
    machine.run("systemctl", "kill", "-s", "KILL", "logwatchd")
    eventually(lambda: (machine.show("NRestarts"), machine.show("ActiveState")) == ("1", "active"), 60)
    machine.run(*INSTALL)
    assert SOURCES in machine.run("cat", CONFIG).stdout and machine.show("UnitFileState") == "enabled"
    assert verdicts(machine)["t1"]["findings"] == before["findings"]
    machine.run("systemctl", "stop", "logwatchd")
    assert (machine.show("Result"), machine.show("ExecMainStatus")) == ("success", "0")


def test_a_bad_config_is_one_error_and_no_restart(start):
    machine = start("sorces: []\n", check=False)
    assert (machine.show("ActiveState"), machine.show("ExecMainStatus")) == ("failed", "2")
    [(level, text)] = eventually(lambda: own_lines(machine))
    assert level == ERROR and CONFIG in text and "sorces" in text


def test_the_watchdog_is_fed_while_idle_and_bites_when_reading_hangs(start):
    machine = start(unit="WatchdogSec=8")
    machine.write("/home/user/runs/t1/gpu-3.log", "step 1\n", OWNER)
    first = int(machine.show("WatchdogTimestampMonotonic"))
    eventually(lambda: int(machine.show("WatchdogTimestampMonotonic")) > first + 9e6)
    assert machine.show("NRestarts") == "0"
    # A FUSE mount whose server never answers hangs as a lost NFS server does.
    with open("/dev/fuse", "r+b", buffering=0) as fuse:
        options = f"fd={fuse.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        machine.run("mount", "-ict", "fuse", "-o", options, "hung", "/home/user/runs/t1", pass_fds=[fuse.fileno()])
        eventually(lambda: any("Watchdog timeout" in text for _, text in machine.journal("UNIT=logwatchd.service")), 90)
    machine.run("umount", "-lc", "/home/user/runs/t1")
    eventually(lambda: machine.show("NRestarts") != "0" and machine.show("ActiveState") == "active", 60)
    machine.write("/home/user/runs/t1/gpu-3.log", ECC, OWNER)
    eventually(lambda: "t1" in verdicts(machine))
