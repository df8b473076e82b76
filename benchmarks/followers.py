"""The daemons, each following every log in a folder. All listen on loopback only."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import Bench, wait_for
from benchmarks.inputs import PLANTED_POLICIES, SIGNATURE, Logs
from benchmarks.measure import Process, Usage
from benchmarks.tools import FIFTY, peer_patterns, program


class Follower(ABC):
    process: Process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.popen.kill()
        self.process.popen.wait()

    @abstractmethod
    def found(self) -> int:
        """How many planted lines it has counted."""

    def follows(self, logs: Logs) -> bool:
        self.process.check_alive()
        held = set()
        for descriptor in Path(f"/proc/{self.process.popen.pid}/fd").iterdir():
            with suppress(OSError):
                held.add(os.readlink(descriptor))
        return held.issuperset(map(str, logs.files))

    def await_following(self, logs: Logs) -> None:
        wait_for(f"{self.process.name} to follow {len(logs.files)} files", lambda: self.follows(logs))

    def await_found(self, logs: Logs) -> None:
        def done() -> bool:
            self.process.check_alive()
            return self.found() >= logs.planted

        wait_for(f"{self.process.name} to find {logs.planted} planted lines", done, interval=0.2)
        logs.check(self.process.name, self.found())

    def catch_up(self, logs: Logs) -> Usage:
        """For logs whose last lines are planted: all that it has used, from its start until it has read them."""
        self.await_found(logs)
        return self.process.usage()


class _Scraped(Follower):
    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]

    def get(self, path: str, token: str | None = None) -> str | None:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except ConnectionError:
            self.process.check_alive()
            return None
        finally:
            connection.close()

    def metric(self, name: str, policies: Sequence[str] = ()) -> int:
        lines = [
            line for line in (self.get("/metrics") or "").splitlines() if line.startswith((name + "{", name + " "))
        ]
        samples = [sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples]
        return int(sum(sample.value for sample in samples if not policies or sample.labels["policy"] in policies))


class Logwatch(_Scraped):
    def __init__(self, bench: Bench, logs: Logs, layers: Sequence[str] = FIFTY, piped: bool = False) -> None:
        """With `-c` among the `layers`, it follows that config file's sources."""
        super().__init__()
        self.state = bench.folder()
        flags = ["--state", self.state, "--listen", f"127.0.0.1:{self.port}", "--json", *layers]
        pattern = [] if "-c" in layers else [logs.folder / "*.log"]
        self.process = Process([program("logwatch"), "run", *pattern, *flags], piped)

    def found(self) -> int:
        return self.metric("logwatch_policy_matches_total", PLANTED_POLICIES)

    def read_bytes(self) -> int:
        return self.metric("logwatch_read_bytes_total")

    def follows(self, logs: Logs) -> bool:
        return self.get("/readyz") is not None and self.metric("logwatch_files_followed") >= len(logs.files)

    def catch_up(self, logs: Logs) -> Usage:
        """This includes a clean stop, so that no work is left for later."""
        wait_for("logwatch to read the backlog", lambda: self.read_bytes() >= logs.size)
        self.await_found(logs)
        self.process.usage()
        self.process.popen.terminate()
        return self.process.wait()


class Mtail(_Scraped):
    """It starts at the end of the files that exist, and polls every 250 ms, its default."""

    def __init__(self, bench: Bench, logs: Logs) -> None:
        super().__init__()
        home = bench.folder()
        rules = []
        for number, pattern in enumerate(peer_patterns()):
            counter, escaped = "planted" if pattern == SIGNATURE else f"p{number}", pattern.replace("/", r"\/")
            rules.append(f"counter {counter}\n/{escaped}/ {{\n  {counter}++\n}}\n")
        (home / "policies.mtail").write_text("".join(rules))
        flags = ["-progs", home, "-logs", logs.folder / "*.log", "-logtostderr"]
        self.process = Process([program("mtail"), "-address", "127.0.0.1", "-port", self.port, *flags])

    def found(self) -> int:
        # /varz holds the program's counters alone, while /metrics grows with the number of files.
        lines = (self.get("/varz") or "").splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith("planted{"))

    def follows(self, logs: Logs) -> bool:
        return super().follows(logs) and self.get("/varz") is not None


_SYSLOG_NG = """@version: 3.35
options {{ stats-freq(0); use-dns(no); dns-cache(no); }};
log {{
    source {{
        wildcard-file(base-dir("{folder}") filename-pattern("*.log") max-files({files}) flags(no-parse)
                      log-fetch-limit(1000) log-iw-size({window}) log-msg-size(65536));
    }};
    filter {{ {any_pattern} }};
    filter {{ message("{signature}" type(string) flags(substring)) }};
    destination {{ file("{found}" template("x")); }};
    flags(flow-control);
}};
"""


class SyslogNg(Follower):
    """Parsing is off, and it writes one byte per planted line."""

    def __init__(self, bench: Bench, logs: Logs) -> None:
        home = bench.folder()
        self._found = home / "found"
        quoted = [pattern.replace("\\", "\\\\").replace('"', '\\"') for pattern in peer_patterns()]
        config = _SYSLOG_NG.format(
            folder=logs.folder,
            files=len(logs.files),
            window=1000 * len(logs.files),
            any_pattern=" or ".join(f'message("{pattern}")' for pattern in quoted),
            signature=SIGNATURE,
            found=self._found,
        )
        (home / "conf").write_text(config)
        paths = [f"--{flag}={home / flag}" for flag in ("persist-file", "pidfile", "control")]
        self.process = Process([program("syslog-ng"), "--foreground", "--no-caps", "-f", home / "conf", *paths])

    def found(self) -> int:
        return self._found.stat().st_size if self._found.exists() else 0


def catch_up(follower: Follower, logs: Logs) -> Usage:
    with follower:
        return follower.catch_up(logs)
