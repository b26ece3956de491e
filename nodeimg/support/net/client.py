"""Requests and their answers."""

from __future__ import annotations

import base64
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from nodeimg import __version__
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.net.retry import Throttle, Transient, retry_after, retrying
from nodeimg.support.net.urls import is_loopback, origin, redact

if TYPE_CHECKING:
    from nodeimg.support.net.transport import Transports

MAX_BODY = 64 << 20
_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING = (408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524)
_EXPLANATIONS = ("message", "details", "error_description", "error", "code")
# A body must bring this many bytes in each period, since a read's timeout ends with every byte.
_LEAST_BYTES, _PERIOD_SECONDS = 64 << 10, 60


@dataclass(frozen=True)
class Request:
    """`headers` go wherever redirects lead; `credentials` are headers for the URL's origin alone.

    A callable `body` makes the stream anew for each try. `certs` are folders laid out as Docker's
    certs.d. `proxy_loopback=False` reaches loopback directly, as Docker does. `decode=False` leaves
    the answer's Content-Encoding in place.
    """

    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | Callable[[], Iterable[bytes]] | None = field(default=None, repr=False)
    certs: tuple[Path, ...] = ()
    proxy_loopback: bool = True
    decode: bool = True


@dataclass(frozen=True)
class Reply:
    """`url` is the one that answered, after redirects. `headers` ignores case.

    `address` is the server's IP address, or None through a proxy.
    """

    url: str = field(repr=False)
    status: int
    reason: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    address: str | None = None

    @property
    def summary(self) -> str:
        """The status, with the explanation that a registry or a token service gave for it."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, StopIteration):
            answer = json.loads(self.body)
            answer = (answer.get("errors") or [answer])[0]
            words = next(filter(None, map(answer.get, _EXPLANATIONS)))
            text = "".join(c if c.isprintable() else " " for c in words[:300])
            return f"{self.status} {self.reason} ({text})"
        return f"{self.status} {self.reason}"


@dataclass(frozen=True)
class Stream:
    """A reply whose body is still to be read."""

    url: str = field(repr=False)
    status: int
    reason: str
    headers: Mapping[str, str] = field(repr=False)
    chunks: Iterator[bytes]
    address: str | None = None

    def read(self, limit: int = MAX_BODY) -> Reply:
        chunks, size = [], 0
        for chunk in self.chunks:
            chunks.append(chunk)
            size += len(chunk)
            if max(size, int(self.headers.get("content-length", 0))) > limit:
                raise NodeimgError(
                    f"{redact(self.url)} is larger than the limit of {limit / 2**20:g} MiB"
                )
        return Reply(
            self.url, self.status, self.reason, self.headers, b"".join(chunks), self.address
        )


class Http:
    """Safe to use from any thread."""

    def __init__(self, offline: bool = False) -> None:
        self.offline = offline
        self._transports: Transports | None = None
        self._gates: dict[object, Throttle] = {}
        self._lock = threading.Lock()

    def get(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        limit: int = MAX_BODY,
        decode: bool = True,
    ) -> Reply:
        """A successful reply, or an error. `headers` and the URL's user info stay at its origin."""
        encoding = {"Accept-Encoding": "gzip" if decode else "identity"}
        reply = self.fetch(Request("GET", url, encoding, headers or {}, decode=decode), limit)
        if reply.status != 200:
            raise Unavailable(f"{redact(url)}: the server answered {reply.status} {reply.reason}")
        return reply

    def fetch(self, request: Request, limit: int = MAX_BODY) -> Reply:
        """The whole reply, of any status that trying again would not change."""

        def attempt() -> Reply:
            with self.open(request) as stream:
                return stream.read(limit)

        return retrying(attempt)

    @contextmanager
    def open(self, request: Request) -> Iterator[Stream]:
        """One try, following redirects. Raises Transient for what `retrying` may cure."""
        asked = redact(request.url)
        self.require_online(asked)
        for _ in range(_MAX_REDIRECTS):
            with self._send(request) as stream:
                if stream.status in _PASSING:
                    raise _busy(asked, stream)
                if stream.status not in _REDIRECTS or "location" not in stream.headers:
                    yield stream
                    return
                request = _redirected(request, stream.headers["location"])
        raise Unavailable(f"{asked}: more than {_MAX_REDIRECTS} redirects")

    def require_online(self, what: str) -> None:
        if self.offline:
            raise Unavailable(
                f"{what} is not in the cache, and --offline forbids fetching it",
                "Run once without --offline.",
            )

    @contextmanager
    def _send(self, request: Request) -> Iterator[Stream]:
        with self._lock:
            if self._transports is None:
                from nodeimg.support.net.transport import Transports

                self._transports = Transports()
        host = host_of(request.url)
        gate = self._gates.setdefault(origin(request.url), Throttle())
        started = gate.wait()
        with self._transports.send(
            request.method,
            request.url,
            _headers(request),
            request.body() if callable(request.body) else request.body,
            certs=request.certs,
            direct=not request.proxy_loopback and is_loopback(host),
        ) as (response, address):
            status, reason = response.status_code, response.reason_phrase
            if status == 429:
                gate.slow_down(started, retry_after(response.headers.get("retry-after", "")))
            else:
                gate.speed_up()
            body = response.iter_bytes() if request.decode else response.iter_raw()
            chunks = _not_dripping(body, request.url)
            yield Stream(request.url, status, reason, response.headers, chunks, address)


