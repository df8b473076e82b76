"""Confirms the lines that the pass points at for one policy, and groups them by where they come from."""

from logwatch.lines.prefixes import named_host, split_prefix
from logwatch.matcher.budget import Budget
from logwatch.matcher.evidence import evidence
from logwatch.matcher.match import Match
from logwatch.patterns import compile_pattern
from logwatch.policy.policy import Policy
from logwatch.text import OWN_PREFIX

_CONFIG_ECHO = b'"log_policies":'
_OWN_PREFIX = OWN_PREFIX.encode()


class Rule:
    def __init__(self, policy: Policy, order: int) -> None:
        self.policy = policy
        self.order = order
        self.pattern = compile_pattern(policy.pattern)
        self._unless = compile_pattern(policy.unless) if policy.unless else None
        self.backtracks = self.pattern.backtracks or (self._unless is not None and self._unless.backtracks)

    def confirm(self, block: bytes, ends: list[int], nodes: frozenset[str], budget: Budget) -> tuple[list[Match], int]:
        """The matches, and how many lines ran out of time. Only `\\n` ends a line of `block`.

        Each match has the offsets of its first and last line in place of their numbers. This loop is what a storm
        costs, so it makes as few calls as it can.
        """
        pattern = self.pattern
        find = budget.finder(pattern)
        excused = self._unless and budget.finder(self._unless)
        matches: dict[tuple[str | None, int | None, int | None], Match] = {}
        timeouts = 0
        stop = -1
        for end in ends:
            if end - 1 <= stop:
                continue
            start = block.rfind(b"\n", 0, end - 1) + 1
            stop = block.find(b"\n", end - 1)
            raw = block[start:stop]
            prefix, text = split_prefix(raw, nodes)
            node = prefix.node
            guessed = node is not None and node not in nodes
            try:
                spans = find(text)
                if not spans and not guessed:
                    continue
                # A word that only looks like a host may be the program's own, as in `mlx5_0: link down`.
                whole = raw[raw.rfind(node.encode(), 0, len(raw) - len(text)) :] if node and guessed else None
                if not spans and whole and (spans := find(whole)):
                    text, whole, node = whole, text, None
                if not spans or (excused and (excused(text) or (whole and excused(whole)))):
                    continue
            except TimeoutError:
                timeouts += 1
                continue
            if _CONFIG_ECHO in text or text.startswith(_OWN_PREFIX):
                continue
            named = pattern.node(text, spans) if pattern.node_groups else None
            key = named or node or named_host(text), prefix.rank, prefix.task
            if match := matches.get(key):
                match.count += 1
                match.last_line = start
            else:
                matches[key] = Match(
                    policy=self.policy,
                    text=evidence(text, pattern, spans[0]),
                    line=start,
                    last_line=start,
                    node=key[0],
                    rank=prefix.rank,
                    task=prefix.task,
                    node_from_group=named is not None,
                )
        return list(matches.values()), timeouts
