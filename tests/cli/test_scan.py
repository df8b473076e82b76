import bz2
import fcntl
import gzip
import lzma
import os
import pty
import struct
import subprocess
import termios
import threading

import pytest

from tests.lines.wrapping import cri, docker
from tests.support import ECC, LOGWATCH, OOM, json_lines, logwatch

STEPS = "".join(f"step {step} loss 0.{step}\n" for step in range(1, 4))
XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=1234, GPU has fallen off the bus.\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def scan(*args, **options):
    result = logwatch("scan", "--json", *args, **options)
    assert result.returncode == 0, result.stderr
    return {verdict["trial"]: verdict for verdict in json_lines(result)}


def only(verdicts):
    [verdict] = verdicts.values()
    return verdict


def test_a_node_fault_is_shown_with_its_file_and_line(write):
    log = write("slurm-1.out", STEPS + "[rank3]: " + ECC)
    verdict = scan("slurm-1.out", "--node", "gpu-3")[str(log)]
    assert (verdict["retry"], verdict["exclude_nodes"], verdict["final"]) == (True, ["gpu-3"], True)
    [finding] = verdict["findings"]
    assert (finding["file"], finding["line"], finding["rank"], finding["text"]) == (str(log), 4, 3, ECC.strip())


def test_the_scanning_host_is_marked_as_assumed_and_not_offered_to_sbatch(write):
    write("old/slurm-1.out", ECC)
    assert "is this host, and only assumed" in logwatch("scan", "old/slurm-1.out").stdout
    assert "sbatch" not in logwatch("scan", "old").stdout
    named = logwatch("scan", "old", "--node", "gpu-3").stdout
    assert "assumed" not in named
    assert named.endswith("sbatch --exclude=gpu-3\n")


def test_one_trial_gathers_its_attempts_and_nodes(write):
    write("runs/e/t/0/n1.log", STEPS + ECC)
    write("runs/e/t/0/n2.log", STEPS)
    write("runs/e/t/10/n2.log", STEPS + OOM)
    write("runs/e/u/0/n1.log", STEPS)
    verdicts = scan("runs/{experiment}/{trial}/{attempt}/{node}.log")
    assert [(v["trial"], v["attempt"], v["retry"], v["exclude_nodes"]) for v in verdicts.values()] == [
        ("e/t", 10, False, ["n1"]),
        ("e/u", 0, True, []),
    ]


@pytest.mark.parametrize(("code", "outcome", "retry"), [(0, "succeeded", True), (1, "failed", False)])
def test_the_exit_code_says_whether_an_error_was_fatal(write, code, outcome, retry):
    verdict = only(scan(write("a.log", STEPS + OOM), "--exit-code", code))
    assert (verdict["outcome"], verdict["retry"]) == (outcome, retry)


def test_every_form_of_a_log_gives_the_same_verdict(write):
    data = (STEPS + OOM).encode()
    forms = {"plain": data, "a.gz": gzip.compress(data), "a.bz2": bz2.compress(data), "a.xz": lzma.compress(data)}
    forms |= {wrap.__name__: b"".join(map(wrap, data.splitlines())) for wrap in (cri, docker)}
    forms |= {"windows": data.decode().replace("\n", "\r\n").encode("utf-16"), "unfinished": data[:-1]}
    for name, content in forms.items():
        write(name, content)
    results = [(v["retry"], v["findings"][0]["line"], v["findings"][0]["text"]) for v in scan(".").values()]
    assert results == [(False, 4, OOM.strip())] * len(forms)


def test_standard_input_and_named_pipes_are_read(write):
    os.mkfifo("pipe")
    writer = threading.Thread(target=write, args=("pipe", gzip.compress(OOM.encode())), daemon=True)
    writer.start()
    verdicts = scan("-", "pipe", input=ECC)
    assert [verdict["findings"][0]["policy"] for verdict in verdicts.values()] == ["ECC Error", "CUDA OOM"]


@pytest.mark.parametrize("lead", ["[ 1234.567890] ", "[Mon Mar  3 12:00:01 2025] ", "kern  :err   : [12.5] "])
def test_saved_dmesg_needs_no_flag(write, lead):
    log = write("gpu-3.txt", f"{lead}nvme0n1: p1 p2\n{lead}{XID}")
    assert only(scan(log.with_name("{node}.txt")))["exclude_nodes"] == ["gpu-3"]


def test_saved_syslog_names_its_own_host(write):
    log = write("syslog", f"Mar  3 12:00:00 hera systemd[1]: Started\nMar  3 12:00:01 zeus kernel: [ 12.5] {XID}")
    assert only(scan(log))["exclude_nodes"] == ["zeus"]


