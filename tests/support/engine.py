"""A stand-in for the engine's API, for settings and faults that the lab's engines do not have."""

import json
import socketserver
import tempfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support.tokens import serving


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Clients that hang up are expected."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(self.path)
        answers = {"/version": {"ApiVersion": "1.44", "Arch": "amd64"}, **self.server.answers}
        found = [value for end, value in answers.items() if self.path.endswith(end)]
        body = found[0] if found else {"message": "No such image"}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def fake_engine():
    """Set `answers[END_OF_PATH]` to JSON or bytes. `asked` has the paths, and `host` the URL."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(_Server(f"{folder}/engine", _Handler)) as server,
    ):
        server.answers, server.asked, server.host = {}, [], f"unix://{folder}/engine"
        yield server
