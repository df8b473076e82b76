"""`logwatch controller`"""

import asyncio
import os
import signal
from contextlib import AsyncExitStack
from typing import Any

import click

from logwatch.cli.log import start_logging
from logwatch.cli.options import DURATION, shared_options
from logwatch.cli.run import announcer
from logwatch.config.addresses import checked_listen
from logwatch.config.schema import Config
from logwatch.errors import UsageError

MAX_REPORT_WAIT = 25
"""An API server waits for a webhook for 30 s at most."""
_ADDRESS: Any = click.types.FuncParamType(checked_listen)


@click.command("controller")
@click.option("--listen", metavar="HOST:PORT", help="Where to serve metrics and probes.  [default: 127.0.0.1:9750]")
@click.option("--tls", metavar="DIR", help="Serve the admission webhook, with the tls.crt and tls.key in this folder.")
@click.option(
    "--webhook-listen", type=_ADDRESS, metavar="HOST:PORT", default="127.0.0.1:9443", show_default=True, help="Where."
)
@click.option(
    "--report-wait", type=DURATION, default="5s", show_default=True, help="How long to wait for a failed pod's report."
)
@click.option("--sidecar-image", metavar="IMAGE", help="Inject this into Jobs labelled logwatchd/reader=sidecar.")
@click.option("--autoscaled", is_flag=True, help="New nodes may come, so never stop a trial for want of one.")
@shared_options
def command(config: Config, **options: Any) -> None:
    """Decide on Kubernetes Jobs from their pods' reports, and make them obey.

    Without --tls there is no webhook: exclusions are only recorded.
    """
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if options["report_wait"] > MAX_REPORT_WAIT:
        raise UsageError(f"--report-wait: at most {MAX_REPORT_WAIT} s, since an API server waits little longer")
    start_logging()
    asyncio.run(_run(config, **options))


async def _run(
    config: Config,
    tls: str | None,
    webhook_listen: str,
    report_wait: float,
    sidecar_image: str | None,
    autoscaled: bool,
) -> None:
    from logwatch.policy.layers import operator_layers
    from logwatch.schedulers.kubernetes.api import connect
    from logwatch.server.admission import Certificate, serving_reviews
    from logwatch.server.app import make_app, serving
    from logwatch.server.metrics import new_registry

    certificate = Certificate(tls) if tls else None
    layers, registry = operator_layers(config.policies, config.no_builtin), new_registry()
    async with connect() as api, AsyncExitStack() as servers:
        from logwatch.schedulers.kubernetes.admission import Admission, Review
        from logwatch.schedulers.kubernetes.controller import Controller
        from logwatch.schedulers.kubernetes.injection import Injector
        from logwatch.schedulers.kubernetes.metrics import ControllerMetrics

        controller = Controller(api, layers, ControllerMetrics(registry), announcer(config), report_wait, autoscaled)
        if certificate:
            admission = Admission(controller, Injector(sidecar_image, config.no_builtin) if sidecar_image else None)
            await servers.enter_async_context(serving_reviews(Review, admission.review, webhook_listen, certificate))
        # Once ready, it stays so: when an API server comes back, its first new pods must find the webhook.
        ready = asyncio.create_task(controller.view.until_current())
        app = make_app(registry, lambda: None, lambda: None if ready.done() else "still listing pods and Jobs")
        await servers.enter_async_context(serving(app, config.listen))
        running = asyncio.create_task(controller.run())
        for signum in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(signum, running.cancel)
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