def test_a_file_reached_by_two_paths_is_read_once(write):
    log = write("logs/run.log", ECC)
    os.symlink(log, "logs/latest.log")
    assert scan("logs", "logs/run.log", "logs/*.log").keys() == {str(log)}


def test_odd_file_names_are_read(write):
    for name in ("a [1] {trial}.log", "new\nline.log", os.fsdecode(b"\xff.log")):
        write(name, OOM)
    assert [verdict["retry"] for verdict in scan(".").values()] == [False] * 3


def test_what_cannot_be_read_is_said_aloud_and_the_rest_goes_on(write):
    write("logs/cut.gz", gzip.compress((ECC + os.urandom(100_000).hex()).encode())[:-1000])
    write("logs/model.pt", b"PK\x03\x04" + ECC.encode())
    write("logs/good.log", OOM)
    result = logwatch("scan", "--json", "logs", "missing/*.log", "/dev/zero")
    assert result.returncode == 0
    assert [verdict["findings"][0]["policy"] for verdict in json_lines(result)] == ["ECC Error", "CUDA OOM"]
    for remark in ("cut.gz: damaged gzip", "model.pt: a zip file", "no file matches missing/*.log", "not a regular"):
        assert remark in result.stderr


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ([], 2, "nothing to scan"),
        (["missing.log"], 2, "no file matches missing.log"),
        (["{trail}.log"], 2, "{trail} is not a capture"),
        (["bad.gz"], 1, "no log could be read"),
    ],
)
def test_nothing_to_read_is_an_error(write, args, code, message):
    write("bad.gz", "nonsense")
    result = logwatch("scan", *args)
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_an_empty_policy_set_is_said_aloud(write):
    assert "no policies" in logwatch("scan", "--no-builtin", write("a.log", ECC)).stderr


def test_a_users_layer_affects_that_users_trials_alone(write):
    for experiment in ("strict", "broken", "bare"):
        write(f"runs/{experiment}/t.log", "bad shard\n" + ECC)
    write("runs/strict/config.yaml", "log_policies: [{pattern: bad shard, action: cancel_retries}]")
    write("runs/broken/config.yaml", "log_policies: [{pattern: 'bad (shard', action: cancel_retries}]")
    write("c.yaml", "sources: [{path: 'runs/{experiment}/{trial}.log', config: 'runs/{experiment}/config.yaml'}]")
    result = logwatch("scan", "--json", "-c", "c.yaml", "--node", "n1")
    verdicts = {v["trial"]: (v["retry"], v["exclude_nodes"]) for v in json_lines(result)}
    assert verdicts == {"strict/t": (False, ["n1"]), "broken/t": (True, ["n1"]), "bare/t": (True, ["n1"])}
    assert result.stderr.count("config.yaml") == 1
    assert "broken/config.yaml:1" in result.stderr


def test_a_folder_ends_with_a_summary_and_leaves_out_clean_trials(write):
    for trial in range(10):
        write(f"runs/clean{trial}/n9.log", STEPS)
    for name, error in {"a/n1": ECC, "b/n1": ECC, "c/n2": XID, "d/n9": OOM}.items():
        write(f"runs/{name}.log", STEPS + error)
    trials, _, summary = logwatch("scan", "runs/{trial}/{node}.log").stdout.partition("Summary of ")
    assert "clean" not in trials
    assert summary.startswith("14 trials: 4 failed, 1 not worth a retry")
    assert "2  ECC Error" in summary
    assert "runs/b/n1.log:4: ECC Error" in summary
    assert summary.endswith("--exclude=n1,n2\n")


def test_the_summary_owns_up_to_faults_that_a_guard_held_back(write):
    for node in range(4):
        write(f"runs/t/n{node}.log", ECC)
    summary = logwatch("scan", "runs/{trial}/{node}.log").stdout.partition("Summary of ")[2]
    assert "Node faults that exclude no node are shown above, in 1 trial." in summary
    assert "--exclude" not in summary


def test_saved_output_does_not_match_again(write):
    report = logwatch("scan", write("a.log", ECC), write("b.log", OOM)).stdout
    assert ECC in report
    assert only(scan("-", input=report))["findings"] == []


def test_no_state_is_kept(write, tmp_path):
    scan(write("a.log", ECC), "--state", tmp_path / "state")
    assert os.listdir(tmp_path) == ["a.log"]


def test_long_work_in_a_terminal_shows_a_bar(write):
    os.truncate(write("a.log", STEPS), 40 << 20)
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    result = subprocess.run([LOGWATCH, "scan", "--json", "a.log"], stdout=subprocess.PIPE, stderr=device)
    os.close(device)
    assert b"%|" in os.read(terminal, 4096)
    assert result.stdout.count(b"\n") == 1
    os.close(terminal)
