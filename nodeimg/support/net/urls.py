"""Questions about URLs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode, urlsplit

from nodeimg.support.redaction import without_login


def redact(url: str) -> str:
    """The URL without its user info, query and fragment, any of which may be a credential."""
    if scheme := re.match(r"[\w+.:-]+://", url):
        url = scheme[0] + without_login(url[scheme.end() :])
    return re.split(r"[?#]", url, maxsplit=1)[0]


def origin(url: str) -> tuple[str, str | None, int | None]:
    """What two URLs must share for one to get the other's credentials."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def with_query(url: str, query: Mapping[str, str | Sequence[str]]) -> str:
    """Adds to a URL's query, leaving what is there byte for byte."""
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query, doseq=True)}"


def is_loopback(host: str) -> bool:
    return host == "localhost" or host.endswith(".localhost") or within(host, "127.0.0.0/8", "::1")


def within(host: str, *networks: str) -> bool:
    """Whether `host` is an address in one of the networks. Names match nothing."""
    import ipaddress

    def contains(network: str) -> bool:
        try:
            return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
        except ValueError:
            return False

    return any(map(contains, networks))
