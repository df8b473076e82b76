from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from logwatch.model.finding import Finding
from logwatch.schedulers.kubernetes.reports import MAX_REPORT_BYTES, PodReport, decode_report, encode_report
from tests.decisions.logs import ECC, OOM, traceback
from tests.schedulers.kubernetes.pods import pod, read, verdict_on


def test_a_small_report_arrives_whole():
    report = read({"a.log": traceback(OOM)})
    assert decode_report(encode_report(report)) == report


def test_many_ranks_that_fail_alike_still_stop_the_trial_and_keep_their_count():
    text = encode_report(read({f"rank{rank}.log": traceback(OOM + " é" * 400, rank) for rank in range(64)}))
    assert len(text.encode()) <= MAX_REPORT_BYTES
    assert sum(finding.count for finding in decode_report(text).findings) == 64
    assert not verdict_on(pod("p", ended=9, text=text)).retry


def test_a_node_fault_survives_a_flood_of_labels_and_a_kubelets_cut():
    report = read({f"rank{rank}.log": traceback(OOM) for rank in range(8)} | {"z.log": ECC + "\n"})
    labels = (Finding(policy=f"label {number}", file="a.log", line=1, text="x" * 900) for number in range(200))
    text = encode_report(replace(report, findings=(*labels, *report.findings)))
    for cut in (MAX_REPORT_BYTES, 1024, 400):
        verdict = verdict_on(pod("p", ended=9, text=text[:cut]))
        assert (verdict.retry, verdict.exclude_nodes) == (True, ("n1",))


@given(st.lists(st.tuples(st.text(min_size=1), st.text(), st.integers(1, 60)), max_size=12))
def test_any_text_fits_and_decodes(findings):
    report = PodReport(findings=tuple(Finding(policy=a, file="f", line=1, text=b * n) for a, b, n in findings))
    text = encode_report(report)
    assert len(text.encode()) <= MAX_REPORT_BYTES
    assert len(decode_report(text).findings) == text.count("\n") - 1


def test_other_termination_messages_are_no_report():
    for text in ("", "Traceback (most recent call last):", "[" * 4000, '{"logwatch":2,"complete":true}'):
        assert decode_report(text) is None
