import pytest

from logwatch.policy.policy import Policy
from tests.decisions.logs import ECC, IMPORT, OOM, RESET, on_nodes, prefixed, steps, summary, traceback, verdict

CAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"
SLURM = "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2025-01-01T00:00:00{} ***\n"
SIGTERM = traceback("torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15")
STEP_CANCELLED = "slurmstepd: error: *** STEP 9.0 ON n1 CANCELLED AT 2025-01-01T00:00:00 ***\n"
SRUN_FAILED = "srun: error: n2: task 1: Exited with exit code 1\n"

DOOMED = {
    "last in the log": steps(1, 9) + traceback(OOM),
    "a line that is no exception": steps(1, 9) + "corrupt record in shard 7\n",
    "no newline at the end": "corrupt record in shard 7",
    "carriage returns": traceback(OOM).replace("\n", "\r\n"),
    "argparse": "usage: train.py [-h]\ntrain.py: error: unrecognized arguments: --lr\n",
    "a last redraw of the bar": traceback(OOM) + "\r  1%|          | 1/90 [00:19<50:33, 19.03s/it]\n",
    "wandb's footer": traceback(OOM) + "wandb: Run summary:\nwandb: loss 0.25\nwandb: global_step 90\n",
    "advice in the message": traceback(OOM) + "CUDA kernel errors might be reported later.\nFor debugging, see 1\n",
    "the message on its next line": traceback("RuntimeError: could not start:\n  CUDA out of memory"),
    "a report's headings and bare words": traceback(
        "RuntimeError: 1 root error(s) found.\n  (0) CUDA out of memory\n0 successful operations.\n"
        "0 derived errors ignored.\n\nFunction call stack:\ntrain_function"
    ),
    "a long list of fields": traceback(OOM) + "warmup\n  Field required\n" * 60,
    "a field after the message": traceback(OOM) + "full_key: model\n",
    "a wrapped message": traceback(
        OOM + " (GPU 0; 21 GiB\nallocated) If it is fragmented try\nsetting a smaller split"
    ),
    "a rank on the first line only": f"[rank0]:[E626 x.cpp:1] thread ended: {OOM}\nFor debugging consider a flag\n",
    "another rank's source lines": traceback(OOM) + "return forward(*args)\nresult = step(batch)\n",
    "a launcher's own exception": traceback(OOM) + traceback("RuntimeError: Engine core initialization failed."),
    "a warning before it": "WARNING: apex is not installed\n" + traceback(OOM),
    "timestamps on every line": prefixed("2025-01-01T00:00:00.1Z ", traceback(OOM + "\nFor debugging, see 1", 0)),
    "Ray's prefix": prefixed("(Trainer pid=7, ip=10.0.0.1) ", traceback(OOM + "\n  on the first device")),
    "a logger's prefix": prefixed("ERROR 04-17 15:10:09 [engine.py:448] ", traceback(OOM)),
    "a C++ exception": "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA out of memory\n",
    "its direct cause": traceback(IMPORT) + CAUSE + traceback("RuntimeError: no model"),
    "noise at exit after it": traceback(OOM)
    + "Exception ignored in: <function close>\n"
    + traceback("AttributeError: close", top="__del__"),
    "noise before it": "Exception ignored in: <function f>\n" + traceback("OSError: x", top="f") + traceback(OOM),
    "victims after it": traceback(OOM, 1) + traceback(RESET, 0) + traceback(RESET, 2),
    "victims without ranks": traceback(OOM) + traceback(RESET),
    "the root cause's, not the last": traceback(OOM, 1) + traceback("KeyError: 3", 0) + summary(1),
    "steps flushed before the summary": traceback(OOM, 1) + steps(1, 3000) + summary(1),
    "a lone line, then a victim": "corrupt record in shard 7\n" + traceback(RESET, 0) + summary(1),
    "a victim named as root cause": traceback(OOM, 1) + traceback(RESET, 0) + summary(0),
    "behind 500 victims": traceback(OOM, 0) + "".join(traceback(RESET + "." * 400, n) for n in range(1, 501)),
    "torn by another rank": traceback(IMPORT) + traceback("ModuleNotFoundErrorModuleNotFoundError: : No module"),
    "srun ends the other tasks": prefixed("1: ", traceback(OOM))
    + SRUN_FAILED
    + STEP_CANCELLED
    + prefixed("0: ", SIGTERM)
    + "srun: error: n1: task 0: Killed\n",
    "a requeue after it": traceback(OOM) + SRUN_FAILED + SLURM.format(" DUE TO JOB REQUEUE"),
    "an earlier run was pre-empted": SLURM.format(" DUE TO PREEMPTION") + steps(1, 9) + traceback(OOM),
    "accelerate": traceback(OOM) + traceback("subprocess.CalledProcessError: 'x' returned non-zero exit status 1."),
    "Lightning": traceback(OOM) + "[rank: 1] Child process with PID 7 terminated with code 1. Forcefully terminating\n",
    "Hydra": traceback(OOM, top="main") + "\nSet the environment variable HYDRA_FULL_ERROR=1 for a trace.\n" + "x\n",
    "logwatch's own words after it": traceback(OOM) + "logwatch: retrying at step 3\n",
}

