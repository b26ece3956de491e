"""Manifests from http(s) URLs: downloaded once, then served from the cache under their pin."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

from nodeimg.config.model import UrlSource
from nodeimg.sources.model import WEB_PAGE, Fetched, Manifest, Origin
from nodeimg.sources.pins import Pins
from nodeimg.support import limits
from nodeimg.support.cache import digest_of
from nodeimg.support.context import Context
from nodeimg.support.disk import refuse_lfs_pointer
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.net import Reply, redact

_ENVIRONMENT = re.compile(r"\$\$(?=\{)|\$\{(?:env\.)?(\w+)\}|(?<!\S)\$([A-Za-z_]\w*)", re.ASCII)
# A name with no dot, an address in short form, or a top-level domain that the internet lacks.
_LOCAL_NAME = re.compile(
    r"^[^.]*$|\.(\d+|localhost|local|localdomain|internal|intranet|private|corp|home|lan|arpa|svc|"
    r"test|example|invalid)$"
)


def fetch_url(source: UrlSource, pins: Pins, ctx: Context, *, archive: bool = False) -> Fetched:
    """An `archive` keeps its bytes, even if the server calls them gzip-encoded."""
    shown = redact(source.url)
    key = pins.url_key(source)
    # Only a download of this very URL vouches for cached content: a new query may mean new content.
    served = ("download", source.url, dict(source.headers))

    @cache
    def download() -> bytes:
        reply = _download(source, ctx, archive)
        digest = ctx.cache.put(reply.body).digest
        ctx.cache.remember((*served, digest), {"public": _is_public(source, reply)})
        ctx.cache.remember(served, digest)
        return reply.body

    def content(digest: str) -> bytes:
        cached = ctx.cache.read(digest) if ctx.cache.recall((*served, digest)) else None
        return download() if cached is None else cached

    def resolve() -> str:
        last = ctx.cache.recall(served) if ctx.http.offline else None
        return last or digest_of(download())

    if source.sha256:
        digest = f"sha256:{source.sha256}"
        if (found := digest_of(data := content(digest))) != digest:
            raise NodeimgError(
                f"{shown} does not match its `sha256`: expected {digest}, got {found}",
                "If the new content is to be trusted, put its hash in `sha256`.",
            )
    else:
        digest = pins.pin("urls", key, resolve)
        pins.verify(shown, digest, digest_of(data := content(digest)))
    public = ctx.cache.recall((*served, digest)) == {"public": True}
    manifest = Manifest(data, Location(shown), public=public)
    return Fetched((manifest,), (Origin("url", shown, None, digest),))


def _download(source: UrlSource, ctx: Context, archive: bool) -> Reply:
    shown = redact(source.url)
    ctx.http.require_online(shown)
    headers = _with_environment(source.headers)
    with ctx.progress.task(f"Downloading {shown}"):
        reply = ctx.http.get(source.url, headers, limit=limits.MAX_SOURCE_BYTES, decode=not archive)
    if WEB_PAGE.match(reply.body):
        wanted = "a chart" if archive else "YAML"
        raise NodeimgError(f"{shown} serves a web page, not {wanted}", _instead_of_page(shown))
    if not reply.body.strip():
        raise NodeimgError(f"{shown} serves an empty file")
    refuse_lfs_pointer(reply.body, shown)
    return reply


def _instead_of_page(url: str) -> str:
    if match := re.fullmatch(r"https://github\.com/([^/]+/[^/]+)/blob/(.+)", url):
        return f"Use https://raw.githubusercontent.com/{match[1]}/{match[2]}"
    if "/-/blob/" in url:
        return f"Use {url.replace('/-/blob/', '/-/raw/')}"
    return "Use the address of the raw file. If this is a login page, send a token in `headers`."


def _with_environment(headers: Mapping[str, str]) -> dict[str, str]:
    def value_of(match: re.Match[str]) -> str:
        if not (name := match[1] or match[2]):
            return "$"
        if not os.environ.get(name):
            raise NodeimgError(f"a header names the environment variable {name}, which is not set")
        return os.environ[name].strip()

    filled = {name: _ENVIRONMENT.sub(value_of, text).strip() for name, text in headers.items()}
    for name, value in filled.items():
        if not (value.isascii() and value.isprintable()):
            raise NodeimgError(f"the header {name} holds a line break or a character beyond ASCII")
    return filled


def _is_public(source: UrlSource, reply: Reply) -> bool:
    """Whether anyone could download it. Through a proxy, only the names can tell."""
    parts = urlsplit(source.url)
    if source.headers or parts.query or "@" in parts.netloc:
        return False
    hosts = parts.hostname, urlsplit(reply.url).hostname, reply.address
    return all(_is_on_the_internet(host) for host in hosts if host)


def _is_on_the_internet(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_global
    except ValueError:
        return not _LOCAL_NAME.search(host.rstrip("."))
