"""A compiled pattern: the authority on whether one line matches, and the source of what the pass looks for."""

from functools import cached_property, lru_cache

from logwatch.patterns.engines import Backtracking, Linear, Spans, valid_utf8
from logwatch.patterns.needles import FOLDED_FROM_OUTSIDE, Needles, most_telling, needles_of, proofs_of
from logwatch.patterns.syntax import PatternError, parse, skeleton
from logwatch.patterns.widen import EVERY_LINE, lines_holding, widen

MAX_PATTERN_CHARS = 16_384

# A longer expression can take Hyperscan seconds to compile.
_MAX_WIDENED_CHARS = 8_000


class Pattern:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_PATTERN_CHARS:
            raise PatternError(f"it is longer than {MAX_PATTERN_CHARS:,} characters")
        if text.encode(errors="replace").decode() != text:
            raise PatternError("it is not valid Unicode")
        self.text = text
        plain = skeleton(text)
        linear = Linear(plain, capture="<node>" in text)
        tree = parse(text)
        self.node_groups = [number for number, name in enumerate(tree.groups, 1) if name == "node"]
        self.backtracks = plain != text
        self.find = (Backtracking(tree, bool(self.node_groups)) if self.backtracks else linear).find
        """Where it matches in a line, given a time limit that only a pattern that `backtracks` can run into."""
        if self.search(b""):
            raise PatternError("it matches the empty line")

        self._exceptions = FOLDED_FROM_OUTSIDE if tree.folds else frozenset()
        needles = needles_of(tuple(map(most_telling, tree.branches)))
        self.needles: Needles = needles | self._exceptions if all(needle.text for needle in needles) else frozenset()
        """Every matching line holds one of them, if there are any."""

    def search(self, line: bytes) -> bool:
        """Whether one line, without its line end, matches. False if time ran out."""
        try:
            return self.find(line) is not None
        except TimeoutError:
            return False

    def node(self, line: bytes, spans: Spans) -> str | None:
        """What the group named `node` captured."""
        for group in self.node_groups:
            start, end = spans[group]
            if start < end:
                return valid_utf8(line)[start:end].decode(errors="replace")
        return None

    @cached_property
    def proofs(self) -> list[bytes]:
        """A line that holds one of these matches, which is quicker to see than to `find`."""
        return proofs_of(parse(self.text).branches)

    @cached_property
    def widened(self) -> str:
        """A Hyperscan expression that matches at the end of every line that this pattern matches."""
        expression = widen(tuple(map(most_telling, parse(self.text).branches)))
        if expression and self._exceptions:
            expression += "|" + lines_holding(self._exceptions)
        for choice in expression, self.needles and lines_holding(self.needles):
            if choice and len(choice) <= _MAX_WIDENED_CHARS:
                return choice
        return EVERY_LINE


@lru_cache(maxsize=4096)
def compile_pattern(text: str) -> Pattern:
    """Raises PatternError, whose message is the reason."""
    return Pattern(text)
