import base64
import hashlib
import zlib

import pytest
from msgspec.structs import replace

from logwatch.model.needs import GANG_CARDINALITY, GANG_ID
from logwatch.schedulers.kubernetes.names import RECORD_ANNOTATION
from logwatch.schedulers.kubernetes.objects import Metadata
from logwatch.schedulers.kubernetes.record import MAX_RECORD_BYTES, encode_record, read_record
from logwatch.schedulers.kubernetes.runs import run_of
from tests.decisions.logs import ECC, OOM, RESET
from tests.schedulers.kubernetes.pods import JOB, pod, record_of


def stored(text, workload=JOB):
    return read_record(workload, Metadata(annotations={RECORD_ANNOTATION: text}))


def test_a_record_outlives_its_pods():
    record = record_of(pod("a", ended=9, error=ECC))
    assert stored(encode_record(record)) == record
    verdict = record.with_runs([run_of(pod("b", "n2", made=20))]).history().verdict()
    assert (verdict.attempt, verdict.exclude_nodes) == (1, ("n1",))


def test_a_huge_job_fits_and_keeps_its_exclusion():
    def noise(number):
        return hashlib.shake_128(b"%d" % number).hexdigest(300)

    victims = [pod(f"p{n}", f"node-{n}", ended=9, error=f"{RESET} {noise(n)}") for n in range(800)]
    text = encode_record(record_of(*victims, pod("z", ended=9, error=ECC)))
    assert len(text) <= MAX_RECORD_BYTES
    assert len(stored(text).runs) < 800
    assert stored(text).history().verdict().exclude_nodes == ("n1",)


def test_pods_that_simply_succeed_do_not_pile_up():
    assert len(record_of(*(pod(f"p{n}", made=n, ended=n + 1, exit_code=0) for n in range(100))).runs) == 1


@pytest.mark.parametrize(
    "text", ["", "é", "AAAA", base64.b64encode(zlib.compress(b" " * 20_000_000)).decode()], ids=len
)
def test_a_damaged_record_is_empty(text):
    assert stored(text).runs == ()


def test_a_name_that_comes_back_is_another_trial():
    assert stored(encode_record(record_of(pod("a", ended=9, error=ECC))), replace(JOB, uid="uid-2")).runs == ()


def test_a_gang_is_one_namespaces_and_a_stopped_one_does_not_stop_its_successor():
    gang = {"annotations": {GANG_ID: "g", GANG_CARDINALITY: "2"}}
    doomed = replace(record_of(pod("a", ended=9, error=OOM, metadata=gang)), closed=True)

    def retry(made, **workload):
        member = record_of(pod("b", made=made, metadata=gang), workload=replace(JOB, name="b", uid="b", **workload))
        return member.history([doomed]).verdict().retry

    assert (retry(0), retry(0, namespace="other"), retry(60)) == (False, True, True)
