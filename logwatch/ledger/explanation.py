"""A verdict with the whole story behind it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict

from logwatch.ledger.history import History
from logwatch.ledger.outbox import Outbox, State
from logwatch.ledger.store import Store
from logwatch.model.decision import Decision
from logwatch.model.trial import Attempt, Trial
from logwatch.model.verdict import Verdict


class Released(Struct, frozen=True):
    at: float
    by: str


class Delivered(Struct, frozen=True):
    target: str
    state: State
    tries: int
    error: str | None


class Explanation(Verdict, frozen=True, kw_only=True):
    owner: str
    attempts: Sequence[Attempt]
    releases: Sequence[Released]
    decisions: Sequence[Decision] = ()
    deliveries: Sequence[Delivered] = ()

    @classmethod
    def of(
        cls, history: History, decisions: Sequence[Decision] = (), deliveries: Sequence[Delivered] = ()
    ) -> "Explanation":
        return cls(
            **asdict(history.verdict()),
            owner=history.trial.owner,
            attempts=history.attempts,
            releases=[Released(release.at, release.by) for release in history.releases],
            decisions=decisions,
            deliveries=deliveries,
        )


def explain(trial: Trial, store: Store) -> Explanation:
    deliveries = [Delivered(d.target, d.state, d.tries, d.error) for d in Outbox(store.database).of(trial)]
    return Explanation.of(History.of(trial, store), store.decisions(trial), deliveries)
