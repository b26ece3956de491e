"""Which node image to build on, and the Kubernetes version that it holds."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from nodeimg.config.located import Located
from nodeimg.config.model import Base
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference

NODE_IMAGES = Path(__file__).with_name("node-images.json")
REPOSITORY = "kindest/node"

DetectVersion = Callable[[str], str | None]
DefaultBase = Callable[[], str | None]

# The Kubernetes of each kind release's default image, from its pkg/apis/config/defaults/image.go.
_KIND_DEFAULTS = {
    "0.20": "1.27.3",
    "0.21": "1.29.1",
    "0.22": "1.29.2",
    "0.23": "1.30.0",
    "0.24": "1.31.0",
    "0.25": "1.31.2",
    "0.26": "1.32.0",
    "0.27": "1.32.2",
    "0.28": "1.33.1",
    "0.29": "1.33.1",
    "0.30": "1.34.0",
    "0.31": "1.35.0",
    "0.32": "1.36.1",
    "0.33": "1.37.0",
}

_VERSION = re.compile(r"(?<![0-9.])1\.[0-9]{2}(\.[0-9]{1,3})?(?![0-9])")
_STATED = re.compile(r"v?(1\.[0-9]+(\.[0-9]+)?)")
# A base may hold a Kubernetes somewhat older or newer than any in the table.
_MINORS_AROUND = 6


@cache
def known_images() -> dict[str, str]:
    """The digest of kindest/node for each version, oldest first."""
    table = json.loads(NODE_IMAGES.read_bytes())
    return {version: table[version] for version in sorted(table, key=_numbers)}


def newest_base() -> Base:
    return replace(_stock(list(known_images())[-1], "the newest that nodeimg knows"), named=False)


def running_base(version: str) -> Base:
    """Stands for a cluster that is up, whose API server says `version`. Nothing is built on it."""
    if not (match := _STATED.match(version)):
        raise NodeimgError(f"the cluster gives {version!r} as its version, which is not 1.N")
    return _stock(match[1], "the cluster runs it")


def default_image_of_kind(kind_version: str) -> str | None:
    """Takes `0.31.0` or all that `kind version` prints. None for a kind that is not listed."""
    match = re.search(r"[0-9]+\.[0-9]+", kind_version)
    version = _KIND_DEFAULTS.get(match[0]) if match else None
    return _stock(version, "").reference if version else None


@dataclass(frozen=True)
class HostNeeds:
    """What a base asks of the machine that makes the cluster. `kind` is the least version."""

    kind: tuple[int, int] | None
    cgroup_v2: bool

    def __str__(self) -> str:
        """Such as "kind 0.32 or later and cgroup v2". Empty if it asks for nothing."""
        kind = "kind {}.{} or later".format(*self.kind) if self.kind else None
        return " and ".join(filter(None, [kind, "cgroup v2" if self.cgroup_v2 else None]))


def host_needs(kubernetes: str) -> HostNeeds:
    """What `kind create cluster` needs for a base that holds this Kubernetes.

    kubeadm 1.37 refuses the v1beta3 config that kind wrote before 0.32. From 1.35 on, the kubelet
    does not start on cgroup v1 unless a kind config sets `failCgroupV1: false`, as kind does not.
    """
    minor = _numbers(kubernetes.removeprefix("v"))[:2]
    return HostNeeds((0, 32) if minor >= (1, 37) else None, minor >= (1, 35))


@dataclass(frozen=True)
class BaseChooser:
    """`pinned` are the bases that the lock holds. The others are as in `load_config`."""

    pinned: Collection[str]
    default_base: DefaultBase | None
    detect_version: DetectVersion | None
    progress: Progress

    def choose(
        self,
        flag: str | None,
        base: Located | None,
        kubernetes: Located | None,
        tags: Sequence[str],
    ) -> Base:
        stated = kubernetes.text.removeprefix("v") if kubernetes else None
        warn = self.progress.warn
        if flag:
            chosen = self._custom(flag, "--base names it", stated)
        elif base:
            chosen = self._custom(base.text, f"{base.at} names it", stated)
            if stated and _differ(stated, chosen.kubernetes):
                warn(f"`kubernetes` is {stated}, but `base` wins: {chosen.kubernetes}")
        elif kubernetes and stated:
            chosen = self._for_version(stated, kubernetes)
        elif tagged := self._for_tags(tags):
            chosen = tagged
        elif self.default_base and (image := self.default_base()):
            chosen = replace(self._custom(image, "nothing names a version", None), named=False)
        else:
            chosen = newest_base()
        for tag in tags:
            if (named := version_in(tag)) and _differ(named, chosen.kubernetes):
                warn(f"{tag} says Kubernetes {named}, but its base holds {chosen.kubernetes}")
        return chosen

    def _for_version(self, version: str, given: Located) -> Base:
        reason = f"{given.at} asks for Kubernetes {version}"
        if version.count(".") == 2:
            return _stock(version, reason)
        if patch := self._patch_of(version):
            return _stock(patch, reason)
        minors = ", ".join(dict.fromkeys(map(_minor, known_images())))
        raise given.error(
            f"nodeimg knows no node image for Kubernetes {version}",
            f"Take one of {minors}. "
            "For another, give all three numbers, or name an image in `base`.",
        )

    def _for_tags(self, tags: Sequence[str]) -> Base | None:
        for tag in tags:
            if named := version_in(tag):
                version = named if named in known_images() else self._patch_of(_minor(named))
                if version:
                    return _stock(version, f"the tag {tag} names Kubernetes {named}")
        return None

    def _custom(self, image: str, reason: str, stated: str | None) -> Base:
        reference = Reference.parse(image)
        by_digest = {digest: version for version, digest in known_images().items()}
        version = by_digest.get(reference.digest or "") or version_in(image)
        # Upstream has no tag for a minor version.
        is_upstream = reference.name == f"docker.io/{REPOSITORY}" and not reference.digest
        if is_upstream and (patch := self._patch_of((reference.tag or "").removeprefix("v"))):
            return _stock(patch, reason)
        version = version or stated or (self.detect_version(image) if self.detect_version else None)
        if match := _STATED.match((version or "").strip()):
            return Base(image, match[1], reason)
        assumed = newest_base().kubernetes
        self.progress.warn(
            f"cannot tell which Kubernetes {image} holds, so checks assume {assumed}. "
            "Say which with `kubernetes:`"
        )
        return Base(image, assumed, reason)

    def _patch_of(self, minor: str) -> str | None:
        """The newest that the lock holds, so that a longer table moves no build, or else of all."""
        patches = [version for version in known_images() if _minor(version) == minor]
        held = [one for one in patches if f"docker.io/{_stock(one, '').reference}" in self.pinned]
        return next(reversed(held or patches), None)


def _stock(version: str, reason: str) -> Base:
    digest = known_images().get(version)
    return Base(f"{REPOSITORY}:v{version}" + (f"@{digest}" if digest else ""), version, reason)


def version_in(image: str) -> str | None:
    """The Kubernetes version in an image's tag, if it has one that is plausible."""
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    minors = [_numbers(version)[1] for version in known_images()]
    for match in _VERSION.finditer(tag):
        if minors[0] - _MINORS_AROUND <= _numbers(match[0])[1] <= minors[-1] + _MINORS_AROUND:
            return match[0]
    return None


def _differ(one: str, other: str) -> bool:
    return any(a != b for a, b in zip(_numbers(one), _numbers(other), strict=False))


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
