"""The logins that `docker login` and `podman login` keep, and those that CI hands over."""

from __future__ import annotations

import base64
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache as once
from pathlib import Path
from typing import Any

from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import DOCKER_HUB

HUB_HOST = "registry-1.docker.io"
_HUB_IN_HELPERS = "https://index.docker.io/v1/"
# A helper may wait for the user to unlock a keychain.
_HELPER_SECONDS = 120


@dataclass(frozen=True)
class Login:
    """`identity_token` is exchanged for tokens, and `registry_token` is one.

    `source` says where the login was found.
    """

    source: str
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    registry_token: str = field(default="", repr=False)


def docker_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


class Logins:
    """Those for one registry. Safe to use from any thread; runs a credential helper only once.

    A broken file or helper only warns, since public images need no login.
    """

    def __init__(self, registry: str, warn: Callable[[str], None]) -> None:
        self._registry, self._warn = registry, once(warn)
        self._lock = threading.Lock()
        self._from_helper = once(self._ask_helper)
        self._find = once(self._search)

    def of(self, repository: str) -> Login | None:
        with self._lock:
            return self._find(repository)

    def _search(self, repository: str) -> Login | None:
        for source, read in _sources():
            try:
                if login := self._read(source, json.loads(read().strip() or "{}"), repository):
                    return login
            except (OSError, json.JSONDecodeError) as error:
                self._unreadable(source, str(error))
            except (ValueError, KeyError, TypeError, AttributeError):
                self._unreadable(source, "it is malformed")
        return None

    def _read(self, source: str, config: Mapping[str, Any], repository: str) -> Login | None:
        helpers = {_subject(key): name for key, name in (config.get("credHelpers") or {}).items()}
        helper = helpers.get(self._registry, config.get("credsStore"))
        if helper and (login := self._from_helper(f"docker-credential-{helper}")):
            return login
        entries = [(_subject(key), entry) for key, entry in (config.get("auths") or {}).items()]
        # podman keeps logins for parts of a registry. The longest match wins.
        for subject, entry in sorted(entries, key=lambda pair: -len(pair[0])):
            applies = f"{self._registry}/{repository}/".startswith(f"{subject}/")
            if applies and (login := _login(source, entry)):
                return login
        return None

    def _ask_helper(self, program: str) -> Login | None:
        from nodeimg.support.tools import ToolFailed, run_tool

        server = _HUB_IN_HELPERS if self._registry == DOCKER_HUB else self._registry
        try:
            output = run_tool([program, "get"], stdin=server.encode(), timeout=_HELPER_SECONDS)
            answer = json.loads(output)
            user, secret = answer["Username"], answer["Secret"]
        except ToolFailed as error:
            # Helpers complain on standard output.
            said = error.output.decode(errors="replace").strip()[:300] or error.said
            if "credentials not found" not in said:
                self._unreadable(program, said)
        except NodeimgError as error:
            self._unreadable(program, error.problems[0].message)
        except (ValueError, KeyError, TypeError):
            self._unreadable(program, "its answer is malformed")
        else:
            if user == "<token>":
                return Login(program, identity_token=secret)
            return Login(program, user, secret) if secret else None
        return None

    def _unreadable(self, source: str, reason: str) -> None:
        self._warn(f"cannot read the login for {self._registry} from {source}: {reason}")


def _sources() -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Where logins may be, the first to ask first."""
    if inline := os.environ.get("DOCKER_AUTH_CONFIG"):
        yield "DOCKER_AUTH_CONFIG", inline.encode
    files = [docker_folder() / "config.json"]
    if named := os.environ.get("REGISTRY_AUTH_FILE"):
        files.insert(0, Path(named))
    else:
        home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        folders = filter(None, (os.environ.get("XDG_RUNTIME_DIR"), home))
        files += (Path(folder, "containers/auth.json") for folder in folders)
    yield from ((str(path), path.read_bytes) for path in files if os.path.isfile(path))


def _subject(key: str) -> str:
    """The registry, or the part of one, that a key in `auths` stands for."""
    _, is_url, address = key.rpartition("://")
    host, _, path = address.rstrip("/").partition("/")
    host = DOCKER_HUB if host in ("index.docker.io", HUB_HOST) else host
    return host if is_url or re.fullmatch("(v[12])?", path) else f"{host}/{path}"


def _login(source: str, entry: Mapping[str, Any]) -> Login | None:
    fields = {key.lower(): str(value) for key, value in entry.items() if value}
    user, password = fields.get("username", ""), fields.get("password", "")
    if "auth" in fields:
        user, password = base64.b64decode(fields["auth"] + "==").decode().split(":", 1)
    tokens = fields.get("identitytoken", ""), fields.get("registrytoken", "")
    return Login(source, user, password, *tokens) if password or any(tokens) else None
