"""A real `logwatch run` on loopback."""

import re
import signal
import subprocess
import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support import LOGWATCH, eventually, json_lines, logwatch

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def fetch(url, data=None, token=None):
    """The status and the body."""
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"} if token else {})
    try:
        with _direct.open(request, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class Daemon:
    def __init__(self, folder, *args, state=None, **options):
        self.state, self._log = state or folder / "state", folder / "daemon.err"
        self._command = [LOGWATCH, "run", "--state", self.state, "--listen", "127.0.0.1:0", *args]
        self._options = options

    def launch(self, **options):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, self._command)), stderr=log, **self._options, **options)
        return self.process

    def start(self):
        self.launch()

        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"listening on (\S+)\n", self.log)

        self.url = eventually(listening)[1]
        eventually(lambda: self.get("/readyz")[0] == 200)
        return self

    def stop(self, signum=signal.SIGTERM):
        self.process.send_signal(signum)
        return self.process.wait(30)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop(signal.SIGKILL)
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def token(self):
        return (self.state / "token").read_text().strip()

    def get(self, path, token=None):
        return fetch(self.url + path, token=token)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == f"logwatch_{name}" and labels.items() <= s.labels.items())

    def command(self, *args):
        return logwatch(*args, "--state", self.state)

    def status(self):
        return {verdict["trial"]: verdict for verdict in json_lines(self.command("status", "--json"))}

    def verdict(self, trial, *args):
        result = self.command("verdict", trial, "--json", *args)
        assert result.returncode in (0, 3), result.stderr
        (verdict,) = json_lines(result)
        assert result.returncode == (0 if verdict["retry"] else 3)
        return verdict
