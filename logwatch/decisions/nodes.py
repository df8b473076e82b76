"""Which node each finding belongs to."""

from collections.abc import Iterable

from msgspec.structs import replace

from logwatch.decisions.evidence import DEFAULT_SOURCES, Evidence
from logwatch.model.ending import Ending, Hosts
from logwatch.model.finding import Finding, NodeSource

_NO_HOSTS = Hosts()


class NodeNames:
    """A set of nodes in which a short name and its fully qualified form are the same node."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_short: dict[str, list[str]] = {}
        for name in self._names:
            self._by_short.setdefault(name.partition(".")[0].lower(), []).append(name)

    def spelling(self, name: str) -> str | None:
        if name in self._names:
            return name
        alike = self._by_short.get(name.partition(".")[0].lower(), ())
        same = [known for known in alike if "." not in known or "." not in name or known.lower() == name.lower()]
        return same[0] if len(same) == 1 else None


def attribute(evidence: Evidence, guards: list[str]) -> list[Finding]:
    """The attempt's findings in the order of their lines, each with the node that it belongs to, or none."""
    ordered = sorted(evidence.findings, key=lambda one: (one.file, one.line, one.policy, one.node or "", one.count))
    placed = list(map(_Placer(evidence, guards).place, ordered))
    short = NodeNames(finding.node for finding in placed if finding.node and "." not in finding.node)
    return [
        replace(finding, node=short.spelling(finding.node) or finding.node)
        if finding.node and "." in finding.node
        else finding
        for finding in placed
    ]


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One per policy and node."""
    merged: dict[object, Finding] = {}
    for finding in findings:
        key = finding.policy, finding.action, finding.when, finding.node
        if known := merged.get(key):
            known.count += finding.count
            if finding.file == known.file:
                known.last_line = max(known.last_line, finding.last_line)
            if finding.node_source is None:
                known.node_source = None
        else:
            merged[key] = replace(finding)
    return list(merged.values())


class _Placer:
    def __init__(self, evidence: Evidence, guards: list[str]) -> None:
        self._attempt, self._guards = evidence.attempt, guards
        self._nodes = NodeNames(self._attempt.nodes)
        self._scheduled = bool(self._attempt.scheduler and self._attempt.nodes)
        self._endings = {ending.file: ending for ending in evidence.endings}
        self._named: dict[str, set[str]] = {}
        for finding in evidence.findings:
            if finding.node_source == "line" and finding.node:
                self._named.setdefault(finding.file, set()).add(finding.node.partition(".")[0])

    def place(self, finding: Finding) -> Finding:
        source, node = finding.node_source, finding.node
        if source == "group" and node and self._attempt.nodes:
            if (known := self._nodes.spelling(node)) is None and finding.action == "exclude_node":
                self._guards.append(f"{finding.policy} names {node}, which is not one of the attempt's nodes")
            return replace(finding, node=known)
        if source == "line" and node:
            if (known := self._nodes.spelling(node)) or not self._scheduled:
                return replace(finding, node=known or node)
        elif source not in DEFAULT_SOURCES:
            return finding
        node, source = self._infer(finding)
        return replace(finding, node=node, node_source=source)

    def _infer(self, finding: Finding) -> tuple[str | None, NodeSource | None]:
        """For a line that does not tell its node, or tells a name that the scheduler does not know."""
        attempt, ending = self._attempt, self._endings.get(finding.file)
        if finding.task is not None and any(attempt.task_nodes[finding.task : finding.task + 1]):
            return attempt.task_nodes[finding.task], "scheduler"
        hosts = ending.hosts if ending else _NO_HOSTS
        mixed = max(len(attempt.nodes), hosts.count, len(self._named.get(finding.file, ()))) > 1
        if len(attempt.nodes) == 1 and (self._scheduled or not mixed):
            return attempt.nodes[0], "scheduler" if self._scheduled else "path"
        if finding.node_source == "flag" and not mixed and finding.task not in hosts.tasks:
            return finding.node, "flag"
        host = _tied_host(finding, ending) if ending else None
        if host is None and not mixed:
            # A summary that lists its ranks, and not this one, speaks for another node.
            elsewhere = hosts.tasks if finding.task is not None else finding.rank is not None and hosts.ranks
            if hosts.only is None or NodeNames([finding.node or ""]).spelling(hosts.only):
                return finding.node, finding.node_source
            host = None if elsewhere else hosts.only
        if host is None:
            return None, finding.node_source
        return self._nodes.spelling(host) or (None if self._scheduled else host), "line"


def _tied_host(finding: Finding, ending: Ending) -> str | None:
    if finding.task in ending.hosts.tasks:
        return ending.hosts.tasks[finding.task]
    # A finding with a task and no rank of its own carries the task as its rank.
    if finding.rank in ending.hosts.ranks and finding.task != finding.rank:
        return ending.hosts.ranks[finding.rank]
    error = ending.error
    if error and finding.policy in error.policies and finding.rank is None:
        return error.node
    return None
