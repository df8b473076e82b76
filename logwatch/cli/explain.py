from collections.abc import Iterator
from datetime import datetime

import click

from logwatch.cli.options import kubernetes_option, shared_options
from logwatch.cli.output import print_json
from logwatch.cli.show import describe, print_lines
from logwatch.cli.trial_name import TRIAL
from logwatch.config.schema import Config
from logwatch.desks.choice import ask
from logwatch.ledger.explanation import Explanation


@click.command("explain")
@click.argument("trial", type=TRIAL)
@kubernetes_option
@shared_options
def command(config: Config, trial: str) -> None:
    """Show a trial's evidence, the policies behind it, what was delivered and what a guard held back."""
    explanation = ask(config, trial, lambda desk: desk.explain(trial))
    if config.json:
        print_json(explanation)
    else:
        print_lines([*describe(explanation), *_attempts(explanation), *_events(explanation)])


def _attempts(explanation: Explanation) -> Iterator[str]:
    for attempt in explanation.attempts:
        outcome = explanation.outcome if attempt.number == explanation.attempt else attempt.outcome
        facts: list[str] = ["ended" if outcome == "running" and attempt.number < explanation.attempt else outcome]
        facts += [] if attempt.exit_code is None else [f"exit code {attempt.exit_code}"]
        facts += [f"on {','.join(attempt.nodes)}"] if attempt.nodes else []
        yield from ("", f"attempt {attempt.number}: {', '.join(facts)}")
        if attempt.enforcement:
            yield f"  {attempt.scheduler}: {attempt.enforcement}"
        for finding in explanation.findings:
            if finding.attempt == attempt.number:
                action = f"{finding.action}, when {finding.when}" if finding.action else "label only"
                yield f"  {finding.policy} ({action}), from {finding.origin}"
                node = finding.node or "no known node"
                yield f"    {finding.count:,} on {node}, first at {finding.file}:{finding.line}"


def _events(explanation: Explanation) -> Iterator[str]:
    events = [(d.at, f"decided {d.action} {d.node or ''}".rstrip()) for d in explanation.decisions]
    events += [(release.at, f"released by {release.by}") for release in explanation.releases]
    if events or explanation.deliveries:
        yield ""
    for at, event in sorted(events):
        yield f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}  {event}"
    for delivery in explanation.deliveries:
        error = f": {delivery.error}" if delivery.error else ""
        yield f"{delivery.target}: {delivery.state} (tries: {delivery.tries}){error}"
