"""The lab's registry at a second port, whose answers share one limit on their speed."""

from __future__ import annotations

import os
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PORT = 5099
BYTES_PER_SECOND = 100e6
_CHUNK = 1 << 20
_BURST_SECONDS = 0.05


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128
    lock = threading.Lock()
    free_at = 0.0

    def pay(self, size: int) -> None:
        with self.lock:
            now = time.monotonic()
            self.free_at = max(self.free_at, now - _BURST_SECONDS) + size / BYTES_PER_SECOND
            delay = self.free_at - now
        time.sleep(max(0, delay))


class _Relay(socketserver.BaseRequestHandler):
    server: _Server

    def handle(self) -> None:
        host, _, port = os.environ["LAB_REGISTRY"].rpartition(":")
        with socket.create_connection((host, int(port))) as registry:
            asking = threading.Thread(target=self._copy, args=(self.request, registry), daemon=True)
            asking.start()
            self._copy(registry, self.request)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        buffer = memoryview(bytearray(_CHUNK))
        with suppress(OSError):
            while size := source.recv_into(buffer):
                self.server.pay(size)
                sink.sendall(buffer[:size])
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def limited_registry() -> Iterator[None]:
    """On every address of the lab's own network namespace, so that nodes reach it too."""
    with _Server(("", PORT), _Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
