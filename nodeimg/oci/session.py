"""Authenticated requests to one registry."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from nodeimg.oci.auth import Authorizer, Scopes, login_remedy
from nodeimg.oci.credentials import HUB_HOST, Logins, docker_folder
from nodeimg.support.errors import Unavailable
from nodeimg.support.net import Http, Reply, Request, Stream, Transient, retrying
from nodeimg.support.net.client import host_of
from nodeimg.support.net.urls import is_loopback, origin
from nodeimg.support.progress import Progress
from nodeimg.support.reference import DOCKER_HUB

Body = bytes | Callable[[], Iterable[bytes]] | None

_PLAIN_HTTP = "NODEIMG_HTTP_REGISTRIES"
# A token may be near its end when issued, so one refusal of a new token is not final.
_LOGINS_PER_REQUEST = 3


class Session:
    """Safe to use from any thread. Logs in when challenged, and again when a token expires.

    `may_be_plain` is asked whether a registry that has no TLS may be reached without.
    """

    def __init__(
        self, registry: str, http: Http, progress: Progress, may_be_plain: Callable[[], bool]
    ) -> None:
        self.registry, self.logins = registry, Logins(registry, progress.warn)
        self._http, self._may_be_plain = http, may_be_plain
        self._lock = threading.Lock()
        self._authorizers: dict[object, Authorizer] = {}
        self._root = ""

    def fetch(
        self,
        method: str,
        target: str,
        scopes: Scopes,
        headers: Mapping[str, str] | None = None,
        body: Body = None,
    ) -> Reply:
        def attempt() -> Reply:
            with self.open(method, target, scopes, headers, body) as stream:
                return stream.read()

        return retrying(attempt)

    @contextmanager
    def open(
        self,
        method: str,
        target: str,
        scopes: Scopes,
        headers: Mapping[str, str] | None = None,
        body: Body = None,
    ) -> Iterator[Stream]:
        """One try at `target`: a path below /v2/, or a URL that the registry gave."""
        with self._lock:
            self._root = self._root or self._find_root()
        url = target if "://" in target else self._root + target
        authorization = self._authorizer(url).header(scopes)
        for logins_left in range(_LOGINS_PER_REQUEST, -1, -1):
            credentials = {"Authorization": authorization} if authorization else {}
            request = replace(self._request(method, url), headers=headers or {}, body=body)
            with self._http.open(replace(request, credentials=credentials)) as stream:
                if stream.status == 401 and logins_left:
                    sent = authorization if origin(stream.url) == origin(url) else ""
                    url, challenge = stream.url, stream.headers.get("www-authenticate", "")
                    authorization = self._authorizer(url).header(scopes, challenge, refused=sent)
                    if authorization != sent:
                        stream.read()
                        continue
                yield stream
                return

    def refusal(self, doing: str, repository: str, reply: Reply) -> Unavailable:
        """The error for an unwelcome reply, in the registry's own words where it has any."""
        remedy = None
        if reply.status in (401, 403):
            remedy = login_remedy(self.registry, self.logins.of(repository))
        elif reply.status == 404:
            remedy = "Check the name and the tag."
        return Unavailable(f"cannot {doing}: the registry answered {reply.summary}", remedy)

    def _authorizer(self, url: str) -> Authorizer:
        """A server to which the registry sends us on gets anonymous tokens, never the login."""
        ours = origin(url) == origin(self._root)
        route = self._request("GET", self._root if ours else url)
        new = Authorizer(
            self.registry, route, self._http, self.logins.of if ours else lambda _: None
        )
        return self._authorizers.setdefault(origin(url), new)

    def _find_root(self) -> str:
        host = HUB_HOST if self.registry == DOCKER_HUB else self.registry
        plain, secure = f"http://{host}/v2/", f"https://{host}/v2/"
        if self.registry in os.environ.get(_PLAIN_HTTP, "").replace(",", " ").split():
            return plain
        if is_loopback(host_of(secure)):
            return retrying(lambda: self._first_to_answer(plain, secure))
        if self._may_be_plain():
            return retrying(lambda: self._first_to_answer(secure, plain))
        return secure

    def _first_to_answer(self, first: str, second: str) -> str:
        """A TLS server answers plain HTTP with 400, or hangs up."""
        try:
            return first if self._ping(first) != 400 else second
        except Transient as error:
            if error.rate_limited:
                raise
            with suppress(Transient):
                self._ping(second)
                return second
            raise

    def _ping(self, url: str) -> int:
        with self._http.open(self._request("GET", url)) as stream:
            return stream.read().status

    def _request(self, method: str, url: str) -> Request:
        homes = (Path("/etc/docker"), docker_folder(), Path("/etc/containers"))
        folders = [home / "certs.d" / self.registry for home in homes]
        certs = tuple(filter(os.path.isdir, folders))
        return Request(method, url, certs=certs, proxy_loopback=False)
