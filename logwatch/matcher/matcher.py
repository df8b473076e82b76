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


class Found(Struct):
    matches: list[Match]
    """In the order of their first lines, then of their policies."""
    marked: bool = False
    """One of the markers is in the block."""
    timeouts: int = 0
    """How often a pattern that backtracks ran out of time on a line, which then did not match."""


class Matcher:
    """Safe to share among threads."""

    def __init__(self, policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> None:
        self.policies = policies
        self._rules: dict[Pattern, list[Rule]] = defaultdict(list)
        for order, policy in enumerate(policies):
            rule = Rule(policy, order)
            self._rules[rule.pattern].append(rule)
        self._sieve = sieve_for(tuple(self._rules), markers) if policies or markers else None

    def search(self, text: bytes, first_line: int, nodes: frozenset[str] = frozenset()) -> Found:
        """`text` is whole lines, unwrapped, with their prefixes. Only `\\n` advances the line number."""
        if self._sieve is None:
            return Found([])
        if not text.endswith((b"\n", b"\r")):
            text += b"\n"
        candidates, marked = self._sieve.scan(text)
        if not candidates:
            return Found([], marked)

        block = text.replace(b"\r", b"\n")
        rules = sorted((rule for pattern in candidates for rule in self._rules[pattern]), key=lambda rule: rule.order)
        backtracking = sum(rule.backtracks for rule in rules) or 1
        found = Found([], marked)
        for rule in rules:
            ends = candidates[rule.pattern]
            confirmation = Confirmation(rule, nodes, Budget(len(text), backtracking))
            confirmation.run(block, ends)
            found.matches += confirmation.matches.values()
            found.timeouts += confirmation.timeouts
            if misses := len(ends) - sum(match.count for match in confirmation.matches.values()):
                self._sieve.missed(rule.pattern, misses)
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


_matchers = Shared(Matcher)


def matcher_for(policies: tuple[Policy, ...], markers: tuple[bytes, ...] = ()) -> Matcher:
    return _matchers.get(policies, markers)
