"""HTTP to the lab's services, over TCP or a Unix socket, never through a proxy."""

import http.client
import socket
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from .host import LabError

_TIMEOUT_SECONDS = 300


class Response(NamedTuple):
    request: str
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def expect(self, status: int) -> Self:
        if self.status != status:
            raise LabError(f"{self.request}: {self.status} {self.body.decode().strip()}")
        return self


def request(
    address: str | Path,
    method: str,
    target: str,
    body: bytes | BinaryIO | None = None,
    media_type: str = "application/json",
) -> Response:
    name = f"{method} {target} at {address}"
    authority = "localhost" if isinstance(address, Path) else address
    connection = http.client.HTTPConnection(authority, timeout=_TIMEOUT_SECONDS, blocksize=1 << 20)
    try:
        if isinstance(address, Path):
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_TIMEOUT_SECONDS)
            connection.sock.connect(str(address))
        connection.request(method, target, body, {"Accept": media_type, "Content-Type": media_type})
        response = connection.getresponse()
        return Response(name, response.status, response.headers, response.read())
    except (OSError, http.client.HTTPException) as error:
        raise LabError(f"{name}: {error}") from error
    finally:
        connection.close()
