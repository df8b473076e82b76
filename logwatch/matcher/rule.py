"""Confirms the lines that the pass points at for one policy, and groups them by where they come from."""

from logwatch.lines.prefixes import named_host, origin_length, split_prefix
from logwatch.lines.shapes import ONE_DIGIT
from logwatch.matcher.budget import Budget
from logwatch.matcher.evidence import evidence
from logwatch.matcher.match import Match
from logwatch.patterns import compile_pattern
from logwatch.policy.policy import Policy
from logwatch.text import OWN_STARTS

CONFIG_ECHO = b'"log_policies":'
_STORM_HITS = 32
_STORM_LESSONS = 256


class Rule:
    def __init__(self, policy: Policy, order: int) -> None:
        self.policy = policy
        self.order = order
        self.pattern = compile_pattern(policy.pattern)
        self.unless = compile_pattern(policy.unless) if policy.unless else None
        self.backtracks = self.pattern.backtracks or (self.unless is not None and self.unless.backtracks)


class Confirmation:
    """One rule at work on one block. What it does for each line is what a storm costs, so it makes few calls."""

    def __init__(self, rule: Rule, nodes: frozenset[str], budget: Budget) -> None:
        self.matches: dict[tuple[str | None, int | None, int | None], Match] = {}
        """Each has the offsets of its first and last line in place of their numbers."""
        self.timeouts = 0
        self._policy = rule.policy
        self._pattern = rule.pattern
        self._nodes = nodes
        self._find = budget.finder(rule.pattern)
        self._excused = rule.unless and budget.finder(rule.unless)
        self._proof: bytes | None = None
        self._shapes: dict[bytes, tuple[int, dict[bytes, tuple[int, Match]]]] = {}
        """By shape: its `origin_length`. By those bytes: where its text starts, and what
        it counts towards if it matches."""
        self._judged: dict[bytes, Match | None] = {}
        self._lessons = 0 if rule.backtracks else _STORM_LESSONS

    def run(self, block: bytes, ends: list[int]) -> None:
        """Only `\\n` ends a line of `block`. `ends` are the offsets that the sieve gave."""
        judge = self._judge_once
        if len(ends) >= _STORM_HITS and not self._pattern.node_groups:
            judge = self._judge_in_storm
            self._proof = next((proof for proof in self._pattern.proofs if block.endswith(proof, 0, ends[0])), None)
        stop, find, rfind = 0, block.find, block.rfind
        for end in ends:
            if end <= stop:
                continue
            start = rfind(b"\n", 0, end - 1) + 1
            stop = find(b"\n", end - 1) + 1
            try:
                match = judge(block[start : stop - 1], start)
            except TimeoutError:
                self.timeouts += 1
                continue
            if match is not None:
                match.count += 1
                match.last_line = start

    def _judge_once(self, line: bytes, start: int) -> Match | None:
        if line not in self._judged:
            self._judged[line] = self._judge(line, start)
        return self._judged[line]

    def _judge_in_storm(self, line: bytes, start: int) -> Match | None:
        """The same as `_judge`. A storm's lines mostly differ in numbers alone, which spares parsing each."""
        shape = line.translate(ONE_DIGIT)
        if (alike := self._shapes.get(shape)) and (known := alike[1].get(line[: alike[0]])):
            cut, proof = known[0], self._proof
            proven = proof and line.find(proof, cut) >= 0
            if proven and not self._excused:
                return known[1]
            text, excused = line[cut:], self._excused
            if line not in self._judged and (proven or self._find(text)) and not (excused and excused(text)):
                self._judged[line] = known[1]
            return self._judge_once(line, start)
        match = self._judge_once(line, start)
        if match is not None and self._lessons:
            self._lessons -= 1
            self._learn(line, shape, match)
        return match

    def _learn(self, line: bytes, shape: bytes, match: Match) -> None:
        prefix, text = split_prefix(line, self._nodes)
        read_both_ways = prefix.node is not None and prefix.node not in self._nodes
        if read_both_ways and (self._excused or match.node != prefix.node):
            return
        needed = origin_length(line, text)
        length, known = self._shapes.setdefault(shape, (needed, {}))
        if needed <= length:
            known[line[:length]] = len(line) - len(text), match

    def _judge(self, line: bytes, start: int) -> Match | None:
        """The match that the line counts towards."""
        prefix, text = split_prefix(line, self._nodes)
        node = prefix.node
        spans = None
        matched = (self._proof and text.find(self._proof) >= 0) or (spans := self._find(text))
        if node is not None and node not in self._nodes:
            # A word that only looks like a host may be the program's own, so the line is read both ways.
            other = line[line.find(node.encode()) :]
            if not matched and (matched := (spans := self._find(other))):
                text, other, node = other, text, None
            if matched and self._excused and self._excused(other):
                return None
        if not matched or (self._excused and self._excused(text)):
            return None
        if text.find(CONFIG_ECHO) >= 0 or text.startswith(OWN_STARTS):
            return None
        named = self._pattern.node(text, spans) if spans and self._pattern.node_groups else None
        key = named or node or named_host(text), prefix.rank, prefix.task
        match = self.matches.get(key)
        if match is None:
            match = self.matches[key] = Match(
                policy=self._policy,
                text=evidence(text, self._pattern, spans[0] if spans else (0, len(text))),
                line=start,
                last_line=start,
                count=0,
                node=key[0],
                rank=prefix.rank,
                task=prefix.task,
                node_from_group=named is not None,
            )
        return match
