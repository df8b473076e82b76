"""What a store does, whatever its database. A module that imports these tests supplies the `store` fixture."""

import pytest

from logwatch.errors import LogwatchError
from logwatch.ledger.database import migrate
from logwatch.ledger.outbox import Outbox
from logwatch.model.decision import Decision
from logwatch.model.finding import Finding
from logwatch.model.report import Release, Report
from logwatch.model.trial import Attempt, Trial

TRIAL = Trial("exp/t7", "1000")


def report(sequence, count=1, trial=TRIAL, reader="a"):
    finding = Finding(policy="P", file="f", line=1, text="it's 100% ? \\ \0 é", count=count)
    return Report(trial=trial, attempt=0, reader=reader, sequence=sequence, findings=(finding,))


class TestStore:
    def test_the_newest_report_of_each_reader_wins(self, store):
        for one in (report(1), report(3, count=5), report(2, count=2), report(3, count=5), report(1, reader="b")):
            store.put_report(one)
        assert store.reports(TRIAL) == [report(3, count=5), report(1, reader="b")]

    def test_owners_keep_trials_of_one_id_apart(self, store):
        other = Trial("exp/t7", "1001")
        store.touch([TRIAL, other, Trial("exp/t8", "1000")], 1)
        store.put_report(report(1, trial=other))
        assert set(store.named("t7")) == {TRIAL, other}
        assert store.named("%") == []
        assert store.trials_with_findings() == [other]
        assert store.trials_with_findings(owner="1000") == []

    def test_any_id_is_found_by_its_suffix(self, store):
        ids = ["a/T-1", "a/t1", "a/t_1", "b/t 1", "a/é1", "a/\0x", "".join(f"/{n**9:x}" for n in range(400))]
        store.touch([Trial(id) for id in ids], 1)
        for id in ids:
            assert store.named(id[1:]) == [Trial(id)]
        assert len(store.named("1")) == 5

    def test_decisions_of_one_moment_are_paged_without_loss(self, store):
        for id, at in (("a", 1.1), ("b", 2.2), ("c", 2.2), ("d", 2.2)):
            decision = Decision(trial=id, owner="", attempt=0, action="cancel_retries", final=True, reason="r", at=at)
            store.put_decision(Trial(id), id, decision)
        pages = store.latest_decisions((9e9, ""), 2), store.latest_decisions((2.2, "c"), 2)
        assert [[id for id, _ in page] for page in pages] == [["d", "c"], ["b", "a"]]

    def test_attempts_and_releases_come_back_in_order(self, store):
        attempts = [Attempt(TRIAL, 0, "failed", scheduler="slurm"), Attempt(TRIAL, 1, scheduler="slurm")]
        releases = [Release(at=at, by="root", reports=(report(1),)) for at in (2, 1)]
        store.put_attempts([attempts[1], Attempt(TRIAL, 0, scheduler="slurm")])
        store.put_attempts(attempts[:1])
        for release in releases:
            store.put_release(TRIAL, release)
        assert (store.attempts(TRIAL), store.releases(TRIAL)) == (attempts, releases)
        assert store.running_attempts() == attempts[1:]

    def test_a_decision_is_new_once(self, store):
        decision = Decision(trial="t", owner="", attempt=0, action="cancel_retries", final=True, reason="r", at=1)
        assert [store.put_decision(TRIAL, "id", decision) for _ in range(2)] == [True, False]

    def test_a_failed_transaction_leaves_nothing(self, store):
        with pytest.raises(ZeroDivisionError), store.database.transaction():
            store.put_report(report(1))
            raise ZeroDivisionError
        assert store.reports(TRIAL) == []

    def test_only_idle_trials_with_nothing_to_deliver_age_out(self, store):
        old, new, running, owed = (Trial(f"t/{name}/x") for name in ("old", "new", "running", "owed"))
        store.touch([old, running, owed], 10)
        store.touch([new], 30)
        store.put_report(report(1, trial=old))
        store.put_attempts([Attempt(running, scheduler="slurm")])
        Outbox(store.database).add("id", "hook", owed, "{}", 10)
        assert store.age_out(20) == 1
        assert set(store.named("/x")) == {new, running, owed}
        assert store.reports(old) == []

    def test_migrations_keep_data_and_a_newer_format_is_refused(self, store):
        database, first = store.database, ["CREATE TABLE notes (a TEXT)"]
        migrate(database, "notes", [first])
        database.execute("INSERT INTO notes VALUES (?)", "kept")
        migrate(database, "notes", [first, ["ALTER TABLE notes ADD COLUMN b TEXT"]])
        assert database.execute("SELECT a, b FROM notes") == [("kept", None)]
        with pytest.raises(LogwatchError, match="upgrade logwatch"):
            migrate(database, "notes", [first])
