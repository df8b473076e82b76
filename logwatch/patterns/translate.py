"""Writes a tree in the syntax of the `regex` module, so that each part keeps the meaning it has in RE2."""

from logwatch.patterns.chars import folded
from logwatch.patterns.syntax import PatternError
from logwatch.patterns.tree import Anchor, AnyByte, Backreference, Branch, Chars, Group, Node, Repeat, Text

_MAX_UNROLLED = 50_000
_ANCHORS = {"^": r"\A", "$": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?:(?!(?a:\b)))"}


def translate(branches: tuple[Branch, ...], groups: tuple[str, ...]) -> str:
    if _unrolled(Group(branches)) > _MAX_UNROLLED:
        raise PatternError("its repeats are too large for a pattern with look-around or back-references")
    return _branches(branches, groups)


def _unrolled(node: Node) -> int:
    """Its size once `regex` has copied out what each repeat requires, which doubles with every nested `+`."""
    match node:
        case Text(text):
            return len(text)
        case Chars(ranges, _, properties):
            return 1 + len(ranges) + len(properties)
        case Repeat(body, least):
            return (least + 1) * _unrolled(body)
        case Group(branches):
            return len(branches) + sum(_unrolled(part) for branch in branches for part in branch)
        case _:
            return 1


def _branches(branches: tuple[Branch, ...], groups: tuple[str, ...]) -> str:
    return "|".join("".join(_node(node, groups) for node in branch) for branch in branches)


def _node(node: Node, groups: tuple[str, ...]) -> str:
    match node:
        case Text(text, fold=False):
            return "".join(_char(ord(char)) for char in text)
        case Text(text):
            return "".join(_class(Chars(folded(((ord(char), ord(char)),)))) for char in text)
        case Chars():
            return _class(node)
        case AnyByte():
            raise PatternError(r"\C cannot be used together with look-around or back-references")
        case Anchor(kind):
            return _ANCHORS[kind]
        case Backreference(group, fold):
            number = groups.index(group) + 1 if isinstance(group, str) and group in groups else group
            if number not in range(1, len(groups) + 1):
                raise PatternError(f"it refers back to group {group}, and has no such group")
            return rf"(?{'i' if fold else ''}:\g<{number}>)"
        case Repeat(body, least, most, lazy):
            return f"(?:{_node(body, groups)}){{{least},{'' if most is None else most}}}{'?' if lazy else ''}"
        case Group(branches, opener):
            return f"{opener}{_branches(branches, groups)})"


def _class(chars: Chars) -> str:
    members = "".join(f"{_char(low)}-{_char(high)}" for low, high in chars.ranges) + "".join(chars.properties)
    written = f"[{'^' if chars.negated else ''}{members}]" if members else "(?s:.)"
    return f"(?i:{written})" if chars.fold else written


def _char(code: int) -> str:
    return chr(code) if chr(code).isalnum() else rf"\U{code:08x}"
