import os
import signal

import click
from msgspec.structs import replace

from logwatch.cli.log import start_logging
from logwatch.cli.options import shared_options
from logwatch.cli.run import announcer
from logwatch.config.schema import Config
from logwatch.errors import UsageError


@click.command("agent")
@click.option(
    "--pod-logs",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    default="/var/log/pods",
    show_default=True,
    help="Where the kubelet keeps its pods' logs.",
)
@click.option("--kernel", is_flag=True, help="Also follow the kernel log. This takes CAP_SYSLOG.")
@click.option("--kernel-log", metavar="FILE", help="Follow it in /dev/kmsg, or a file like it, and not by system call.")
@click.option("--listen", metavar="HOST:PORT", help="Where to serve metrics and probes.  [default: 127.0.0.1:9750]")
@shared_options
def command(config: Config, pod_logs: str, kernel_log: str | None) -> None:
    """Follow one Kubernetes node's pods, and publish a report on each for the controller.

    It follows the pods that are bound to --node and labelled logwatchd/reader=agent.
    """
    # Until the daemon takes these over, there is nothing to reload or to drain.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if not config.node:
        raise UsageError("give this node's name in Kubernetes with --node or LOGWATCH_NODE")

    import asyncio

    from logwatch.daemon import Daemon, run_daemon
    from logwatch.engine.dmesg import Dmesg
    from logwatch.engine.kernel import KernelLog
    from logwatch.schedulers.kubernetes.agent import Agent
    from logwatch.schedulers.kubernetes.api import connect

    async def run() -> None:
        def add_agent(daemon: Daemon) -> None:
            engine = daemon.engine
            kernel = KernelLog(engine, kernel_log) if kernel_log else Dmesg(engine) if config.kernel else None
            agent = Agent(engine, api, os.path.abspath(pod_logs), kernel)
            daemon.jobs.append(agent.run)
            daemon.awaited.append(agent.watch.current)
            daemon.registry.register(agent)

        async with connect() as api:
            await run_daemon(replace(config, kernel=False), announcer(config), add_agent)

    start_logging()
    asyncio.new_event_loop().run_until_complete(run())
    os._exit(0)
