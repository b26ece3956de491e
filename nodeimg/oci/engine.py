"""The Docker engine, or podman behind Docker's API, with its failures made into messages."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import IO, Any

from nodeimg.oci.credentials import Login
from nodeimg.oci.mirrors import Mirror
from nodeimg.oci.model import Platform
from nodeimg.support.errors import Unavailable
from nodeimg.support.net.urls import redact, within
from nodeimg.support.reference import DOCKER_HUB, Reference

Json = dict[str, Any]

_CONNECT_SECONDS = 20


class NoEngine(Unavailable):
    """The engine cannot be reached."""


class Engine:
    """Connects when first used, to the engine that the `docker` command would use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @property
    def _api(self) -> Any:
        return self._connection[0]

    @property
    def platform(self) -> Platform:
        return Platform.of(self._connection[1]["Arch"])

    @cached_property
    def _connection(self) -> tuple[Any, Json]:
        """The SDK's client, and what the engine says of its version."""
        from docker import APIClient, ContextAPI
        from docker.constants import MINIMUM_DOCKER_API_VERSION
        from docker.errors import DockerException
        from docker.utils import kwargs_from_env

        host = ""
        try:
            settings: Json = dict(kwargs_from_env())
            if "base_url" not in settings:
                settings = ContextAPI.kwargs_from_context() | settings
            if (host := str(settings.get("base_url", ""))).startswith("ssh://"):
                from nodeimg.oci.ssh import connect

                api: Any = connect(host, _CONNECT_SECONDS)
            else:
                api = APIClient(
                    version=MINIMUM_DOCKER_API_VERSION, timeout=_CONNECT_SECONDS, **settings
                )
            # The engine is slow to answer this, so one answer serves the SDK and us.
            about = api.version(api_version=False)
            api._version = about["ApiVersion"]
        except (DockerException, OSError, ValueError, KeyError, Unavailable) as error:
            where = f" at {redact(host)}" if host else ""
            raise NoEngine(
                f"cannot reach the Docker engine{where}: {_reason(error)}",
                "Start Docker or set DOCKER_HOST. With --push or -o, a build needs no engine.",
            ) from error
        # Loading or saving gigabytes can keep the engine silent for minutes.
        api.timeout = None
        # The SDK would run every credential helper for each build, and stop at a broken one.
        # Our builds pull nothing, so they need no login.
        api._set_auth_headers = lambda headers: None
        return api, about

    def mirrors(self, registry: str) -> list[Mirror]:
        """Those that the engine pulls through. None if there is no engine."""
        listed = list(self._settings_for(registry).get("Mirrors") or ())
        if registry == DOCKER_HUB:
            listed += self._registry_settings.get("Mirrors") or ()
        return list(dict.fromkeys(filter(None, map(Mirror.parse, listed))))

    def allows_plain_http(self, registry: str) -> bool:
        """Whether it is among the engine's insecure registries."""
        listed = self._settings_for(registry).get("Secure") is False
        ranges = self._registry_settings.get("InsecureRegistryCIDRs") or ()
        return listed or within(re.sub(r":\d+$", "", registry).strip("[]"), *ranges)

    def _settings_for(self, registry: str) -> Json:
        with self._lock:
            return (self._registry_settings.get("IndexConfigs") or {}).get(registry) or {}

    @cached_property
    def _registry_settings(self) -> Json:
        with suppress(Unavailable), _explained("describe itself"):
            return self._api.info().get("RegistryConfig") or {}
        return {}

    def inspect(self, image: str) -> Json | None:
        """The engine's description of an image, by name or ID; None if it has no such image."""
        from docker.errors import NotFound

        with _explained(f"inspect {image}"), suppress(NotFound):
            return dict(self._api.inspect_image(image))
        return None

    def labelled(self, label: str, value: str) -> list[Json]:
        """Summaries of the images with this label, the untagged and intermediate ones too."""
        with _explained("list its images"):
            return list(self._api.images(all=True, filters={"label": f"{label}={value}"}))

    def pull(
        self,
        reference: Reference,
        platform: Platform,
        login: Login | None,
        advance: Callable[[int], None],
    ) -> None:
        with _explained(f"pull {reference}"):
            events = self._api.pull(
                reference.name,
                reference.digest,
                stream=True,
                decode=True,
                auth_config=_auth_config(login) if login else {},
                platform=str(platform),
            )
            done: dict[str, int] = {}
            for event in _checked(events):
                if event.get("status") == "Downloading":
                    now = event.get("progressDetail", {}).get("current", 0)
                    advance(now - done.get(event["id"], 0))
                    done[event["id"]] = now

    @contextmanager
    def save(self, image: str) -> Iterator[IO[bytes]]:
        """The archive that `docker save` writes. Leaving the block stops the engine's work."""
        api = self._api
        with _explained(f"export {image}"):
            # The SDK's get_image cannot be stopped, and gives the engine's 32 KiB chunks singly.
            url = api._url("/images/{0}/get", image)
            with api.get(url, stream=True, headers={"Accept-Encoding": "identity"}) as response:
                api._raise_for_status(response)
                yield response.raw

    def load(self, archive: Iterator[bytes]) -> str:
        """Loads an archive of one unnamed image, and gives its ID."""
        with _explained("load the image's layers"):
            events = _checked(self._api.load_image(archive, quiet=True))
            lines = "".join(event.get("stream", "") for event in events).splitlines()
            # The containerd store says that unpacking failed, and then reports success.
            if not lines or any(not line.startswith("Loaded image") for line in lines):
                raise _Refused(" ".join(lines) or "it gave no answer")
            return lines[-1].split()[-1]

    def build(self, context: Iterator[bytes], platform: Platform) -> str:
        """Builds the Dockerfile in a tar, and gives the ID of the untagged result."""
        with _explained("build the image"):
            events = self._api.build(
                fileobj=context,
                custom_context=True,
                platform=str(platform),
                rm=True,
                forcerm=True,
                use_config_proxy=False,
                decode=True,
            )
            built = [
                event["aux"]["ID"] for event in _checked(events) if "ID" in event.get("aux", ())
            ]
            if not built:
                raise _Refused("it stopped before the end")
            return str(built[-1])

    def tag(self, image: str, tag: Reference) -> None:
        with _explained(f"tag the image as {tag}"):
            self._api.tag(image, tag.name, tag.tag, force=True)

    def discard(self, image: str) -> None:
        """Removes an image of our own making, unless something has come to depend on it."""
        with suppress(Unavailable), _explained(f"remove {image}"):
            self._api.remove_image(image, noprune=True)


