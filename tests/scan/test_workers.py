import os

import pytest

from logwatch.errors import LogwatchError
from logwatch.pipeline.tally import Origin
from logwatch.policy.policy import Policy
from logwatch.scan import workers
from logwatch.scan.logs import Log
from logwatch.scan.reading import Task, read_log

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
POLICIES = (Policy(pattern="boom"),)


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "WORKER_BYTES", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    tasks = []
    for number in range(10):
        path = tmp_path / f"{number}.log"
        size = path.write_text("step\n" * number + "ValueError: boom\n")
        tasks.append(Task(Log(str(path), path.name, "t", size=size), Origin(path.name), POLICIES, frozenset(), True))
    return tasks


def test_workers_give_the_readings_of_one_process_in_the_same_order(tasks):
    os.remove(tasks[4].log.path)
    readings = list(workers.read_logs(tasks, int))
    assert readings == [read_log(task, int) for task in tasks]
    assert [reading.findings[0].line for reading in readings if not reading.unread] == [1, 2, 3, 4, 6, 7, 8, 9, 10]


def test_a_worker_that_dies_is_an_error_and_no_clean_result(tasks, monkeypatch):
    parent = os.getpid()
    monkeypatch.setattr(workers, "read_log", lambda *args: read_log(*args) if os.getpid() == parent else os._exit(9))
    with pytest.raises(LogwatchError, match="ended before"):
        workers.read_logs(tasks, int)
