"""Reviews the evidence, and has the schedulers do what the ledger says. In a fleet, one daemon at a time does."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from logwatch.config.schema import QuarantineConfig
from logwatch.engine.engine import Engine
from logwatch.errors import LogwatchError
from logwatch.ledger.database import LedgerError
from logwatch.ledger.nodes import Nodes
from logwatch.ledger.store import Store
from logwatch.model.health import QUARANTINED, Stage, Standing
from logwatch.model.quarantine import NodeControl
from logwatch.quarantine.releases import changing
from logwatch.quarantine.review import Survey, review
from logwatch.quarantine.rules import is_enough
from logwatch.tailer.cursor import Layering

log = logging.getLogger(__name__)

ROUND_SECONDS = 1
STANDBY_SECONDS = 10
SURVEY_SECONDS = 10
"""While a node is out and nothing changes, the schedulers are asked this often."""


class _Glance(Struct, frozen=True):
    standings: dict[str, Standing] = {}
    guilty: frozenset[str] = frozenset()
    offenders: int = 0
    tripped: bool = False


class Warden(Collector):
    def __init__(self, engine: Engine, controls: Sequence[NodeControl], alert: Callable[[], None]) -> None:
        """`alert` is called when there is something new for the webhooks."""
        self._engine, self._config, self._controls, self._alert = engine, engine.config.quarantine, controls, alert
        self._glance = self._reviewed = _Glance()
        self._reviewed_at = -math.inf
        self._owners: dict[str, NodeControl] = {}

    async def run(self) -> None:
        failure = None
        while True:
            leads = False
            try:
                leads = await self.make_round()
                failure = None
            except LedgerError:
                leads = True
            except LogwatchError as error:
                if str(error) != failure:
                    log.error("quarantine: %s; it is tried again", error)
                failure = str(error)
            busy = self._config or self._controls
            await asyncio.sleep(ROUND_SECONDS if leads and busy else STANDBY_SECONDS)

    async def make_round(self) -> bool:
        """Returns whether it is this daemon's turn."""
        consult = self._engine.consult
        began, glance = await consult(self._look)
        self._glance = glance or _Glance()
        if glance is None:
            return False
        overdue = any(one.until is not None and one.until <= began for one in glance.standings.values())
        stale = (glance.standings or glance.guilty) and time.monotonic() - self._reviewed_at > SURVEY_SECONDS
        changed = (glance.standings, glance.guilty) != (self._reviewed.standings, self._reviewed.guilty)
        if changed or overdue or stale or (glance.guilty and glance.tripped != self._reviewed.tripped):
            survey, ttls = await self._survey(began), self._ttls()
            for event in await consult(lambda store: review(store, self._config, ttls, survey)):
                log.warning("%s", event.summary)
            self._alert()
            self._glance = self._reviewed = (await consult(self._look))[1] or _Glance()
            self._reviewed_at = time.monotonic()
            await self._apply(survey)
        return True

    def collect(self) -> Iterator[Metric]:
        glance = self._glance
        stages = [standing.stage for standing in glance.standings.values()]
        for name, help, value in (
            ("quarantined_nodes", "Nodes in quarantine.", sum(stage in QUARANTINED for stage in stages)),
            ("quarantines_held", "Nodes that only a guard keeps out of quarantine.", stages.count("held")),
            ("quarantine_breaker_tripped", "1 until a person resets the breaker.", glance.tripped),
            ("repeat_offender_nodes", "Nodes with faults in several recent trials.", glance.offenders),
        ):
            yield GaugeMetricFamily(f"logwatch_{name}", help, value)

    def _look(self, store: Store) -> tuple[float, _Glance | None]:
        # The daemon that can do the most takes the lead from any other.
        if not store.leads("quarantine", self._engine.reader, 2 * bool(self._config) + bool(self._controls)):
            return 0, None
        nodes, now, config = Nodes(store), store.database.now(), self._config or QuarantineConfig()
        suspects = nodes.suspects(now - config.window, config.trust_paths) if self._config else ()
        return now, _Glance(
            nodes.standings(),
            frozenset(suspect.node for suspect in suspects if is_enough(suspect, config)),
            nodes.repeat_offenders(now - config.window, config.trials),
            nodes.breaker() is not None,
        )

    def _ttls(self) -> dict[str, float]:
        catalog, pools = self._engine.catalog, (*self._engine.config.pools, None)
        policies = (policy for pool in pools for policy in catalog.policies(Layering(pool=pool)))
        return {policy.label: policy.quarantine_for for policy in policies if policy.quarantine_for}

    async def _survey(self, began: float) -> Survey:
        found = [(state, control) for control in self._controls for state in await control.nodes()]
        self._owners = {state.name: control for state, control in found}
        return Survey(began, {state.name: state for state, _ in found})

    async def _apply(self, survey: Survey) -> None:
        """Releases go first, and one node's failure holds up no other."""
        failure = None
        for standing in sorted(self._glance.standings.values(), key=lambda one: one.stage != "lifting"):
            state = survey.of(standing.node)
            try:
                if standing.stage == "lifting" and self._controls:
                    if state:
                        await self._owners[state.name].put_back(state.name)
                    await self._engine.consult(partial(_advance, standing, "in_service"))
                elif standing.stage == "pending" and state and self._config and not self._config.dry_run:
                    await self._owners[state.name].take_out(state.name, standing.reason)
                    await self._engine.consult(partial(_advance, standing, "out"))
            except LogwatchError as error:
                failure = error
        if failure:
            raise failure


def _advance(standing: Standing, stage: Stage, store: Store) -> None:
    """Unless it has changed meanwhile: a release that came during the drain must still be carried out."""
    with changing(store) as (nodes, now):
        if nodes.standing(standing.node) == standing:
            nodes.put_standing(replace(standing, stage=stage, changed=now))
