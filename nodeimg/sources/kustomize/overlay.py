"""Everything that a kustomization reads, gathered so that kustomize can run on a copy.

Since the copy is all that kustomize sees, its digest is a sound cache key, and whatever is remote
has gone through the lock and the cache first.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodeimg.config.git_urls import parse_remote
from nodeimg.kube.jsonout import dump_json
from nodeimg.sources.paths import KUSTOMIZATIONS, kustomization_in
from nodeimg.support import disk, limits
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml.documents import load_documents

_PLUGINS = {"generators", "transformers", "validators"}
_BASES = {"resources", "bases", "components", *_PLUGINS}
_FILES = {"crds", "configurations", "patchesStrategicMerge", "patches", "path", "paths"}
_FILES |= {"files", "envs", "env", "targetFilePath"}
_FREE_FORM = {"metadata", "commonAnnotations", "commonLabels", "annotations", "labels", "options"}


@dataclass(frozen=True)
class Link:
    """A remote file or repository, and the path at which the rewritten kustomization expects it.

    If it `may_be_git`, it is expected at the folder that the URL names, below `path`.
    """

    path: str
    url: str = field(repr=False)
    may_be_git: bool


@dataclass(frozen=True)
class Overlay:
    """Paths are relative to the top of the tree that was read."""

    files: dict[str, bytes] = field(repr=False)
    links: tuple[Link, ...]


def gather(folder: Path, top: Path, label: str | None = None) -> Overlay:
    """Reads nothing outside `top`. Messages call it `label`, if that is given."""
    reader = _Reader(top.resolve(), label)
    reader.enter(folder.resolve(), None)
    return Overlay(reader.files, tuple(reader.links))


def _direct(text: str, target: Path, root: Path) -> str:
    """The copy holds no link, and no folder that a path merely passes through."""
    shortest = os.path.relpath(target, root)
    return text if os.path.normpath(text) == shortest else shortest


class _Reader:
    def __init__(self, top: Path, label: str | None) -> None:
        self._top, self._label = top, label
        self._entered: set[tuple[Path, Path | None]] = set()
        self._size = 0
        self.files: dict[str, bytes] = {}
        self.links: list[Link] = []

    def enter(self, folder: Path, plugin_root: Path | None) -> None:
        """With `plugin_root`, the folder's resources configure plugins that run from there."""
        if (folder, plugin_root) in self._entered:
            return
        self._entered.add((folder, plugin_root))
        if not kustomization_in(folder):
            raise NodeimgError(
                f"{self._shown(folder)} has no kustomization.yaml",
                "A folder of plain manifests goes under `manifests`.",
            )
        for file in (folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()):
            self._config(file, folder, plugin_root)

    def _config(self, file: Path, root: Path, plugin_root: Path | None = None) -> None:
        """A kustomization or a plugin's settings. It is rewritten only if a reference changes."""
        at = Location(self._shown(file))
        documents = load_documents(self._copy(file), at)
        values = [document.value for document in documents]
        for document in documents:
            if isinstance(document.value, dict) and document.value.get("helmCharts"):
                remedy = "List the chart as an addon with `helm:`, and change it with `patches`."
                message = "`helmCharts` in a kustomization is not supported"
                raise NodeimgError(message, remedy, at=document.at(["helmCharts"]))
        if (followed := self._follow(values, "", root, plugin_root)) != values:
            self.files[self._name(file)] = b"\n---\n".join(map(dump_json, followed))

    def _follow(self, value: Any, key: str, root: Path, plugin_root: Path | None) -> Any:
        if isinstance(value, list):
            return [self._follow(item, key, root, plugin_root) for item in value]
        if isinstance(value, dict) and key not in _FREE_FORM:
            return {k: self._follow(item, k, root, plugin_root) for k, item in value.items()}
        if not isinstance(value, str) or key not in _BASES | _FILES:
            return value
        if key in _PLUGINS and ("\n" in value or value.startswith("{")):
            inline = [d.value for d in load_documents(value.encode(), Location(self._shown(root)))]
            followed = self._follow(inline, "", root, None)
            rewritten = b"\n---\n".join(map(dump_json, followed)).decode()
            return value if followed == inline else rewritten
        if key == "files":
            return self._keyed_file(value, root)
        return self._reference(value, key, root, root if key in _PLUGINS else plugin_root)

    def _keyed_file(self, text: str, root: Path) -> str:
        """`key=path`, or a path whose last step is the key."""
        key, _, path = text.partition("=") if "=" in text else (text.rpartition("/")[2], "", text)
        followed = self._reference(path, "files", root, None)
        return text if followed == path else f"{key}={followed}"

    def _reference(self, text: str, key: str, root: Path, plugin_root: Path | None) -> str:
        path = root / text
        remote = parse_remote(text) if key in _BASES else None
        if remote and (remote.explicit or remote.reads_as != "file") and not os.path.exists(path):
            if ".." in remote.folder.split("/"):
                raise NodeimgError(f"{remote.location} leads out of the repository")
            return f"{self._link(text, root, may_be_git=True)}/{remote.folder}".rstrip("/")
        if text.startswith(("http://", "https://")):
            return self._link(text, root, may_be_git=False)
        if os.path.isabs(text):
            return text
        if key in _BASES and os.path.isdir(path):
            real = self._confined(path)
            self.enter(real, plugin_root)
            return _direct(text, real, root)
        if os.path.isfile(path):
            file = Path(os.path.normpath(path))
            if key in _BASES and plugin_root:
                self._config(file, plugin_root)
            else:
                self._copy(file)
            return _direct(text, file, root)
        if key in _BASES:
            raise NodeimgError(f"{self._shown(path)}, named by a kustomization, does not exist")
        return text

    def _link(self, url: str, root: Path, *, may_be_git: bool) -> str:
        name = f".remote-{len(self.links)}"
        self.links.append(Link(self._name(root / name), url, may_be_git))
        return name

    def _copy(self, file: Path) -> bytes:
        self._confined(file)
        data = disk.read_file(file, None)
        if self._name(file) not in self.files:
            self.files[self._name(file)] = data
            self._size += len(data)
        if self._size > limits.MAX_SOURCE_BYTES:
            raise limits.too_large(Location(self._shown(file.parent)))
        return data

    def _confined(self, path: Path) -> Path:
        real = path.resolve()
        if not all(p.is_relative_to(self._top) for p in (real, Path(os.path.normpath(path)))):
            raise NodeimgError(f"{self._shown(path)} leads out of the repository")
        return real

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._top))

    def _shown(self, path: Path) -> str:
        if self._label:
            return f"{self._label}//{os.path.relpath(path, self._top)}"
        return disk.shown(path)
