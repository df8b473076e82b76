"""A webhook receiver on loopback."""

import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def receiver(answer=lambda: 200, tls=None):
    """Yields its URL and a queue of (headers, body). `answer` gives each request's status."""
    requests = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.put((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(answer())
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/hook/s3cret-path", requests
        finally:
            server.shutdown()
