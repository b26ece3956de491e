"""Manifests from a file, a folder or a glob."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from nodeimg.config.model import PathSource
from nodeimg.sources.model import Fetched, Manifest, Origin
from nodeimg.support import disk, limits
from nodeimg.support.errors import Location, NodeimgError

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)


def fetch_path(source: PathSource) -> Fetched:
    path = source.folder / source.pattern
    swept = path.is_dir() or (disk.is_glob(source.pattern) and not path.exists())
    files = list(_sweep(source)) if swept else [path]
    if not files:
        raise NodeimgError(
            f"{disk.shown(path)} has no {', '.join(disk.MANIFEST_ENDINGS)} file",
            "A path is relative to the file that names it.",
            at=source.at,
        )
    manifests = tuple(_read(files, source, swept))
    digest = hashlib.sha256()
    for manifest in manifests:
        digest.update(manifest.data)
    origin = Origin(
        "path", disk.recorded(source.pattern, source.folder), None, f"sha256:{digest.hexdigest()}"
    )
    return Fetched(manifests, (origin,))


def _sweep(source: PathSource) -> Iterator[Path]:
    """Each file once, however many links lead to it."""
    seen: set[str] = set()

    def was_seen(path: Path) -> bool:
        if not (path.is_dir() or path.name.lower().endswith(disk.MANIFEST_ENDINGS)):
            return False
        known = (real := os.path.realpath(path)) in seen
        seen.add(real)
        return known

    whole = source.folder / source.pattern
    matches = [whole] if whole.is_dir() else disk.expand(source.folder, source.pattern)
    for match in (match for match in matches if not was_seen(match)):
        for path in disk.walk(match, hidden=False, skip=was_seen):
            _refuse_tool_input(path, source)
            if path.name.lower().endswith(disk.MANIFEST_ENDINGS):
                yield path


def _refuse_tool_input(path: Path, source: PathSource) -> None:
    """Taking the files of a chart or an overlay one by one would bake something else than meant."""
    if path.name not in ("Chart.yaml", *KUSTOMIZATIONS):
        return
    folder = disk.shown(path.parent)
    if path.name == "Chart.yaml":
        remedy = "List it by itself, as `helm: {chart: PATH}`."
        raise NodeimgError(f"{folder} is a Helm chart, not plain manifests", remedy, at=source.at)
    if path.parent != _glob_folder(source):
        remedy = "List that folder by itself to have it built, or use a glob that leaves it out."
        raise NodeimgError(f"{folder} holds a kustomization", remedy, at=source.at)


def _glob_folder(source: PathSource) -> Path:
    """`dir/*.yaml` asks for the files themselves, whatever lies among them."""
    return (source.folder / source.pattern).parent


def _read(files: Sequence[Path], source: PathSource, swept: bool) -> Iterator[Manifest]:
    size = 0
    for file in files:
        if swept and not file.is_file():
            raise disk.missing(file, source.at)
        if swept and file.name in KUSTOMIZATIONS:
            continue
        data = disk.read_file(file, source.at)
        if (size := size + len(data)) > limits.MAX_SOURCE_BYTES:
            raise limits.too_large(source.at)
        yield Manifest(data, Location(disk.shown(file)), swept=swept)
