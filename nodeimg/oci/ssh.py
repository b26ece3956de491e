"""An engine on another machine, reached through `ssh` as the `docker` command reaches it.

The SDK's own way needs paramiko even to run `ssh`, and loads it for every engine if it is there.
"""

from __future__ import annotations

import os
import socket
import subprocess
import tempfile
import weakref
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from docker import APIClient
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.errors import DockerException
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from nodeimg.support.tools import find_tool

_CONNECTIONS = 8


def connect(url: str, timeout: int) -> APIClient:
    """`url` is ssh://[USER@]HOST[:PORT][/SOCKET]. The client's API version is yet to be set."""
    # With a version, the client makes no request before the adapter is in place.
    api = APIClient("unix:///unused", version=MINIMUM_DOCKER_API_VERSION, timeout=timeout)
    errors = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(api, errors.close)
    api.mount("http+docker://", _Adapter(_command(url, timeout), errors))
    return api


def _command(url: str, timeout: int) -> list[str]:
    from shlex import join

    parts = urlsplit(url)
    if not parts.hostname or parts.password:
        raise ValueError("write it as ssh://[USER@]HOST[:PORT], with no password")
    user = ["-l", unquote(parts.username)] if parts.username else []
    port = ["-p", str(parts.port)] if parts.port else []
    path = [f"--host=unix://{parts.path}"] if parts.path.strip("/") else []
    remote = join(["docker", *path, "system", "dial-stdio"])
    options = [*user, *port, "-o", f"ConnectTimeout={timeout}", "-T"]
    return [find_tool("ssh"), *options, "--", parts.hostname, remote]


class _Connection(HTTPConnection):
    """Talks to the standard input and output of a program, which ends with the connection."""

    def __init__(self, *args: Any, argv: list[str], errors: IO[bytes], **options: Any) -> None:
        super().__init__(*args, **options)
        self._argv, self._errors = argv, errors

    def connect(self) -> None:
        self.sock, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            process = subprocess.Popen(self._argv, stdin=end, stdout=end, stderr=self._errors)
        weakref.finalize(self.sock, _end, process)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class _Adapter(HTTPAdapter):
    def __init__(self, argv: list[str], errors: IO[bytes]) -> None:
        super().__init__()
        self._pool = HTTPConnectionPool("localhost", maxsize=_CONNECTIONS, argv=argv, errors=errors)
        self._pool.ConnectionCls = _Connection
        self._errors = errors

    def send(self, *args: Any, **options: Any) -> Response:
        """Raises DockerException in ssh's own words, if it said any meanwhile."""
        said_before = os.fstat(self._errors.fileno()).st_size
        try:
            return super().send(*args, **options)
        except OSError as error:
            if not (said := os.pread(self._errors.fileno(), 2000, said_before).strip()):
                raise
            failure = DockerException(error)
            failure.explanation = said.decode(errors="replace")  # type: ignore[attr-defined]
            raise failure from error

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> HTTPConnectionPool:
        return self._pool

    def request_url(self, request: PreparedRequest, proxies: Any) -> str:
        return request.path_url
