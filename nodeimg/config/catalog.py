"""The built-in addons: one file each in addons/, with the versions that suit each Kubernetes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from nodeimg.errors import Location, NodeimgError
from nodeimg.resources import CATALOG

_VERSION = re.compile(r"v?([0-9]{1,9}\.[0-9]{1,9})(\.[0-9]{1,9}(-[0-9A-Za-z.]+)?)?")


@dataclass(frozen=True)
class Release:
    """A listed version, and the first and last Kubernetes that its makers support it on."""

    version: str
    oldest: str
    newest: str | None
    sha256: str | None
    addon: Mapping[str, Any]
    images: tuple[str, ...]

    @property
    def kubernetes(self) -> str:
        return f"{self.oldest} to {self.newest}" if self.newest else f"{self.oldest} and later"

    def supports(self, kubernetes: str) -> bool:
        return _minor(self.oldest) <= _minor(kubernetes) <= _minor(self.newest or kubernetes)


@dataclass(frozen=True)
class Listing:
    """One file of the catalog. `releases` are newest first; `ports` want mapping to the host."""

    name: str
    path: Path
    summary: str
    upstream: str
    notes: str
    ports: tuple[int, ...]
    releases: tuple[Release, ...]

    def default(self, kubernetes: str) -> Release:
        """The newest release that supports this Kubernetes, else the one that comes nearest."""
        supported = [r for r in self.releases if r.supports(kubernetes)]
        old_enough = [r for r in self.releases if _minor(r.oldest) <= _minor(kubernetes)]
        return (supported or old_enough or self.releases[-1:])[0]


@dataclass(frozen=True)
class CatalogEntry:
    """`addon` is in the long form of addons.yaml. `images` are needed, though in no pod spec."""

    name: str
    version: str
    path: Path
    addon: dict[str, Any]
    images: tuple[str, ...]
    warning: str | None


def names() -> list[str]:
    return sorted(path.stem for path in CATALOG.glob("*.yaml"))


def listing(name: str, at: Location | None = None) -> Listing:
    if name not in names():
        raise NodeimgError(f"the catalog has no addon {name!r}", _suggestion(name), at=at)
    return _read(name)


def entry(name_and_version: str, kubernetes: str, at: Location | None) -> CatalogEntry:
    """Resolves `name`, `name@1.2` or `name@1.2.3` for a base of this Kubernetes version."""
    name, has_version, wanted = name_and_version.partition("@")
    found = listing(name, at)
    version = _full_version(found, wanted, at) if has_version else found.default(kubernetes).version
    release = _nearest(found, version)
    addon = {"name": name, **_fill(release.addon, version)}
    if release.sha256 and version == release.version:
        addon["manifests"][0] = {"url": addon["manifests"][0], "sha256": release.sha256}
    images = tuple(_fill(list(release.images), version))
    warning = _mismatch(found, release, version, kubernetes)
    return CatalogEntry(name, version, found.path, addon, images, warning)


@cache
def _read(name: str) -> Listing:
    path = CATALOG / f"{name}.yaml"
    data = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    releases = tuple(
        Release(
            version=row["version"],
            oldest=row["kubernetes"]["min"],
            newest=row["kubernetes"].get("max"),
            sha256=row.get("sha256"),
            addon={**data["addon"], **row.get("addon", {})},
            images=tuple(row.get("images", data.get("images", ()))),
        )
        for row in data["versions"]
    )
    ports = tuple(data.get("ports", ()))
    return Listing(name, path, data["summary"], data["upstream"], data["notes"], ports, releases)


def _suggestion(name: str) -> str:
    word = name.lower()
    close = get_close_matches(word, names(), n=1, cutoff=0.7)
    close = close or [known for known in names() if len(word) > 2 and word in known]
    if close:
        return f"Did you mean {' or '.join(close)}?"
    return f"`nodeimg catalog` lists them. For a folder of your own, write {name}/"


def _full_version(found: Listing, wanted: str, at: Location | None) -> str:
    if match := _VERSION.fullmatch(wanted):
        if match[2]:
            return wanted.removeprefix("v")
        for release in found.releases:
            if _minor(release.version) == _minor(match[1]):
                return release.version
    listed = ", ".join(release.version for release in found.releases)
    raise NodeimgError(
        f"the catalog has no version {wanted!r} of {found.name}",
        f"Take one of {listed}, or give all three numbers of another release.",
        at=at,
    )


def _nearest(found: Listing, version: str) -> Release:
    """The release whose settings serve `version`: the newest of its minor or an earlier one."""
    earlier = (r for r in found.releases if _minor(r.version) <= _minor(version))
    return next(earlier, found.releases[-1])


def _mismatch(found: Listing, release: Release, version: str, kubernetes: str) -> str | None:
    if _minor(release.version) != _minor(version) or release.supports(kubernetes):
        return None
    text = f"{found.name} {version} supports Kubernetes {release.kubernetes}, not {kubernetes}"
    default = found.default(kubernetes)
    return f"{text}; {found.name}@{default.version} does" if default.supports(kubernetes) else text


def _fill(value: Any, version: str) -> Any:
    if isinstance(value, str):
        return value.replace("${version}", version)
    if isinstance(value, list):
        return [_fill(item, version) for item in value]
    if isinstance(value, Mapping):
        return {key: _fill(item, version) for key, item in value.items()}
    return value


def _minor(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in version.removeprefix("v").split(".")[:2])