def layers_of(description: Mapping[str, Any]) -> tuple[str, ...]:
    """The diff IDs in what `Engine.inspect` gave."""
    return tuple(description.get("RootFS", {}).get("Layers") or ())


def _auth_config(login: Login) -> Json:
    return {
        "username": login.user,
        "password": login.password,
        "identitytoken": login.identity_token,
        "registrytoken": login.registry_token,
    }


class _Refused(Exception):
    """A failure that the engine reported inside a successful HTTP response."""


def _checked(events: Iterable[Json]) -> Iterator[Json]:
    for event in events:
        if message := event.get("error") or (event.get("errorDetail") or {}).get("message"):
            raise _Refused(message)
        yield event


@contextmanager
def _explained(action: str) -> Iterator[None]:
    from docker.errors import DockerException, StreamParseError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (_Refused, DockerException, StreamParseError, HTTPError, OSError) as error:
        reason = _reason(error)
        full = "no space left" in reason.lower()
        remedy = "Free some of the engine's disk: see `docker system df`." if full else None
        raise Unavailable(f"the engine failed to {action}: {reason}", remedy) from error


def _reason(error: BaseException) -> str:
    """The engine's own words, or the innermost of the errors that the SDK wraps in each other."""
    while not (explanation := getattr(error, "explanation", None)):
        if (inner := error.__cause__ or error.__context__) is None:
            return (getattr(error, "strerror", None) or str(error)).strip()
        error = inner
    return str(explanation).strip()