def _not_dripping(chunks: Iterator[bytes], url: str) -> Iterator[bytes]:
    since, size = time.monotonic(), 0
    for chunk in chunks:
        size += len(chunk)
        if size >= _LEAST_BYTES:
            since, size = time.monotonic(), 0
        elif time.monotonic() - since > _PERIOD_SECONDS:
            raise Unavailable(
                f"{redact(url)}: under {_LEAST_BYTES >> 10} KiB arrived in {_PERIOD_SECONDS} s",
                "Check the network and any proxy, or try again later.",
            )
        yield chunk


def basic_auth(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def resolve_location(url: str, location: str) -> str:
    """The absolute form of a Location header that `url` sent."""
    try:
        target = urljoin(url, location)
        host_of(target)
    except (ValueError, NodeimgError):
        raise Unavailable(f"{redact(url)} points on to something that is no http(s) URL") from None
    return target


def host_of(url: str) -> str:
    try:
        scheme, host, _ = origin(url)
        if scheme in ("http", "https") and host and host.encode("idna"):
            return host
    except ValueError:
        pass
    raise NodeimgError(f"{redact(url)} is not a valid http(s) URL")


def _headers(request: Request) -> dict[str, str]:
    headers = {"User-Agent": f"nodeimg/{__version__}", "Accept": "*/*", **request.headers}
    parts = urlsplit(request.url)
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        headers["Authorization"] = basic_auth(user, password)
    return {name.title(): value for name, value in {**headers, **request.credentials}.items()}


def _redirected(request: Request, location: str) -> Request:
    url = resolve_location(request.url, location)
    if origin(url) != origin(request.url):
        # The token service's POST carries its credential in the body.
        if request.method == "POST" and request.body:
            raise Unavailable(f"{redact(request.url)} redirects a login to {redact(url)}")
        return replace(request, url=url, credentials={})
    parts, user_info = urlsplit(url), urlsplit(request.url).netloc.rpartition("@")[0]
    if user_info and "@" not in parts.netloc:
        url = parts._replace(netloc=f"{user_info}@{parts.netloc}").geturl()
    return replace(request, url=url)


def _busy(url: str, stream: Stream) -> Transient:
    pause = retry_after(stream.headers.get("retry-after", ""))
    remedy = f"Try again in {pause:.0f} s." if pause else "Try again later."
    status, rate_limited = f"{stream.status} {stream.reason}", stream.status == 429
    if rate_limited and "/v2/" in url:
        status = stream.read().summary
        remedy += " Registries allow more requests after `docker login`."
    message = f"{url}: the server answered {status}"
    return Transient(message, remedy, pause=pause, rate_limited=rate_limited)
