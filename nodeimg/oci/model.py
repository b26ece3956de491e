"""The parts of a container image."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from nodeimg.support.reference import Reference


@dataclass(frozen=True)
class Platform:
    """Always Linux. `architecture` is Go's name for it: amd64, arm64."""

    architecture: str
    variant: str | None = None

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
class Document:
    """An index, manifest or config, byte for byte as its source serves it."""

    descriptor: Descriptor
    data: bytes


@dataclass(frozen=True)
class Image:
    """One platform of an image. `reference.digest` names the index if any, else the manifest."""

    reference: Reference
    platform: Platform
    index: Document | None
    manifest: Document
    config: Document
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
