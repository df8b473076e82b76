"""Path patterns: globs whose captures say which trial, attempt, node and rank a log belongs to."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from logwatch.errors import UsageError

_CAPTURES = ("experiment", "trial", "attempt", "node", "rank")
_NUMBERS = ("attempt", "rank")
_CAPTURE = re.compile(r"\{(\w+)\}")
_TOKEN = re.compile(r"\[(?P<quoted>[*?\[{])\]|(?P<wild>\*+|\?|\[!?+\]?+[^\]]*\])|\{(?P<name>\w+)\}|.", re.DOTALL)
_SKIPPED_NAMES = {".git"}


class Captures(Struct, frozen=True, omit_defaults=True):
    experiment: str | None = None
    trial: str | None = None
    attempt: int | None = None
    node: str | None = None
    rank: int | None = None
    spellings: tuple[tuple[str, str], ...] = ()
    """How the path wrote a number, where that is not the plain one: `007`, `attempt_2`."""

    def trial_id(self, path: str) -> str:
        if self.trial is None:
            return path
        return self.trial if self.experiment is None else f"{self.experiment}/{self.trial}"

    def fill(self, template: str) -> str:
        """`template` with these captures in place of their names. Names that were not captured stay."""
        values = {name: str(value) for name in _CAPTURES if (value := getattr(self, name)) is not None}
        values.update(self.spellings)
        return _CAPTURE.sub(lambda found: values.get(found[1], found[0]), template)


_NO_CAPTURES = Captures()


class _Segment(Struct, frozen=True):
    """What stands between two slashes."""

    regex: re.Pattern[str]
    literal: str | None = None
    deep: bool = False
    """`**`: any number of folders."""


_DEEP = _Segment(re.compile(r"[^.].*", re.DOTALL), deep=True)
_BELOW = _Segment(re.compile(r".+", re.DOTALL), deep=True)

# Where a walk stands: the index of each segment that could come next, with the captures made on the way there.
_States = dict[int, dict[str, str]]


class PathPattern:
    def __init__(self, text: str) -> None:
        if not text or "\0" in text:
            raise UsageError(f"{text!r} is not a path")
        text = os.path.expanduser(text)
        if os.path.lexists(text):
            self.text = os.path.abspath(text)
            source = quote(self.text)
        else:
            source = os.path.normpath(text if os.path.isabs(text) else os.path.join(quote(os.getcwd()), text))
            self.text = source
        names = [name for name in source.split("/") if name]
        literals = []
        while names and (literal := _literal(names[0])) is not None:
            literals.append(literal)
            del names[0]
        self._start = "/" + "/".join(literals)
        self._segments = [*(_segment(name, self.text) for name in names), _BELOW]

    @property
    def root(self) -> str:
        """The folder before the first wildcard."""
        plain_file = len(self._segments) == 1 and not os.path.isdir(self._start)
        return os.path.dirname(self._start) if plain_file else self._start

    def match(self, path: str) -> Captures | None:
        if not (path + "/").startswith(self._start.rstrip("/") + "/"):
            return None
        states = self._spread({0: {}})
        for name in filter(None, path[len(self._start) :].split("/")):
            states = self._step(states, name)
        return self._captures(states)

    def walk(
        self, enter: Callable[[str], None] | None = None, failed: Callable[[OSError], None] | None = None
    ) -> Iterator[tuple[str, Captures]]:
        """The regular files that match, in name order.

        `enter` hears of each folder that could hold a match, now or later, before it is listed, and `failed` of each
        that cannot be listed.
        """
        states = self._spread({0: {}})
        if not os.path.isdir(self._start):
            if enter:
                enter(_nearest_folder(self._start))
            if len(self._segments) == 1 and os.path.isfile(self._start):
                yield self._start, _NO_CAPTURES
            return
        stack: list[tuple[str, _States, tuple[str, ...]]] = [(self._start, states, ())]
        while stack:
            folder, states, links = stack.pop()
            if enter:
                enter(folder)
            below = []
            base = folder.rstrip("/") + "/"
            # Once the pattern is used up, every file below matches with the same captures.
            settled = self._captures(states) if len(states) == 1 else None
            for name, is_file, is_link in self._list(folder, states, failed):
                path = base + name
                if is_file and settled is not None and name not in _SKIPPED_NAMES:
                    yield path, settled
                    continue
                if not (inner := self._step(states, name)):
                    continue
                if is_file:
                    if (captures := self._captures(inner)) is not None:
                        yield path, captures
                elif not is_link:
                    below.append((path, inner, links))
                elif (target := os.path.realpath(path)) not in links and not _is_within(folder, target):
                    below.append((path, inner, (*links, target)))
            stack += reversed(below)

    def _list(
        self, folder: str, states: _States, failed: Callable[[OSError], None] | None
    ) -> list[tuple[str, bool, bool]]:
        """Files and folders: each one's name, whether it is a file, and whether it is a link."""
        if len(states) == 1 and (name := self._segments[next(iter(states))].literal):
            path = os.path.join(folder, name)  # A folder may let us through without letting us list it.
            is_file = os.path.isfile(path)
            return [(name, is_file, os.path.islink(path))] if is_file or os.path.isdir(path) else []
        found = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        if (is_file := os.path.isfile(entry)) or os.path.isdir(entry):
                            found.append((entry.name, is_file, True))
                    elif (is_file := entry.is_file()) or entry.is_dir():
                        found.append((entry.name, is_file, False))
        except OSError as error:
            if failed:
                failed(error)
        return sorted(found)

    def _step(self, states: _States, name: str) -> _States:
        """The states after one more name."""
        after: _States = {}
        for index, values in states.items():
            segment = self._segments[index]
            if segment is _BELOW and name in _SKIPPED_NAMES:
                continue
            if found := segment.regex.fullmatch(name):
                new = found.groupdict()
                if not new or all(values.get(key, value) == value for key, value in new.items()):
                    after.setdefault(index + (not segment.deep), values | new if new else values)
        return self._spread(after)

    def _spread(self, states: _States) -> _States:
        """Adds the states in which a `**` stands for no folder at all."""
        for index, values in list(states.items()):
            while self._segments[index] is _DEEP:
                index += 1
                states.setdefault(index, values)
        return states

    def _captures(self, states: _States) -> Captures | None:
        values = states.get(len(self._segments) - 1)
        if not values:
            return None if values is None else _NO_CAPTURES
        numbers = {name: int(re.sub("[^0-9]", "", values[name])) for name in _NUMBERS if name in values}
        return Captures(
            experiment=values.get("experiment"),
            trial=values.get("trial"),
            attempt=numbers.get("attempt"),
            node=values.get("node"),
            rank=numbers.get("rank"),
            spellings=tuple((name, values[name]) for name, number in numbers.items() if values[name] != str(number)),
        )