SURVIVED = {
    "a warning": f"WARNING | trainer | {OOM}\n",
    "a recovery": traceback(OOM) + "Retrying with a smaller batch\n",
    "a fallback": traceback(IMPORT) + "WARNING: fused kernels are disabled, falling back to torch\n",
    "brought in as a warning": "WARNING: the fused kernels failed to load:\n" + IMPORT + "\n",
    "caught after word of a fallback": "Some optimizations will not be enabled\n" + traceback(IMPORT, top="probe"),
    "a package's guarded import": traceback(IMPORT).replace("train.py", "fused/__init__.py") + "setting up\n" * 4,
    "a destructor's": traceback(IMPORT, top="__del__").partition("\n")[2],
    "a network failure behind it, without frames": "ConnectionError: timed out\n" + CAUSE + IMPORT + "\n",
    "a sentence that tells of a substitute": IMPORT + "\nThe fused kernels are missing, using the plain ones.\n",
    "named in passing": f"fused kernels are off: {IMPORT}\n",
    "caught, then steps": traceback(OOM, top="try_batch") + steps(1, 9),
    "an import, then steps": traceback(IMPORT) + steps(1, 9),
    "more steps than a buffer holds": traceback(OOM) + steps(1, 3000),
    "steps, then another complaint": traceback(OOM) + steps(1, 9) + "error: the run diverged\n",
    "a moving bar": traceback(OOM, top="f") + "".join(f"\r{n}%|#| {n}/90 [00:19<50:33]" for n in range(9)),
    "another exception": traceback(OOM) + traceback("KeyError: 3"),
    "an exception with an odd name": traceback(OOM) + traceback("StopIteration"),
    "an exception while handling it": traceback(IMPORT) + HANDLING + traceback("KeyError: 3"),
    "a network failure behind it": traceback("ConnectionError: timed out") + HANDLING + traceback(IMPORT),
    "a reset in a lone process": traceback(IMPORT) + traceback("ConnectionResetError: Connection reset by peer"),
    "noise at exit": steps(1, 9) + "Exception ignored in atexit callback: <f>\n" + traceback(IMPORT, top="f"),
    "another thread's": "Exception in thread Thread-1:\n" + traceback(IMPORT, top="_bootstrap_inner"),
    "quoted source": traceback("KeyError: 3").replace("run(", 'log("CUDA out of memory", '),
    "a skipped line": "corrupt record in shard 7\n" + steps(1, 2),
    "printed before the ranks met": traceback(IMPORT) + traceback(RESET, 0) + summary(0),
    "the same under --tee": prefixed("[default1]:", traceback(IMPORT))
    + prefixed("[default0]:", traceback(RESET, 0))
    + summary(0),
    "an import and steps under --tee": prefixed("[default1]:", traceback(IMPORT) + steps(1, 9)) + summary(1),
    "an exit code that no exception gives": traceback(IMPORT) + summary(1, 3),
    "a lone line of a rank that hung": "corrupt record in shard 7\n" + traceback(RESET, 0) + summary(0),
    "a hang": traceback(IMPORT) + "[rank1]:[E626 06:24:44] Watchdog caught collective operation timeout\n",
    "the same rank's later reset": traceback(OOM, 0) + traceback(RESET, 0) + summary(0),
    "a root cause that was killed": traceback(OOM, 1) + summary(1, -9),
    "any root cause that was killed": traceback(OOM, 1) + summary(1) + summary(8, -9),
    "a signal to torchrun": traceback(OOM) + SIGTERM,
    "a pre-emption": traceback(OOM) + SLURM.format(" DUE TO PREEMPTION"),
    "the time limit": traceback(OOM) + SLURM.format(" DUE TO TIME LIMIT"),
    "scancel": traceback(OOM) + SLURM.format(""),
    "a task that was killed": traceback(OOM) + "srun: error: n1: task 0: Killed\n" + SRUN_FAILED,
    "the host's memory": traceback(OOM) + "slurmstepd: error: Detected 1 oom_kill event in StepId=9.0\n",
    "a shell's report": traceback(OOM) + "run.sh: line 3:  812 Killed                  python train.py\n",
    "Ctrl-C": traceback(OOM) + traceback("KeyboardInterrupt"),
    "a later run that goes on": traceback(OOM) + SRUN_FAILED + steps(1, 9),
}


