"""Authenticated requests to one registry."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from nodeimg.errors import Unavailable
from nodeimg.net import Http, Reply, Request, Stream, Transient, redact, retrying
from nodeimg.net.client import basic_auth, resolve_location
from nodeimg.net.urls import is_loopback, origin
from nodeimg.oci.credentials import Login, docker_folder, find_login
from nodeimg.oci.reference import DOCKER_HUB
from nodeimg.progress import Progress

Scopes = tuple[str, ...]
Body = bytes | Callable[[], Iterable[bytes]] | None

_PLAIN_HTTP = "NODEIMG_HTTP_REGISTRIES"
# A token may be near its end when issued, so one refusal of a new token is not final.
_LOGINS_PER_REQUEST = 3
_PARAMETER = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))')


def scope(repository: str, actions: str = "pull") -> str:
    return f"repository:{repository}:{actions}"


class Session:
    """Safe to use from any thread. Logs in when challenged, and again when a token expires."""

    def __init__(self, registry: str, http: Http, progress: Progress) -> None:
        self.registry, self._http, self._progress = registry, http, progress
        self._lock = threading.RLock()
        self._authorizations: dict[Scopes, str] = {}
        self._challenge = ""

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
            root = self._root
        url = target if "://" in target else root + target
        request = replace(self._request(method, url), headers=headers or {}, body=body)
        ours = origin(url) == origin(root)
        authorization = self._authorization(scopes) if ours else ""
        for logins_left in range(_LOGINS_PER_REQUEST, -1, -1):
            credentials = {"Authorization": authorization} if authorization else {}
            with self._http.open(replace(request, credentials=credentials)) as stream:
                # A challenge from where a redirect led must not draw out the login.
                if stream.status == 401 and logins_left and origin(stream.url) == origin(root):
                    challenge = stream.headers.get("www-authenticate", "")
                    renewed = self._authorization(scopes, challenge, refused=authorization)
                    if renewed != authorization:
                        authorization = renewed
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
            remedy = f"Check the name and your rights, and run `docker login {self.registry}`."
        elif reply.status == 404:
            remedy = "Check the name and the tag."
        return Unavailable(f"cannot {doing}: the registry answered {reason}", remedy)

    @cached_property
    def _root(self) -> str:
        host = "registry-1.docker.io" if self.registry == DOCKER_HUB else self.registry
        plain, secure = f"http://{host}/v2/", f"https://{host}/v2/"
        if self.registry in os.environ.get(_PLAIN_HTTP, "").replace(",", " ").split():
            return plain
        if is_loopback(urlsplit(plain).hostname or ""):
            return retrying(lambda: self._first_to_answer(plain, secure))
        return secure

    def _first_to_answer(self, plain: str, secure: str) -> str:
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

    @cached_property
    def _login(self) -> Login | None:
        return find_login(self.registry, self._progress.warn)

    def _authorization(self, scopes: Scopes, challenge: str = "", refused: str = "") -> str:
        """The header to send. Threads that were refused together share one new token."""
        with self._lock:
            self._challenge = challenge or self._challenge
            if self._authorizations.get(scopes, refused) == refused:
                self._authorizations[scopes] = self._answer(scopes)
            return self._authorizations[scopes]

    def _answer(self, scopes: Scopes) -> str:
        if re.search(r"(?i)(^|,)\s*bearer\s", self._challenge):
            return f"Bearer {self._token(scopes)}"
        if self._challenge and (login := self._login) and not login.identity_token:
            return basic_auth(login.user, login.password)
        return ""

    def _token(self, scopes: Scopes) -> str:
        reply = self._http.fetch(self._token_request(scopes))
        if reply.status != 200:
            raise self.refusal(f"log in to {self.registry}", reply)
        with suppress(ValueError, KeyError, AttributeError):
            answer = json.loads(reply.body)
            return str(answer.get("token") or answer["access_token"])
        raise Unavailable(f"cannot log in to {self.registry}: {redact(reply.url)} sent no token")

    def _token_request(self, scopes: Scopes) -> Request:
        offer = {key.lower(): a or b for key, a, b in _PARAMETER.findall(self._challenge)}
        realm, login = resolve_location(self._root, offer.get("realm", "")), self._login
        if login and self._root.startswith("https:") and not realm.startswith("https:"):
            raise Unavailable(f"{self.registry} asks for the login at {redact(realm)}, without TLS")
        service = {"service": offer["service"]} if "service" in offer else {}
        if login and login.identity_token:
            form = {
                **service,
                "scope": " ".join(scopes),
                "grant_type": "refresh_token",
                "refresh_token": login.identity_token,
                "client_id": "nodeimg",
            }
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            request = self._request("POST", realm)
            return replace(request, headers=headers, body=urlencode(form).encode())
        request = self._request("GET", with_query(realm, {**service, "scope": scopes}))
        if login:
            header = basic_auth(login.user, login.password)
            return replace(request, credentials={"Authorization": header})
        return request


def with_query(url: str, query: Mapping[str, str | Scopes]) -> str:
    """Adds to a URL's query, leaving what is there byte for byte."""
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query, doseq=True)}"
