"""One exchange on the wire: proxies, TLS, and httpx's errors in our terms."""

from __future__ import annotations

import os
import platform
import ssl
import threading
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import certifi
import httpx

from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.net.retry import Transient
from nodeimg.support.net.urls import redact, within

_READING = httpx.Timeout(30, connect=10).as_dict()
# A registry may take minutes to store a large upload before it answers.
_WRITING = httpx.Timeout(120, connect=10, read=600).as_dict()


class Transports:
    """Connection pools, one for each way to reach a server. No cookies are kept."""

    def __init__(self) -> None:
        self._pools: dict[object, httpx.HTTPTransport] = {}
        self._lock = threading.Lock()

    @contextmanager
    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | Iterable[bytes] | None,
        *,
        certs: tuple[Path, ...],
        direct: bool,
    ) -> Iterator[tuple[httpx.Response, str | None]]:
        """The response, and the address of the server if no proxy is in between."""
        proxy = None
        try:
            timeout = _READING if method in ("GET", "HEAD") else _WRITING
            request = httpx.Request(
                method,
                url,
                headers={name.encode(): value.encode() for name, value in headers.items()},
                content=body,
                extensions={"timeout": timeout},
            )
            proxy = None if direct else _proxy_for(request.url)
            response = self._pool(request.url.scheme, proxy, certs).handle_request(request)
            try:
                yield response, None if proxy else _peer(response)
            finally:
                response.close()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _explain(error, url, proxy) from error

    def _pool(self, scheme: str, proxy: str | None, certs: tuple[Path, ...]) -> httpx.HTTPTransport:
        with self._lock:
            if (key := (scheme, proxy, certs)) not in self._pools:
                # Loading the authorities takes longer than a request on loopback.
                tls = _tls(certs) if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                try:
                    self._pools[key] = httpx.HTTPTransport(verify=tls, proxy=proxy)
                except (ValueError, ImportError, httpx.InvalidURL) as error:
                    raise Unavailable(
                        f"cannot use the proxy {redact(proxy or '')}",
                        "Set HTTPS_PROXY and HTTP_PROXY to a URL such as http://proxy:3128.",
                    ) from error
            return self._pools[key]


def _peer(response: httpx.Response) -> str | None:
    with suppress(OSError):
        return str(response.extensions["network_stream"].get_extra_info("server_addr")[0])
    return None


def _proxy_for(url: httpx.URL) -> str | None:
    """httpx's own choice fails on the IPv6 ranges that kind's users put in NO_PROXY."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    exceptions = proxies.get("no", "").replace(",", " ").lower().split()
    # Without NO_PROXY, macOS's own list of exceptions counts.
    bypass = _is_excepted(url, exceptions) if exceptions else urllib.request.proxy_bypass(url.host)
    if not proxy or bypass:
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_excepted(url: httpx.URL, exceptions: list[str]) -> bool:
    """Reads NO_PROXY as widely as Go and curl do between them."""
    host = f"[{url.host}]" if ":" in url.host else url.host.rstrip(".")
    port = url.port or (443 if url.scheme == "https" else 80)
    domains = tuple(f".{entry.lstrip('*.').rstrip('.')}" for entry in exceptions)
    named = f".{host}".endswith(domains) or f".{host}:{port}".endswith(domains)
    return named or "*" in exceptions or within(url.host, *exceptions)


def _tls(folders: tuple[Path, ...]) -> ssl.SSLContext:
    """Trusts the system, SSL_CERT_FILE, SSL_CERT_DIR and folders laid out as Docker's certs.d."""
    context = _system_context()
    # Python 3.13 refuses home-made authorities that Docker and curl accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    bundle = Path(os.environ.get("SSL_CERT_FILE") or certifi.where())
    for path in (bundle, *(path for folder in folders for path in sorted(folder.glob("*.c*rt")))):
        try:
            if path.suffix == ".cert" and path != bundle:
                context.load_cert_chain(path, path.with_suffix(".key"))
            else:
                context.load_verify_locations(path)
        except OSError as error:
            raise NodeimgError(
                f"cannot load the certificate {path}: {error.strerror}",
                "It must be a readable PEM file.",
            ) from error
    return context


def _system_context() -> ssl.SSLContext:
    """OpenSSL reads Linux's store itself, and truststore would put all handshakes in one line."""
    if platform.system() != "Darwin":
        return ssl.create_default_context()
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _certificate_error(error.__cause__ or error.__context__)


def _explain(error: Exception, url: str, proxy: str | None) -> NodeimgError:
    where = redact(url) + (f" (through the proxy {redact(proxy)})" if proxy else "")
    # The text of these errors may quote a header's value or the whole URL.
    if isinstance(error, httpx.InvalidURL | httpx.UnsupportedProtocol):
        return NodeimgError(f"{where} is not a valid http(s) URL")
    if isinstance(error, httpx.LocalProtocolError):
        return NodeimgError(
            f"{where}: the request is not valid HTTP", "Check its headers for line breaks."
        )
    if untrusted := _certificate_error(error):
        return Unavailable(
            f"{where}: certificate verify failed: {untrusted.verify_message}",
            "To trust a private authority, name its certificate in SSL_CERT_FILE.",
        )
    if "WRONG_VERSION_NUMBER" in str(error) or "RECORD_LAYER_FAILURE" in str(error):
        return Transient(
            f"{where}: the server does not speak TLS",
            "Write a URL with http://, or name a registry in NODEIMG_HTTP_REGISTRIES.",
            attempts=1,
        )
    if isinstance(error, httpx.TimeoutException):
        return Transient(f"{where}: the server did not answer in time", attempts=3)
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        remedy = "Check the address and the network. Behind a proxy, set HTTPS_PROXY."
        return Transient(f"cannot connect to {where}: {error}", remedy, attempts=3)
    return Transient(f"{where}: the transfer broke off: {error}")