@pytest.mark.parametrize("exit_code", [None, 1])
@pytest.mark.parametrize("name", DOOMED)
def test_the_error_that_a_job_died_of_stops_it(name, exit_code):
    result = verdict(DOOMED[name], exit_code=exit_code)
    assert (result.retry, result.outcome) == (False, "failed")
    assert result.cause == result.cancellation


@pytest.mark.parametrize("exit_code", [None, 1])
@pytest.mark.parametrize("name", SURVIVED)
def test_an_error_that_it_did_not_die_of_does_not(name, exit_code):
    result = verdict(SURVIVED[name], exit_code=exit_code)
    assert result.retry
    assert result.findings
    assert "does not count" in result.guards[0]


@pytest.mark.parametrize(("exit_code", "retry"), [(None, True), (0, True), (1, False), (3, True), (137, True)])
def test_steps_after_a_traceback_are_a_flush_only_if_python_failed(exit_code, retry):
    assert verdict(traceback(OOM) + steps(1, 9), exit_code=exit_code).retry is retry


@pytest.mark.parametrize(("exit_code", "retry"), [(0, True), (7, False), (-9, True), (143, True), (255, False)])
def test_success_or_a_signal_means_no_stop(exit_code, retry):
    assert verdict(traceback(OOM), exit_code=exit_code).retry is retry


@pytest.mark.parametrize(
    "output", ["Loading the model", "12:00:01 model ready", "Net(\n  (fc): Linear()\n)", "one\ntwo\nthree"]
)
@pytest.mark.parametrize("message", [IMPORT, IMPORT + "\n  in the list of plugins"])
def test_new_output_is_no_part_of_a_message(message, output):
    assert verdict(traceback(message) + output + "\n").retry


def test_a_device_assertion_is_the_cause_of_the_error_that_follows_it():
    policies = (Policy(pattern="t < n_classes", action="cancel_retries", when="fatal"),)
    assertion = "Loss.cu:250: block: [0,0,0], thread: [3,0,0] Assertion `t < n_classes` failed.\n"
    assert not verdict(assertion + traceback("RuntimeError: cuDNN error"), policies=policies).retry


def test_the_status_of_the_tasks_that_srun_killed_is_no_signal():
    assert not verdict(DOOMED["srun ends the other tasks"], exit_code=137).retry


def test_a_node_fault_wins():
    result = verdict(on_nodes(n1=ECC, n2=traceback(OOM)), exit_code=1)
    assert (result.retry, result.exclude_nodes, result.cause.policy) == (True, ("n1",), "ECC")
    assert result.guards == ("OOM does not count: a node fault (ECC) explains it",)


def test_the_evidence_is_the_last_error_and_the_finding_the_first():
    result = verdict(f"{OOM}\n{steps(1, 9)}{traceback(OOM)}")
    assert (result.findings[0].line, result.findings[0].count, result.cancellation.line) == (1, 2, 14)


@pytest.mark.parametrize(
    ("other", "retry"),
    [
        (traceback(RESET), False),
        (steps(1, 9), False),
        (traceback("KeyError: 3"), True),
        (summary(0, -9), True),
        (traceback(IMPORT) + steps(1, 9) + traceback(RESET), True),
    ],
)
def test_the_logs_of_one_attempt_are_judged_together(other, retry):
    assert verdict(on_nodes(n1=traceback(IMPORT), n2=other), exit_code=1).retry is retry


def test_a_running_attempt_is_judged_provisionally():
    result = verdict(traceback(OOM), outcome="running")
    assert (result.outcome, result.final, result.retry) == ("running", False, False)
    assert verdict(traceback(OOM) + steps(1, 2), outcome="running").retry


def test_a_fatal_error_speaks_only_of_its_own_attempt():
    assert verdict(traceback(OOM), steps(1, 9), exit_code=1).retry


def test_a_fatal_exclusion_takes_the_node_of_the_last_error():
    policies = (Policy(pattern="bad disk", action="exclude_node", when="fatal"),)
    log = "gpu-1: OSError: bad disk\n" + steps(1, 9) + "gpu-2: OSError: bad disk\n"
    assert verdict(log, policies=policies).exclude_nodes == ("gpu-2",)
