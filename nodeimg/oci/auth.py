"""Answering a server's Basic and Bearer challenges."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode

from nodeimg.oci.credentials import Login
from nodeimg.support.errors import Unavailable
from nodeimg.support.net import Http, Request, redact
from nodeimg.support.net.client import basic_auth, resolve_location
from nodeimg.support.net.urls import with_query

Scopes = tuple[str, ...]

_BEARER = re.compile(r"(?i)(^|,)\s*bearer\s")
_PARAMETER = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))')


def scope(repository: str, actions: str = "pull") -> str:
    return f"repository:{repository}:{actions}"


def login_remedy(registry: str) -> str:
    return f"Check the name and your rights, and run `docker login {registry}`."


class Authorizer:
    """The Authorization headers for one server. `route` says how to reach its token service."""

    def __init__(
        self, name: str, route: Request, http: Http, login: Callable[[], Login | None]
    ) -> None:
        self._name, self._route, self._http, self._login = name, route, http, login
        self._locks: dict[Scopes, threading.Lock] = {}
        self._headers: dict[Scopes, str] = {}
        self._challenge = ""

    def header(self, scopes: Scopes, challenge: str = "", refused: str = "") -> str:
        """Empty if there is nothing to offer. Threads refused together share one new token."""
        self._challenge = challenge or self._challenge
        with self._locks.setdefault(scopes, threading.Lock()):
            if self._headers.get(scopes, refused) == refused:
                self._headers[scopes] = self._answer(_with_demanded(scopes, challenge))
            return self._headers[scopes]

    def _answer(self, scopes: Scopes) -> str:
        if _BEARER.search(self._challenge):
            return f"Bearer {self._token(scopes)}"
        if self._challenge and (login := self._login()) and not login.identity_token:
            return basic_auth(login.user, login.password)
        return ""

    def _token(self, scopes: Scopes) -> str:
        reply = self._http.fetch(self._token_request(scopes))
        with suppress(ValueError, KeyError, AttributeError):
            answer = json.loads(reply.body)
            return str(answer.get("token") or answer["access_token"])
        raise Unavailable(
            f"cannot get a token for {', '.join(scopes)} on {self._name}: "
            f"{redact(reply.url)} answered {reply.status} {reply.reason} and sent none",
            login_remedy(self._name),
        )

    def _token_request(self, scopes: Scopes) -> Request:
        offer, login = _parameters(self._challenge), self._login()
        realm = resolve_location(self._route.url, offer.get("realm", ""))
        if login and self._route.url.startswith("https:") and not realm.startswith("https:"):
            raise Unavailable(f"{self._name} asks for the login at {redact(realm)}, without TLS")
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
            body = urlencode(form).encode()
            return replace(self._route, method="POST", url=realm, headers=headers, body=body)
        credentials = {"Authorization": basic_auth(login.user, login.password)} if login else {}
        url = with_query(realm, {**service, "scope": scopes})
        return replace(self._route, url=url, credentials=credentials)


def _parameters(challenge: str) -> dict[str, str]:
    return {key.lower(): quoted or bare for key, quoted, bare in _PARAMETER.findall(challenge)}


def _with_demanded(scopes: Scopes, challenge: str) -> Scopes:
    """A gateway may know a repository by another name than the one in the URL."""
    resources = {known.rpartition(":")[0] for known in scopes}
    demanded = _parameters(challenge).get("scope", "").split()
    return (*(other for other in demanded if other.rpartition(":")[0] not in resources), *scopes)
