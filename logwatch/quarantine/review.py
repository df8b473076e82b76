"""One look at all nodes, in one transaction under the quarantine lock, so that racing daemons cannot pass a guard."""

from collections.abc import Mapping

from msgspec.structs import replace

from logwatch.config.schema import QuarantineConfig
from logwatch.decisions.nodes import NodeNames
from logwatch.ledger.nodes import Nodes, Suspect
from logwatch.ledger.store import Store
from logwatch.model.health import QUARANTINED, Fault, NodeEvent, Standing
from logwatch.model.quarantine import NodeState
from logwatch.quarantine.releases import changing, lift
from logwatch.quarantine.rules import Room, guard_for, is_enough, lifetime, reason_for

_MOST_FAULTS = 1000


class Survey:
    """What the schedulers said of their nodes, after the ledger's time `began`."""

    def __init__(self, began: float, states: Mapping[str, NodeState]) -> None:
        self.began, self.states, self._names = began, states, NodeNames(states)

    def of(self, node: str) -> NodeState | None:
        return self.states.get(self._names.spelling(node) or "")


def review(store: Store, config: QuarantineConfig | None, ttls: Mapping[str, float], survey: Survey) -> list[NodeEvent]:
    """Without a `config`, quarantine is off, and what is left of it can still end. Returns the new events."""
    with changing(store) as (nodes, now):
        before = nodes.last_event()
        for standing in nodes.standings().values():
            _follow(nodes, standing, survey, now, acting=config is not None and not config.dry_run)
        _adopt(nodes, survey, now)
        suspects = nodes.suspects(now - config.window, config.trust_paths) if config else []
        guilty = {suspect.node: suspect for suspect in suspects if config and is_enough(suspect, config)}
        standings = nodes.standings()
        for node, standing in standings.items():
            if standing.stage == "held" and node not in guilty:
                nodes.put_standing(Standing(node=node, cleared=standing.cleared))
        if config:
            docket = _Docket(nodes, config, ttls, survey, now)
            for node, suspect in guilty.items():
                docket.hear(suspect, standings.get(node) or nodes.standing(node))
        return nodes.events(limit=nodes.last_event() - before)[::-1]


def _follow(nodes: Nodes, standing: Standing, survey: Survey, now: float, acting: bool) -> None:
    """Keeps up with the clock, and with what people have done in the scheduler."""
    node, stage, state = standing.node, standing.stage, survey.of(standing.node)
    if stage in QUARANTINED and standing.until is not None and standing.until <= now:
        lift(nodes, node, "in_service" if stage == "recorded" else "lifting", "its time is up", now)
    elif stage == "recorded" and state and acting:
        # It has yet to pass the guards that need the scheduler.
        nodes.put_standing(replace(standing, stage="held", until=None))
    elif stage in ("out", "theirs") and standing.changed < survey.began:
        if state and not state.out:
            lift(nodes, node, "in_service", "it was resumed in the scheduler", now)
        elif state and stage == "out" and not state.ours:
            nodes.put_standing(replace(standing, stage="theirs", changed=now, until=None))


def _adopt(nodes: Nodes, survey: Survey, now: float) -> None:
    """A drain of ours that the ledger has no record of counts against the cap, and can be released."""
    known = {state.name for node in nodes.standings() if (state := survey.of(node))}
    for state in survey.states.values():
        if state.ours and state.name not in known and (old := nodes.standing(state.name)).changed < survey.began:
            nodes.put_standing(replace(old, stage="out", reason="found drained by logwatch", since=now, changed=now))


class _Docket:
    def __init__(
        self, nodes: Nodes, config: QuarantineConfig, ttls: Mapping[str, float], survey: Survey, now: float
    ) -> None:
        self._nodes, self._config, self._ttls, self._survey, self._now = nodes, config, ttls, survey, now
        taken = [node for node, one in nodes.standings().items() if one.stage in (*QUARANTINED, "lifting")]
        self._taken = len(taken)
        self._size = len(survey.states) or nodes.count()
        self._serving = {state.name for state in survey.states.values() if not state.out}
        self._serving -= {state.name for node in taken if (state := survey.of(node))}

    def hear(self, suspect: Suspect, standing: Standing) -> None:
        node, nodes, now, state = suspect.node, self._nodes, self._now, self._survey.of(suspect.node)
        if standing.until is not None and lifetime(self._evidence(suspect), self._ttls, 0) is None:
            nodes.put_standing(standing := replace(standing, until=None))
        if standing.stage not in ("in_service", "held"):
            return
        faults = self._evidence(suspect)
        new = Standing(node=node, reason=reason_for(suspect, faults), since=now, changed=now, cleared=standing.cleared)
        if state and state.out:
            # Whoever resumes it has dealt with this evidence too.
            nodes.put_standing(replace(new, stage="theirs"))
            return
        guard = self._guard(node, state)
        if guard is None:
            self._taken += 1
            self._serving.discard(state.name if state else "")
        if guard := guard or ("this is a dry run" if self._config.dry_run else None):
            if guard != standing.guard:
                nodes.put_standing(replace(new, stage="held", guard=guard))
                nodes.put_event(
                    NodeEvent(action="hold_quarantine", node=node, reason=f"{new.reason}, but {guard}", at=now)
                )
            return
        ttl = lifetime(faults, self._ttls, nodes.quarantines_of(node))
        nodes.put_standing(replace(new, stage="pending" if state else "recorded", until=ttl and now + ttl))
        nodes.put_event(NodeEvent(action="quarantine_node", node=node, reason=new.reason, at=now))

    def _guard(self, node: str, state: NodeState | None) -> str | None:
        config, nodes = self._config, self._nodes
        if self._survey.states and state is None:
            return "the scheduler has no such node"
        if guard := guard_for(node, Room(self._size, self._taken, len(self._serving) if state else None), config):
            return guard
        if nodes.breaker() is None:
            if nodes.quarantines_since(self._now - config.rate_window) < config.max_rate:
                return None
            reason = f"more than {config.max_rate} nodes were to go out within {config.rate_window:g} s"
            nodes.put_event(NodeEvent(action="trip_breaker", reason=reason, at=self._now))
        return "the breaker has tripped"

    def _evidence(self, suspect: Suspect) -> list[Fault]:
        config = self._config
        by_trials = is_enough(replace(suspect, kernel_faults=0), config)
        return [
            fault
            for fault in self._nodes.faults(suspect.node, _MOST_FAULTS)
            if fault.at > self._now - config.window
            and (fault.vouched or (config.trust_paths and fault.finding.node_source == "path"))
            and (fault.kernel or by_trials)
        ]
