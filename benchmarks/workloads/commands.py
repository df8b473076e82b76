"""Each command on a small input, with the built-in pack. This is wall time: a person is waiting."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Row, expect
from benchmarks.followers import Logwatch
from benchmarks.inputs import PLANTED, write_logs
from benchmarks.measure import Usage
from benchmarks.tools import PACK, command, median_of


def rows(bench: Bench) -> Iterator[Row]:
    logs = write_logs(bench, [b"step 1\n" + PLANTED])
    trial = logs.files[0].name

    def row(name: str, args: list[object], says: str) -> Row:
        def run() -> Usage:
            usage, output = command(args[0], "--state", daemon.state, *args[1:])
            expect(f"`{name}` prints {says!r}", says.encode() in output, True)
            return usage

        usage = median_of(bench, run)
        return Row(f"`{name}`, small input", usage.wall, "s", peak=usage.peak)

    with Logwatch(bench, logs, (*PACK, "--node", "gpu-3")) as daemon:
        daemon.await_found(logs)
        yield row("check", ["check"], "ECC Error")
        yield row("status", ["status"], "gpu-3")
        yield row("explain", ["explain", trial], "decided exclude_node gpu-3")
        yield row("nodes", ["nodes"], "gpu-3")
        yield row("doctor", ["doctor"], "policies")
        yield row("release", ["release", trial, "--json"], '"exclude_nodes":[]')
        yield row("exec -- true", ["exec", "--", "true"], "")
