"""A proxy on loopback that records what passes to a plain-HTTP server, and injects faults."""

import http.client
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.tokens import serving


@dataclass
class Exchange:
    method: str
    path: str
    headers: dict
    body: bytes = field(default=b"", repr=False)

    def matches(self, pattern):
        return re.search(pattern, f"{self.method} {self.path}")


class Proxy(ThreadingHTTPServer):
    """With no `upstream`, every request that no fault answers gets 200 and `ok`."""

    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.host = upstream, f"127.0.0.1:{self.server_port}"
        self.log, self.faults, self.lock = [], [], threading.Lock()

    def inject(self, pattern, fault, times=1, after=0):
        """`fault(handler)` takes `times` requests that match "METHOD path", past `after` such."""
        self.faults.append((pattern, [None] * after + [fault] * times))

    def seen(self, pattern):
        return [exchange for exchange in self.log if exchange.matches(pattern)]

    @property
    def all_injected(self):
        return not any(left for _, left in self.faults)

    def handle_error(self, *_):
        """Clients that hang up are expected."""


def proxy(upstream=None):
    return serving(Proxy(upstream))


def answer(status, headers=None, body=b""):
    def fault(handler):
        handler.receive()
        handler.reply(status, headers or {}, body)

    return fault


def redirect(host):
    return lambda handler: answer(307, {"Location": f"http://{host}{handler.path}"})(handler)


def cut_download(handler):
    status, headers, body = handler.forward()
    handler.reply(status, {**headers, "Content-Length": len(body)}, body[: len(body) // 2])
    handler.close_connection = True


def cut_upload(handler):
    handler.rfile.read(int(handler.headers["Content-Length"]) // 2)
    handler.close_connection = True


def corrupt_download(handler):
    status, headers, body = handler.forward()
    handler.reply(status, headers, flipped(body))


def corrupt_upload(handler):
    handler.reply(*handler.forward(flipped))


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :] if data else data


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.exchange = Exchange(self.command, self.path, dict(self.headers))
        with self.server.lock:
            self.server.log.append(self.exchange)
            due = [left for p, left in self.server.faults if left and self.exchange.matches(p)]
            fault = due[0].pop(0) if due else None
        with suppress(ConnectionError):
            fault(self) if fault else self.reply(*self.forward())

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def receive(self):
        self.exchange.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return self.exchange.body

    def forward(self, change=bytes):
        body = change(self.receive())
        if not self.server.upstream:
            return 200, {}, b"ok"
        headers = {**self.exchange.headers, "Content-Length": len(body)}
        connection = http.client.HTTPConnection(self.server.upstream)
        try:
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            headers = dict(response.headers)
            headers.pop("Transfer-Encoding", None)
            return response.status, headers, response.read()
        finally:
            connection.close()

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
