"""Policies' examples, read the way a log is."""

from collections.abc import Iterator

from logwatch.documents.node import quoted
from logwatch.pipeline.reader import LogReader
from logwatch.policy.policy import Policy


def failed_examples(policies: tuple[Policy, ...]) -> Iterator[str]:
    """A message for each example that does not do what its policy says."""
    for policy in policies:
        where = f"{policy.origin}: policy {quoted(policy.label)}"
        for example in policy.examples.match:
            if not _matches(policies, policy, example):
                yield f"{where} does not match its example {quoted(example)}"
        for example in policy.examples.ignore:
            if _matches(policies, policy, example):
                yield f"{where} matches an example that it should ignore: {quoted(example)}"


def _matches(policies: tuple[Policy, ...], policy: Policy, example: str) -> bool:
    reader = LogReader(policies)
    matches = reader.feed(example.encode() + b"\n") + reader.close(final=True)
    return any(match.policy == policy for match in matches)
