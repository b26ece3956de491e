"""The Docker engine, or podman behind Docker's API, with its failures made into messages."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from nodeimg.oci.model import Platform
from nodeimg.support.errors import Unavailable
from nodeimg.support.reference import Reference

Json = dict[str, Any]

_CONNECT_SECONDS = 20


class Engine:
    """Connects when first used, to the engine that the `docker` command would use."""

    @cached_property
    def _api(self) -> Any:
        import docker

        host = os.environ.get("DOCKER_HOST", "")
        try:
            api: Any = docker.from_env(
                timeout=_CONNECT_SECONDS, use_ssh_client=host.startswith("ssh://")
            ).api
        except (docker.errors.DockerException, OSError, ValueError) as error:
            where = f" at {host}" if host else ""
            raise Unavailable(
                f"cannot reach the Docker engine{where}: {_reason(error)}",
                "Start Docker or set DOCKER_HOST. With --push or -o, a build needs no engine.",
            ) from error
        # Loading or saving gigabytes can keep the engine silent for minutes.
        api.timeout = None
        # The SDK would run every credential helper for each build, and stop at a broken one.
        # Our builds pull nothing, so they need no login.
        api._set_auth_headers = lambda headers: None
        return api

    @cached_property
    def platform(self) -> Platform:
        with _explained("report its version"):
            return Platform.of(self._api.version()["Arch"])

    def builds_for(self, platform: Platform) -> bool:
        """The containerd store does not unpack another platform's layers for its builder."""
        if platform.architecture == self.platform.architecture:
            return True
        with _explained("describe itself"):
            status = self._api.info().get("DriverStatus") or ()
        return ["driver-type", "io.containerd.snapshotter.v1"] not in status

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
        self, reference: Reference, platform: Platform, advance: Callable[[int], None]
    ) -> None:
        from docker.errors import DockerException

        def start(login: Json | None) -> Any:
            return self._api.pull(
                reference.name,
                reference.digest,
                stream=True,
                decode=True,
                auth_config=login,
                platform=str(platform),
            )

        with _explained(f"pull {reference}"):
            try:
                events = start(None)
            except DockerException as error:
                if isinstance(error, OSError):
                    raise
                # The credential helper is broken, and a public image needs none.
                events = start({})
            done: dict[str, int] = {}
            for event in _checked(events):
                if event.get("status") == "Downloading":
                    now = event.get("progressDetail", {}).get("current", 0)
                    advance(now - done.get(event["id"], 0))
                    done[event["id"]] = now

    def save(self, image: str) -> Iterator[bytes]:
        """The archive that `docker save` writes."""
        with _explained(f"export {image}"):
            yield from self._api.get_image(image, chunk_size=1 << 20)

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
