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
from nodeimg.support.net import Http, Reply, Request, redact
from nodeimg.support.net.client import basic_auth, resolve_location
from nodeimg.support.net.urls import with_query

Scopes = tuple[str, ...]

_BEARER = re.compile(r"(?i)(^|,)\s*bearer\s")
_PARAMETER = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))')


def scope(repository: str, actions: str = "pull") -> str:
    return f"repository:{repository}:{actions}"


def repository_of(scopes: Scopes) -> str:
    """The one that a request is for."""
    return scopes[0].split(":")[1]


def login_remedy(registry: str, login: Login | None) -> str:
    if login:
        sent = f"The login from {login.source} was sent."
        return f"{sent} Check the name and your rights, or run `docker login {registry}` again."
    return f"No login for {registry} was found. Check the name, or run `docker login {registry}`."


class Authorizer:
    """The Authorization headers for one server. `route` is a request for its /v2/.

    `login` gives the one for a repository.
    """

    def __init__(
        self, name: str, route: Request, http: Http, login: Callable[[str], Login | None]
    ) -> None:
        self._name, self._route, self._http, self._login = name, route, http, login
        self._locks: dict[Scopes | Login, threading.Lock] = {}
        self._headers: dict[Scopes, str] = {}
        self._first_replies: dict[Login, Reply] = {}
        self._challenge = ""

    def header(self, scopes: Scopes, challenge: str = "", refused: str = "") -> str:
        """Empty if there is nothing to offer. Threads refused together share one new token."""
        self._challenge = challenge or self._challenge
        with self._locks.setdefault(scopes, threading.Lock()):
            if self._challenge and self._headers.get(scopes, refused) == refused:
                login = self._login(repository_of(scopes))
                self._headers[scopes] = self._answer(_with_demanded(scopes, challenge), login)
            return self._headers.get(scopes, "")

    def _answer(self, scopes: Scopes, login: Login | None) -> str:
        if login and login.registry_token:
            return f"Bearer {login.registry_token}"
        if _BEARER.search(self._challenge):
            return f"Bearer {self._token(scopes, login)}"
        if not login or login.identity_token:
            return ""
        header = basic_auth(login.user, login.password)
        self._try_first(login, replace(self._route, credentials={"Authorization": header}))
        return header

    def _try_first(self, login: Login, request: Request) -> Reply | None:
        """Sends the request if it is the login's first. Raises if the first was refused.

        The others wait for it, since a wrong password that is tried again can lock the account.
        """
        reply = None
        with self._locks.setdefault(login, threading.Lock()):
            if login not in self._first_replies:
                reply = self._first_replies[login] = self._http.fetch(request)
        if (first := self._first_replies[login]).status == 401:
            raise Unavailable(
                f"{self._name} refused the login from {login.source}: {first.summary}",
                f"Run `docker login {self._name}` again.",
            )
        return reply

    def _token(self, scopes: Scopes, login: Login | None) -> str:
        request = self._token_request(scopes, login)
        reply = (login and self._try_first(login, request)) or self._http.fetch(request)
        with suppress(ValueError, KeyError, AttributeError):
            answer = json.loads(reply.body)
            return str(answer.get("token") or answer["access_token"])
        raise Unavailable(
            f"cannot get a token for {', '.join(scopes)} on {self._name}: "
            f"{redact(reply.url)} answered {reply.summary} and sent none",
            login_remedy(self._name, login),
        )

    def _token_request(self, scopes: Scopes, login: Login | None) -> Request:
        offer = _parameters(self._challenge)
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
