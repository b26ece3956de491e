"""The logins that `docker login` and `podman login` keep."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Login:
    """With `identity_token`, the user and password are empty."""

    user: str = field(repr=False)
    password: str = field(repr=False)
    identity_token: str = field(repr=False)


def docker_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def find_login(registry: str, warn: Callable[[str], None]) -> Login | None:
    """A broken file or helper only warns: public images need no login."""
    from docker.errors import DockerException

    for path in filter(os.path.isfile, _login_files()):
        try:
            if login := _read(path, registry):
                return login
        except (DockerException, OSError, json.JSONDecodeError) as error:
            warn(f"cannot read the login for {registry} through {path}: {error}")
        except (ValueError, KeyError, TypeError, AttributeError):
            warn(f"cannot read the login for {registry} through {path}: it is malformed")
    return None


def _login_files() -> list[Path]:
    files = [docker_folder() / "config.json"]
    if named := os.environ.get("REGISTRY_AUTH_FILE"):
        return [Path(named), *files]
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        files.append(Path(runtime, "containers/auth.json"))
    return [*files, Path.home() / ".config/containers/auth.json"]


def _read(path: Path, registry: str) -> Login | None:
    from docker.auth import AuthConfig

    config = json.loads(path.read_bytes().strip() or "{}")
    # The SDK fails on the empty values that some tools write.
    auths = {
        host: {key: value for key, value in entry.items() if value}
        for host, entry in (config.get("auths") or {}).items()
    }
    logins = AuthConfig(
        {
            "auths": AuthConfig.parse_auth(auths),
            "credsStore": config.get("credsStore") or None,
            "credHelpers": config.get("credHelpers") or {},
        }
    )
    with warnings.catch_warnings(action="ignore"):
        entry = logins.resolve_authconfig(registry) or {}
    found = {key.lower(): value for key, value in entry.items()}
    values = [found.get(key) or "" for key in ("username", "password", "identitytoken")]
    return Login(*values) if any(values) else None
