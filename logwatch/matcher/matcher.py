"""Matches a block of lines against a set of policies."""

from functools import lru_cache

from msgspec import Struct

from logwatch.lines.prefixes import named_host, split_prefix
from logwatch.matcher.match import Match
from logwatch.model.finding import EVIDENCE_CHARS
from logwatch.patterns import compile_pattern
from logwatch.policy.policy import Policy
from logwatch.text import OWN_PREFIX


class Found(Struct):
    matches: list[Match]
    marked: bool = False
    timeouts: int = 0


class Matcher:
    def __init__(self, policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> None:
        self.policies = policies
        self._markers = markers

    def search(self, text: bytes, first_line: int, nodes: frozenset[str] = frozenset()) -> Found:
        matches: dict[object, Match] = {}
        number = first_line
        for raw in text.splitlines(keepends=True):
            prefix, line = split_prefix(raw.rstrip(b"\r\n"), nodes)
            for policy in self._matching(line):
                shown = line.decode(errors="replace")
                named = compile_pattern(policy.pattern).compiled.search(shown).groupdict().get("node")
                node = named or prefix.node or named_host(line)
                key = policy, node, prefix.rank, prefix.task
                if known := matches.get(key):
                    known.count += 1
                    known.last_line = number
                else:
                    matches[key] = Match(
                        policy=policy,
                        text=shown[:EVIDENCE_CHARS],
                        line=number,
                        last_line=number,
                        rank=prefix.rank,
                        task=prefix.task,
                        node=node,
                        node_from_group=bool(named),
                    )
            number += raw.endswith(b"\n")
        return Found(list(matches.values()), any(marker in text for marker in self._markers))

    def policies_for(self, line: bytes) -> list[Policy]:
        return self._matching(split_prefix(line)[1])

    def _matching(self, line: bytes) -> list[Policy]:
        if b'"log_policies":' in line or line.startswith(OWN_PREFIX.encode()):
            return []
        return [
            policy
            for policy in self.policies
            if compile_pattern(policy.pattern).search(line)
            and not (policy.unless and compile_pattern(policy.unless).search(line))
        ]


@lru_cache(maxsize=32)
def matcher_for(policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> Matcher:
    return Matcher(policies, markers)
