"""Exclusions as part of a constraint tree."""

from collections.abc import Iterable
from typing import TypeGuard

from logwatch.model.needs import NODE_NAME, AllOf, Constraint, Label


def exclude(constraint: Constraint, nodes: Iterable[str]) -> Constraint:
    """ANDs one term that rules out `nodes` into the tree, or widens the one that is there."""
    names = tuple(sorted({*nodes, *excluded_nodes(constraint)}))
    if not names:
        return constraint
    others = [term for term in _terms(constraint) if not _is_exclusion(term)]
    exclusion = Label(NODE_NAME, "NotIn", names)
    return AllOf((*others, exclusion)) if others else exclusion


def excluded_nodes(constraint: Constraint) -> tuple[str, ...]:
    """The nodes that the tree rules out by name, sorted."""
    return tuple(sorted({name for term in _terms(constraint) if _is_exclusion(term) for name in term.values}))


def has_labels(constraint: Constraint) -> bool:
    """Whether the tree asks for more than to keep off some nodes."""
    return not all(map(_is_exclusion, _terms(constraint)))


def _terms(constraint: Constraint) -> list[Constraint]:
    if isinstance(constraint, AllOf):
        return [term for part in constraint.parts for term in _terms(part)]
    return [constraint]


def _is_exclusion(term: Constraint) -> TypeGuard[Label]:
    return isinstance(term, Label) and term.key == NODE_NAME and term.operator == "NotIn"
