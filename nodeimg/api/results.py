"""What each job gives back. `--json` prints these, with their names in camel case."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nodeimg.support.errors import InvalidInput, NodeimgError, Problem

if TYPE_CHECKING:
    from nodeimg.cluster.apply import Changes

_IF_SET = {"only_if_set": True}


class Failure(InvalidInput):
    """An error that comes with the result as far as it got."""

    def __init__(self, error: NodeimgError, result: object) -> None:
        super().__init__(error.problems, error.code)
        self.result = result


@dataclass(frozen=True)
class Starter:
    """The files that `init` wrote, and the commands to run next."""

    written: tuple[Path, ...]
    next: tuple[str, ...]


@dataclass(frozen=True)
class AddonSummary:
    name: str
    phase: str
    objects: int


@dataclass(frozen=True)
class Unwatched:
    """An object that is applied, but whose readiness does not count."""

    addon: str
    object: str
    reason: str


@dataclass(frozen=True)
class Validation:
    valid: bool
    kubernetes: str | None
    addons: tuple[AddonSummary, ...] = ()
    objects: int = 0
    images: tuple[str, ...] = ()
    image_candidates: tuple[str, ...] = ()
    unwatched: tuple[Unwatched, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class PinChange:
    """A pin that was added (`old` is None), moved, or dropped (`new` is None)."""

    section: str
    key: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class LockUpdate:
    lock: Path
    changed: bool
    changes: tuple[PinChange, ...]
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class BaseSummary:
    """`local`: it came from the engine. `needs` is what the machine that boots it must have."""

    name: str
    digest: str | None
    kubernetes: str
    reason: str
    local: bool
    needs: str


@dataclass(frozen=True)
class PlatformSummary:
    platform: str
    added_bytes: int


@dataclass(frozen=True)
class ImageSummary:
    """`bytes` is the size of its layers where it came from."""

    name: str
    digest: str | None
    bytes: int


@dataclass(frozen=True)
class ImageContents:
    """What a node image was made of."""

    base: BaseSummary
    platforms: tuple[PlatformSummary, ...]
    addons: tuple[AddonSummary, ...]
    images: tuple[ImageSummary, ...]
    image_candidates: tuple[str, ...]
    problems: tuple[Problem, ...]
    lock_changed: bool
    seconds: float


@dataclass(frozen=True)
class BuiltImage(ImageContents):
    """`id` is set for an image in the engine, and `digest` for one in a registry or archive."""

    tags: tuple[str, ...]
    references: tuple[str, ...]
    archive: Path | None
    id: str | None = field(default=None, metadata=_IF_SET)
    digest: str | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class Rendering(ImageContents):
    dockerfile: Path


@dataclass(frozen=True)
class AddonState:
    """Each of the `causes` has `object` and `message`, and for a pod more."""

    name: str
    state: str
    seconds: float
    causes: tuple[Mapping[str, Any], ...]
    blocked_by: str | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class Verdict:
    """`state` is ready, failed or timeout, and `report` says it in words."""

    format: int
    state: str
    addons: tuple[AddonState, ...]
    causes: tuple[Mapping[str, Any], ...]
    unwatched: tuple[Unwatched, ...]
    notes: tuple[Mapping[str, str], ...]
    images: Mapping[str, Any] | None
    report: str


@dataclass(frozen=True)
class Applied:
    """What `up` or `apply` did, or after a dry run would do.

    `built` is set if a node image was built, and `changes` if the cluster was already there.
    """

    cluster: str
    created: bool = False
    built: BuiltImage | None = None
    changes: Changes | None = None
    images_sent: tuple[str, ...] = ()
    bytes_sent: int = 0
    verdict: Verdict | None = None
    logs: Path | None = None
    problems: tuple[Problem, ...] = ()
    seconds: float = 0


@dataclass(frozen=True)
class Learned:
    """`added` are the images that are new in `images.extra`."""

    addons: Path
    added: tuple[str, ...]


@dataclass(frozen=True)
class Trial:
    """A throwaway cluster's story. `image_id` is what the engine ran under the name `image`.

    The times count from the start of `kind create cluster`. `exit_code` is the command's.
    """

    image: str
    passed: bool = False
    image_id: str | None = None
    create_seconds: float | None = field(default=None, metadata=_IF_SET)
    ready_seconds: float | None = field(default=None, metadata=_IF_SET)
    addons: tuple[AddonState, ...] = ()
    pulled: tuple[str, ...] = ()
    learned: tuple[str, ...] = ()
    exit_code: int | None = field(default=None, metadata=_IF_SET)
    logs: Path | None = field(default=None, metadata=_IF_SET)
    problems: tuple[Problem, ...] = ()


def as_json(value: object) -> Any:
    """A result as plain data."""
    if isinstance(value, Problem):
        return {
            "severity": value.severity,
            "file": value.at.file if value.at else None,
            "line": value.at.line if value.at else None,
            "object": value.object,
            "field": value.field,
            "message": value.message,
            "remedy": value.remedy,
        }
    if is_dataclass(value):
        return {
            re.sub("_(.)", lambda found: found[1].upper(), one.name): as_json(content)
            for one in fields(value)
            if (content := getattr(value, one.name)) is not None or one.metadata != _IF_SET
        }
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value
