"""What each job gives back. `--json` prints these, with their names in camel case."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from nodeimg.support.errors import InvalidInput, NodeimgError, Problem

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
class Validation:
    """`unwatched` names the objects that get applied, but whose readiness nodeimg cannot judge."""

    valid: bool
    kubernetes: str | None
    addons: tuple[AddonSummary, ...] = ()
    objects: int = 0
    images: tuple[str, ...] = ()
    image_candidates: tuple[str, ...] = ()
    unwatched: tuple[str, ...] = ()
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
    needs: tuple[str, ...]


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
class Contents:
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
class BuiltImage(Contents):
    """`id` is set for an image in the engine, and `digest` for one in a registry or archive."""

    tags: tuple[str, ...]
    references: tuple[str, ...]
    archive: Path | None
    id: str | None = field(default=None, metadata=_IF_SET)
    digest: str | None = field(default=None, metadata=_IF_SET)


@dataclass(frozen=True)
class Rendering(Contents):
    dockerfile: Path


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
