import logging
import os
import sys
from typing import TYPE_CHECKING

import click

from logwatch.cli.log import start_logging
from logwatch.cli.options import shared_options
from logwatch.cli.show import print_verdict
from logwatch.config.schema import Config
from logwatch.errors import LogwatchError, UsageError
from logwatch.schedulers.kubernetes.names import EXIT_STOP
from logwatch.schedulers.kubernetes.supervisor import supervise
from logwatch.tailer.pattern import PathPattern

if TYPE_CHECKING:
    from logwatch.engine.engine import Engine


class _Supervised(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """In a pod, not even a mistyped flag may end the container."""
        if os.environ.keys() & {"LOGWATCH_POD", "KUBERNETES_SERVICE_HOST"} and not {*args} & {*ctx.help_option_names}:
            supervise()
        return super().parse_args(ctx, args)


@click.command("sidecar", cls=_Supervised)
@click.argument("patterns", metavar="PATTERN...", nargs=-1)
@click.option("--listen", metavar="HOST:PORT", help="Where to serve metrics.  [default: 127.0.0.1:9750]")
@click.option(
    "--termination-log", metavar="FILE", default="/dev/termination-log", show_default=True, help="Gets the report."
)
@shared_options
def command(config: Config, patterns: tuple[str, ...], termination_log: str) -> None:
    """Follow one Kubernetes pod's logs from inside it.

    On SIGTERM it reads them to their end, then exits with 3 if they forbid a retry and with 0 otherwise.
    """
    paths = [PathPattern(text) for text in (*(source.path for source in config.sources), *patterns)]
    if not paths:
        raise UsageError("nothing to follow: give a PATTERN on a volume that the training container writes to")

    import asyncio

    from logwatch.schedulers.kubernetes.sidecar import run_sidecar

    start_logging()
    verdict = asyncio.new_event_loop().run_until_complete(run_sidecar(config, paths, termination_log, _serve))
    if verdict:
        print_verdict(verdict, config.json)
        sys.stdout.flush()
    # A thread that is stuck on a hung mount would hold up an ordinary exit.
    os._exit(EXIT_STOP if verdict and not verdict.retry else 0)


async def _serve(engine: "Engine") -> None:
    import asyncio

    from logwatch.dispatcher.dispatcher import Dispatcher
    from logwatch.server.app import make_app, serving
    from logwatch.server.metrics import ReaderMetrics, new_registry

    registry = new_registry()
    registry.register(ReaderMetrics(engine, Dispatcher(engine.consult, ())))
    try:
        async with serving(make_app(registry, lambda: None, lambda: None), engine.config.listen):
            await asyncio.Event().wait()
    except LogwatchError as error:
        logging.getLogger(__name__).warning("%s; going on without metrics", error)
