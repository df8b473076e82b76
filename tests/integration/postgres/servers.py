"""A real PostgreSQL and a real PgBouncer on loopback. The fleet benchmark uses them too."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import eventually

PASSWORD = "hunter2-s3cret"
# Neither program runs as root.
_USER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(url):
    try:
        psycopg.connect(url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True


class Server:
    def __init__(self, *settings):
        self._bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self._settings, self.port, self._made = settings, free_port(), 0

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="logwatch-postgres-", dir="/tmp"))
        if _USER:
            shutil.chown(self.folder, "postgres")
        (self.folder / "password").write_text(PASSWORD)
        # ICU's order of text is unlike SQLite's, as that of most real databases is.
        options = ["-U", "logwatch", "-A", "scram-sha-256", "--pwfile", "password", "-N", "-E", "UTF8"]
        locale = ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"]
        command = [self._bin / "initdb", "-D", "data", *options, *locale]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **_USER)
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        settings = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *self._settings)
        self.process = self._spawn(self._bin / "postgres", "-D", "data", *(f"--{one}" for one in settings))
        eventually(lambda: answers(self.url()), 60)

    def stop(self):
        """As a crash does: with no checkpoint, and no goodbye."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)

    def url(self, name="postgres", port=None):
        return f"postgresql://logwatch:{PASSWORD}@127.0.0.1:{port or self.port}/{name}"

    def execute(self, statement, name="postgres"):
        with psycopg.connect(self.url(name), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self._made += 1
        self.execute(f"CREATE DATABASE fleet{self._made}")
        return f"fleet{self._made}"

    @contextmanager
    def bouncer(self, pool_size=4):
        """Yields the port of a PgBouncer in transaction mode."""
        port = free_port()
        (self.folder / "users").write_text(f'"logwatch" "{PASSWORD}"\n')
        (self.folder / f"{port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nmax_client_conn = 2000\n"
            "server_login_retry = 1\nlog_connections = 0\nlog_disconnections = 0\n"
        )
        self.pooler = process = self._spawn("/usr/sbin/pgbouncer", f"{port}.ini")
        try:
            eventually(lambda: answers(self.url(port=port)))
            yield port
        finally:
            process.kill()
            process.wait()

    def _spawn(self, *command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **_USER)
