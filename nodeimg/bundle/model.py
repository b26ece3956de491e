"""What the checked addons put into an image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from nodeimg.kube.model import Json
from nodeimg.sources.model import Origin
from nodeimg.support.errors import Location, Problem


@dataclass(frozen=True)
class AddonRecord:
    name: str
    phase: str
    objects: int
    origins: tuple[Origin, ...]


@dataclass(frozen=True)
class ImageUse:
    """An image as the user's input spells it, the first place that does, and all addons that do.

    `never_pulled`: a pod has the pull policy Never for it, so it does not mean a registry's copy.
    `as_volume`: a pod mounts it as an image volume.
    `in_user_namespace`: a pod with `hostUsers: false` runs or mounts it.
    `only_on`: the one architecture, such as arm64, to which all its pods are bound.
    """

    image: str
    at: Location | None
    addons: tuple[str, ...] = ()
    never_pulled: bool = False
    as_volume: bool = False
    in_user_namespace: bool = False
    only_on: str | None = None


@dataclass(frozen=True)
class AddonImages:
    """What one addon's objects say of images.

    `proxies` count only if some addon `injects`. What is `named` is from before `images.replace`.
    """

    uses: tuple[ImageUse, ...]
    candidates: frozenset[str]
    proxies: tuple[ImageUse, ...]
    injects: bool
    named: frozenset[str]
    named_in_parts: frozenset[str]


@dataclass(frozen=True)
class CheckedAddon:
    """`entry` is its line in plan.json. After an error that bears on it, it has none, nor files."""

    record: AddonRecord
    problems: tuple[Problem, ...]
    images: AddonImages
    entry: Json | None
    files: Mapping[str, bytes] = field(repr=False)


@dataclass(frozen=True)
class Bundle:
    """`files` lie under /user/addons, and are empty if `problems` holds an error.

    `images` are the ones to preload: those of the manifests less `images.skip`, then
    `images.extra` and the names, but not the patterns, in `images.local`. `unwatched` gives the
    addon, the object and the reason for each object whose readiness does not count.
    """

    addons: tuple[AddonRecord, ...]
    images: tuple[ImageUse, ...]
    image_candidates: tuple[str, ...]
    problems: tuple[Problem, ...]
    files: Mapping[str, bytes] = field(repr=False)
    unwatched: tuple[tuple[str, str, str], ...] = ()
