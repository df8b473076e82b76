"""Matches a block of lines against a set of policies: one pass to point at lines, then each pattern to confirm."""

from collections import defaultdict

import stringzilla
from msgspec import Struct

from logwatch.matcher.budget import Budget
from logwatch.matcher.match import Match
from logwatch.matcher.rule import Confirmation, Rule
from logwatch.matcher.shared import Shared
from logwatch.matcher.sieve import sieve_for
from logwatch.patterns import Pattern
from logwatch.policy.policy import Policy

JOIN_BYTES = 32 << 20
"""By then a second pass has cost about as much as it does to compile all the policies into one."""


class Found(Struct):
    matches: list[Match]
    """In the order of their first lines, then of their policies."""
    marked: bool = False
    """One of the markers is in the block."""
    timeouts: int = 0
    """How often a pattern that backtracks ran out of time on a line, which then did not match."""


class _Pass:
    """Some policies, each with its place among all, and the sieve that points at their lines."""

    def __init__(self, policies: tuple[tuple[int, Policy], ...], markers: tuple[bytes, ...]) -> None:
        self.rules: dict[Pattern, list[Rule]] = defaultdict(list)
        for order, policy in policies:
            rule = Rule(policy, order)
            self.rules[rule.pattern].append(rule)
        self.sieve = sieve_for(tuple(self.rules), markers)


class Matcher:
    """Safe to share among threads."""

    def __init__(self, policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> None:
        self.policies = policies
        # A user's few policies get a pass of their own, so that the operator's are compiled once for all trials.
        operators = tuple((order, policy) for order, policy in enumerate(policies) if policy.operator)
        users = tuple((order, policy) for order, policy in enumerate(policies) if not policy.operator)
        self._passes = [_passes.get(*key) for key in ((operators, markers), (users, ())) if any(key)]
        self._markers = markers
        self._read_twice = 0

    def search(self, text: bytes, first_line: int, nodes: frozenset[str] = frozenset()) -> Found:
        """`text` is whole lines, unwrapped, with their prefixes. Only `\\n` advances the line number."""
        if not text.endswith((b"\n", b"\r")):
            text += b"\n"
        if len(self._passes) > 1:
            self._read_twice += len(text)
            if self._read_twice > JOIN_BYTES:
                self._passes = [_passes.get(tuple(enumerate(self.policies)), self._markers)]
        pointed, marked = [], False
        for one in self._passes:
            candidates, has_marker = one.sieve.scan(text)
            marked |= has_marker
            for pattern, ends in candidates.items():
                for rule in one.rules[pattern]:
                    pointed.append((rule, ends, one.sieve))
        if not pointed:
            return Found([], marked)

        block = text.replace(b"\r", b"\n")
        backtracking = sum(rule.backtracks for rule, _, _ in pointed) or 1
        found = Found([], marked)
        for rule, ends, sieve in sorted(pointed, key=lambda entry: entry[0].order):
            confirmation = Confirmation(rule, nodes, Budget(len(text), backtracking))
            confirmation.run(block, ends)
            found.matches += confirmation.matches.values()
            found.timeouts += confirmation.timeouts
            if misses := len(ends) - sum(match.count for match in confirmation.matches.values()):
                sieve.missed(rule.pattern, misses)
        found.matches.sort(key=lambda match: match.line)
        _number_lines(found.matches, text, first_line)
        return found

    def policies_for(self, line: bytes) -> list[Policy]:
        """The policies that one line matches, prefixes and all."""
        return [match.policy for match in self.search(line, 1).matches]


def _number_lines(matches: list[Match], text: bytes, number: int) -> None:
    """Puts line numbers in place of offsets, counting through the block once."""
    numbers = {}
    counted = 0
    for offset in sorted({offset for match in matches for offset in (match.line, match.last_line)}):
        number += stringzilla.count(text, b"\n", counted, offset)
        numbers[offset] = number
        counted = offset
    for match in matches:
        match.line, match.last_line = numbers[match.line], numbers[match.last_line]


_passes = Shared(_Pass)
_matchers = Shared(Matcher)


def matcher_for(policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> Matcher:
    return _matchers.get(policies, markers)
