"""`stalled_for`: a pattern that has been seen, and then is not."""

from collections.abc import Iterable

from msgspec.structs import replace

from logwatch.matcher.match import Match
from logwatch.model.finding import Finding
from logwatch.pipeline.tally import Origin, finding_of


class Stalls:
    """The clocks of one attempt. Each fires once, and is wound again by the next match."""

    def __init__(self, attempt: int = 0) -> None:
        self._attempt = attempt
        self.clocks: dict[str, tuple[float, Finding]] = {}
        """Per policy: when it fires, and the finding that it then makes."""

    def see(self, matches: Iterable[Match], origin: Origin, now: float) -> None:
        for match in matches:
            if match.policy.stalled_for is not None:
                finding = replace(finding_of(match, origin, self._attempt), count=1, needs=1, when="seen")
                self.clocks[finding.policy] = now + match.policy.stalled_for, finding

    def due(self, now: float) -> list[Finding]:
        """Call only while the reader is at the end of the attempt's logs."""
        return [self.clocks.pop(policy)[1] for policy, (at, _) in list(self.clocks.items()) if at <= now]
