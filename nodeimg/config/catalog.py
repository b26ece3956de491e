"""The built-in addons: one file each in addons/, with the versions that suit each Kubernetes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.resources import CATALOG
from nodeimg.support.spelling import closest

_VERSION = re.compile(r"v?([0-9]{1,9}\.[0-9]{1,9})(\.[0-9]{1,9}(-[0-9A-Za-z.]+)?)?")


@dataclass(frozen=True)
class ListedVersion:
    """A listed version, and the first and last Kubernetes that its makers support it on.

    `parts` holds the versions of other projects that it is installed with.
    """

    version: str
    oldest: str
    newest: str | None
    sha256: str | None
    images: tuple[str, ...]
    parts: Mapping[str, str]

    @property
    def kubernetes(self) -> str:
        return f"{self.oldest} to {self.newest}" if self.newest else f"{self.oldest} and later"

    def supports(self, kubernetes: str) -> bool:
        return _minor(self.oldest) <= _minor(kubernetes) <= _minor(self.newest or kubernetes)


@dataclass(frozen=True)
class Listing:
    """One file of the catalog, with `releases` newest first.

    `provides` is what only one addon of a cluster can; `ports` want mapping to the host.
    `since` is the oldest version that the settings fit.
    """

    name: str
    path: Path
    summary: str
    upstream: str
    notes: str
    provides: str | None
    ports: tuple[int, ...]
    since: str
    brings: str | None
    releases: tuple[ListedVersion, ...]
    addon: Mapping[str, Any]

    def default(self, kubernetes: str | None) -> ListedVersion:
        """The newest release that supports this Kubernetes, else the one that comes nearest."""
        if kubernetes is None:
            return self.releases[0]
        supported = [r for r in self.releases if r.supports(kubernetes)]
        old_enough = [r for r in self.releases if _minor(r.oldest) <= _minor(kubernetes)]
        return (supported or old_enough or self.releases[-1:])[0]


@dataclass(frozen=True)
class CatalogEntry:
    """`addon` is in the long form of addons.yaml. `images` are needed, though in no pod spec.

    `brings` names an entry of the same version that must be installed first.
    """

    name: str
    version: str
    path: Path
    addon: dict[str, Any]
    images: tuple[str, ...]
    warning: str | None
    brings: str | None = None


@cache
def names() -> list[str]:
    return sorted(path.stem for path in CATALOG.glob("*.yaml"))


def listing(name: str, at: Location | None = None) -> Listing:
    if name not in names():
        raise NodeimgError(f"the catalog has no addon {name!r}", _suggestion(name), at=at)
    return _read(name)


def entry(name_and_version: str, kubernetes: str | None, at: Location | None) -> CatalogEntry:
    """Resolves `name`, `name@1.2` or `name@1.2.3` for this Kubernetes, or for the newest."""
    name, has_version, wanted = name_and_version.partition("@")
    found = listing(name, at)
    version = _full_version(found, wanted, at) if has_version else found.default(kubernetes).version
    release = _nearest(found, version)
    versions = {"version": version} | {f"version.{k}": v for k, v in release.parts.items()}
    addon = {"name": name, **_fill(found.addon, versions)}
    if "patches" in addon:
        addon["patches"] = [patch for patch in addon["patches"] if _fits(patch, version)]
    if release.sha256 and version == release.version:
        addon["manifests"][0] = {"url": addon["manifests"][0], "sha256": release.sha256}
    warning = _mismatch(found, release, version, kubernetes) if kubernetes else None
    images = tuple(_fill(list(release.images), versions))
    return CatalogEntry(name, version, found.path, addon, images, warning, found.brings)


def refuse_rivals(chosen: Iterable[tuple[str, Location | None]]) -> None:
    """Fails if two of these entries, each `name` or `name@version`, provide the same thing."""
    providers: dict[str, str] = {}
    for name_and_version, at in chosen:
        found = listing(name_and_version.partition("@")[0], at)
        if found.provides and providers.setdefault(found.provides, found.name) != found.name:
            raise NodeimgError(
                f"{providers[found.provides]} and {found.name} both provide {found.provides}",
                "Keep one of them.",
                at=at,
            )


@cache
def _read(name: str) -> Listing:
    path = CATALOG / f"{name}.yaml"
    data = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    releases = tuple(
        ListedVersion(
            version=row["version"],
            oldest=row["kubernetes"]["min"],
            newest=row["kubernetes"].get("max"),
            sha256=row.get("sha256"),
            images=tuple(row.get("images", data.get("images", ()))),
            parts=row.get("parts", {}),
        )
        for row in data["versions"]
    )
    return Listing(
        name=name,
        path=path,
        summary=data["summary"],
        upstream=data["upstream"],
        notes=data["notes"],
        provides=data.get("provides"),
        ports=tuple(data.get("ports", ())),
        since=data.get("since", "0.0.0"),
        brings=data.get("brings"),
        releases=releases,
        addon=data["addon"],
    )


def _suggestion(name: str) -> str:
    word = name.lower()
    longer = [known for known in names() if len(word) > 2 and word in known]
    if close := closest(word, names()) or " or ".join(longer):
        return f"Did you mean {close}?"
    return f"`nodeimg catalog` lists them. For a folder of your own, write {name}/"


def _full_version(found: Listing, wanted: str, at: Location | None) -> str:
    if match := _VERSION.fullmatch(wanted):
        if match[2] and _numbers(wanted) < _numbers(found.since):
            raise NodeimgError(
                f"the catalog's {found.name} fits {found.since} and later, not {wanted}",
                "Take a later version, or list that release's manifest or chart yourself.",
                at=at,
            )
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


def _nearest(found: Listing, version: str) -> ListedVersion:
    """The release whose settings serve `version`: the newest of its minor or an earlier one."""
    earlier = (r for r in found.releases if _minor(r.version) <= _minor(version))
    return next(earlier, found.releases[-1])


def _mismatch(found: Listing, release: ListedVersion, version: str, kubernetes: str) -> str | None:
    fixed = [image for image in release.images if "${version}" not in image]
    if fixed and version != release.version:
        return (
            f"{found.name} {version} may run other images than {', '.join(fixed)}, "
            f"which are those of {release.version}: add its own to images.extra"
        )
    if release.parts and _minor(release.version) != _minor(version):
        parts = ", ".join(f"{name} {part}" for name, part in release.parts.items())
        return f"{found.name} {version} gets the parts of {release.version}: {parts}"
    if _minor(release.version) != _minor(version) or release.supports(kubernetes):
        return None
    text = f"{found.name} {version} supports Kubernetes {release.kubernetes}, not {kubernetes}"
    default = found.default(kubernetes)
    if default.supports(kubernetes):
        return f"{text}; {found.name}@{default.version} does"
    # Past the newest Kubernetes that any release names, the user has nothing better to take.
    return None if release is default and _minor(kubernetes) > _minor(release.oldest) else text


def _fits(patch: dict[str, Any], version: str) -> bool:
    """Takes `since`, which only the catalog knows, out of the patch."""
    return _numbers(version) >= _numbers(patch.pop("since", "0.0.0"))


def _fill(value: Any, versions: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return re.sub(r"\$\{(version[.\w-]*)\}", lambda match: versions[match[1]], value)
    if isinstance(value, list):
        return [_fill(item, versions) for item in value]
    if isinstance(value, Mapping):
        return {key: _fill(item, versions) for key, item in value.items()}
    return value


def _minor(version: str) -> tuple[int, ...]:
    return _numbers(version)[:2]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.removeprefix("v").partition("-")[0].split(".")))
