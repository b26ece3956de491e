"""The parts of a container image."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nodeimg.support.errors import ExitCode, NodeimgError
from nodeimg.support.reference import Reference

_GO_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_BASELINE_VARIANTS = {"amd64": "v1", "arm64": "v8"}


@dataclass(frozen=True)
class Platform:
    """Always Linux. `architecture` is Go's name for it: amd64, arm64."""

    architecture: str
    variant: str | None = None

    @classmethod
    def of(cls, architecture: str, variant: str | None = None) -> Platform:
        """In one spelling, so that linux/aarch64, linux/arm64 and linux/arm64/v8 are equal."""
        architecture = _GO_NAMES.get(architecture, architecture)
        implied = not variant or variant == _BASELINE_VARIANTS.get(architecture)
        return cls(architecture, None if implied else variant)

    @classmethod
    def parse(cls, text: str) -> Platform:
        if not (match := re.fullmatch(r"linux/([a-z0-9_-]+)(?:/(v\d+))?", text.strip().lower())):
            raise NodeimgError(
                f"{text!r} is not a Linux platform such as linux/amd64 or linux/arm64",
                code=ExitCode.USAGE,
            )
        return cls.of(match[1], match[2])

    @classmethod
    def parse_all(cls, values: Iterable[str]) -> list[Platform]:
        """Splits values at commas. Sorted, so that their order does not change an index."""
        return sorted({cls.parse(part) for value in values for part in value.split(",")}, key=str)

    @classmethod
    def host(cls) -> Platform:
        return cls.of(os.uname().machine)

    def __str__(self) -> str:
        return "/".join(filter(None, ("linux", self.architecture, self.variant)))


@dataclass(frozen=True)
class Descriptor:
    media_type: str
    digest: str
    size: int

    @property
    def layout_path(self) -> str:
        """Where an OCI layout holds the blob."""
        return f"blobs/{self.digest.replace(':', '/')}"


@dataclass(frozen=True)
class JsonBlob:
    """An index, manifest or config, byte for byte as its source serves it."""

    descriptor: Descriptor
    data: bytes


@dataclass(frozen=True)
class Image:
    """One platform of an image. `reference.digest` names the index if any, else the manifest."""

    reference: Reference
    platform: Platform
    index: JsonBlob | None
    manifest: JsonBlob
    config: JsonBlob
    layers: tuple[Descriptor, ...]
    diff_ids: tuple[str, ...]

    @property
    def labels(self) -> dict[str, str]:
        settings = json.loads(self.config.data).get("config") or {}
        return settings.get("Labels") or {}


@dataclass(frozen=True)
class Layer:
    """A deterministic, uncompressed tar in the cache. `name` is safe as a file name."""

    name: str
    path: Path
    diff_id: str
    size: int
