import threading
from concurrent.futures import ThreadPoolExecutor

from logwatch.matcher.shared import Shared


def test_a_thing_is_made_once_and_holds_up_no_other():
    begun, over, made = threading.Event(), threading.Event(), []

    def make(key):
        made.append(key)
        if key == "slow":
            begun.set()
            over.wait(30)
        return object()

    shared = Shared(make)
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(shared.get, "slow")
        begun.wait(30)
        second = threads.submit(shared.get, "slow")
        shared.get("quick")
        assert not first.done()
        over.set()
        assert first.result() is second.result()
    assert made == ["slow", "quick"]