def quote(path: str) -> str:
    return re.sub(r"[*?\[{]", r"[\g<0>]", path)


def _literal(text: str) -> str | None:
    """The one name that a segment matches, if it has no wildcard or capture."""
    if not re.search(r"[*?\[{]", text):
        return text
    tokens = list(_TOKEN.finditer(text))
    if any(token["wild"] or token["name"] for token in tokens):
        return None
    return "".join(token["quoted"] or token[0] for token in tokens)


def _segment(text: str, pattern: str) -> _Segment:
    if text == "**":
        return _DEEP
    parts = [] if text.startswith(".") else [r"(?!\.)"]  # As in a shell, a hidden name must be asked for.
    seen = set()
    for token in _TOKEN.finditer(text):
        name, wild = token["name"], token["wild"]
        if name and name not in _CAPTURES:
            known = ", ".join(f"{{{capture}}}" for capture in _CAPTURES)
            raise UsageError(f"{pattern}: {{{name}}} is not a capture; there are {known}")
        if name in seen:
            parts.append(f"(?P={name})")
        elif name:
            seen.add(name)
            number = "[^0-9]*[0-9]{1,18}" if token[0] == text else "(?<![0-9])[0-9]{1,18}"
            parts.append(f"(?P<{name}>{number if name in _NUMBERS else '.+?'})")
        elif wild:
            parts.append(".*?" if wild[0] == "*" else fnmatch.translate(wild)[:-2])  # less its end-of-text anchor
        else:
            parts.append(re.escape(token["quoted"] or token[0]))
    return _Segment(re.compile("".join(parts), re.DOTALL), _literal(text))


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _is_within(folder: str, target: str) -> bool:
    return (os.path.realpath(folder) + "/").startswith(target.rstrip("/") + "/")
