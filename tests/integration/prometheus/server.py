"""A real Prometheus that scrapes one daemon."""

import json
import socket
import subprocess
import urllib.error
from contextlib import contextmanager
from urllib.parse import urlencode

from tests.daemon import fetch


@contextmanager
def prometheus(folder, target):
    """Yields a function that runs a query, and gives None until the server is up."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    scrape = {"job_name": "logwatch", "static_configs": [{"targets": [target.removeprefix("http://")]}]}
    (folder / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]})
    )

    def query(expression):
        try:
            status, body = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
        except urllib.error.URLError:
            return None
        assert status in (200, 503), body
        return json.loads(body)["data"]["result"] if status == 200 else None

    server = subprocess.Popen(
        [
            "prometheus",
            f"--web.listen-address={address}",
            "--log.level=error",
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/tsdb",
        ]
    )
    try:
        yield query
    finally:
        server.kill()
        server.wait()
