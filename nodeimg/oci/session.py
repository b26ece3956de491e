"""Authenticated requests to one registry."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from nodeimg.oci.auth import Authorizer, Scopes, login_remedy
from nodeimg.oci.credentials import Login, docker_folder, find_login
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
    """Safe to use from any thread. Logs in when challenged, and again when a token expires."""

    def __init__(self, registry: str, http: Http, progress: Progress) -> None:
        self.registry, self._http, self._progress = registry, http, progress
        self._lock = threading.Lock()
        self._authorizers: dict[object, Authorizer] = {}
        self._logins: list[Login | None] = []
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

    def refusal(self, doing: str, reply: Reply) -> Unavailable:
        """The error for an unwelcome reply, in the registry's own words where it has any."""
        reason = f"{reply.status} {reply.reason}"
        with suppress(ValueError, KeyError, TypeError, IndexError):
            reason += f" ({json.loads(reply.body)['errors'][0]['message'][:300]})"
        remedy = None
        if reply.status in (401, 403):
            remedy = login_remedy(self.registry)
        elif reply.status == 404:
            remedy = "Check the name and the tag."
        return Unavailable(f"cannot {doing}: the registry answered {reason}", remedy)

    def _authorizer(self, url: str) -> Authorizer:
        """A server to which the registry sends us on gets anonymous tokens, never the login."""
        login = self._login if origin(url) == origin(self._root) else lambda: None
        new = Authorizer(self.registry, self._request("GET", url), self._http, login)
        return self._authorizers.setdefault(origin(url), new)

    def _login(self) -> Login | None:
        with self._lock:
            self._logins = self._logins or [find_login(self.registry, self._progress.warn)]
            return self._logins[0]

    def _find_root(self) -> str:
        host = "registry-1.docker.io" if self.registry == DOCKER_HUB else self.registry
        plain, secure = f"http://{host}/v2/", f"https://{host}/v2/"
        local = is_loopback(host_of(secure))
        if self.registry in os.environ.get(_PLAIN_HTTP, "").replace(",", " ").split():
            return plain
        return retrying(lambda: self._first_to_answer(plain, secure)) if local else secure

    def _first_to_answer(self, plain: str, secure: str) -> str:
        """A TLS server answers plain HTTP with 400, or hangs up."""
        try:
            return plain if self._ping(plain) != 400 else secure
        except Transient:
            with suppress(Transient):
                self._ping(secure)
                return secure
            raise

    def _ping(self, url: str) -> int:
        with self._http.open(self._request("GET", url)) as stream:
            return stream.read().status

    def _request(self, method: str, url: str) -> Request:
        homes = (Path("/etc/docker"), docker_folder(), Path("/etc/containers"))
        folders = [home / "certs.d" / self.registry for home in homes]
        certs = tuple(filter(os.path.isdir, folders))
        return Request(method, url, certs=certs, proxy_loopback=False)
