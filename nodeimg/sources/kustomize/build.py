"""Building a kustomization with the real tool, once for each set of inputs."""

from __future__ import annotations

import base64
import json
import os
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nodeimg.config.git_urls import Remote, parse_remote
from nodeimg.config.model import KustomizeSource, UrlSource
from nodeimg.sources.kustomize.git import fetch_overlay, lock_key
from nodeimg.sources.kustomize.overlay import Link, Overlay, gather
from nodeimg.sources.masking import masked, secrets_in_kustomization
from nodeimg.sources.model import Fetched, Manifest, Origin
from nodeimg.sources.pins import Pins
from nodeimg.sources.urls import fetch_url
from nodeimg.support import disk
from nodeimg.support.cache import digest_of
from nodeimg.support.context import Context
from nodeimg.support.errors import InvalidInput, Location, NodeimgError
from nodeimg.support.memo import memo_key, tool_version
from nodeimg.support.placeholders import PLACEHOLDER
from nodeimg.support.tools import ToolFailed, find_tool, run_tool
from nodeimg.support.yaml.documents import load_documents


def fetch_kustomization(source: KustomizeSource, pins: Pins, ctx: Context) -> Fetched:
    tree = _Tree(source.at, pins, ctx)
    path = source.folder / source.target
    remote = None if os.path.exists(path) else parse_remote(source.target)
    if remote:
        tree.add_repository(remote, "", ())
        name, root, top = remote.location, remote.folder, f"{remote.shown}/"
        origins = tree.origins
    else:
        folder = _local_folder(path, source.at)
        tree.add(gather(folder, Path("/")), "", ())
        common, root = tree.cut_to_common_folder(folder)
        name, top = disk.shown(folder), disk.shown(common)
        location = disk.recorded(source.target, source.folder)
        origins = [Origin("kustomize", location, None, tree.digest()), *tree.origins]

    def build() -> bytes:
        with ctx.progress.task(f"Building kustomization {name}"):
            output = _build(tree.files, root, top, ctx)
        if any(b"secretGenerator" in data for data in tree.files.values()):
            _refuse_encoded_placeholders(output, source.at)
        return output

    version = tool_version(ctx.cache, "kustomize", "kubectl")
    blob = ctx.cache.memo(
        memo_key("kustomize", version, tree.digest(), root), lambda out: out.write(build())
    )
    manifest = Manifest(blob.path.read_bytes(), Location(f"{name} (built)"))
    return Fetched((manifest,), tuple(dict.fromkeys(origins)))


def _local_folder(path: Path, at: Location) -> Path:
    if ":/" in str(path):
        message = "this is not the URL of a git repository"
        raise NodeimgError(message, "Write it as https://host/owner/repo.git//folder?ref=TAG")
    if not os.path.exists(path):
        raise disk.missing(path, at)
    return path if path.is_dir() else path.parent


@dataclass
class _Tree:
    """The files that kustomize will see, with what was remote put in its place."""

    at: Location
    pins: Pins
    ctx: Context
    files: dict[str, bytes] = field(default_factory=dict)
    origins: list[Origin] = field(default_factory=list)

    def add(self, overlay: Overlay, prefix: str, within: tuple[Origin, ...]) -> None:
        self.files |= {posixpath.join(prefix, name): data for name, data in overlay.files.items()}
        for link in overlay.links:
            path = posixpath.join(prefix, link.path)
            if not (link.may_be_git and (remote := parse_remote(link.url))):
                self._add_download(link, path)
            elif remote.explicit:
                self.add_repository(remote, path, within)
            else:
                self._add_file_or_repository(link, remote, path, within)

    def add_repository(self, remote: Remote, prefix: str, within: tuple[Origin, ...]) -> None:
        overlay, origin = fetch_overlay(remote, self.pins, self.ctx)
        if origin in within:
            raise NodeimgError(f"{remote.location} has itself among its bases")
        self.origins.append(origin)
        self.add(overlay, prefix, (*within, origin))

    def cut_to_common_folder(self, root: Path) -> tuple[Path, str]:
        """So that the digest does not depend on where the user's checkout lies."""
        common = Path("/", posixpath.commonpath([posixpath.dirname(name) for name in self.files]))
        self.files = {os.path.relpath(f"/{n}", common): data for n, data in self.files.items()}
        return common, os.path.relpath(root.resolve(), common)

    def digest(self) -> str:
        listing = sorted((name, digest_of(data)) for name, data in self.files.items())
        return digest_of(json.dumps(listing).encode())

    def _add_file_or_repository(
        self, link: Link, remote: Remote, path: str, within: tuple[Origin, ...]
    ) -> None:
        """Kustomize tries such a URL both ways. Once it is pinned, the lock says which it is."""
        file = posixpath.normpath(posixpath.join(path, remote.folder))
        ways = {
            ("urls", self.pins.url_key(UrlSource(link.url, self.at))): (
                lambda: self._add_download(link, file)
            ),
            ("git", lock_key(remote)): lambda: self.add_repository(remote, path, within),
        }
        slots = [*ways][:: -1 if remote.reads_as == "repository" else 1]
        failures: list[NodeimgError] = []
        for slot in [slot for slot in slots if self.ctx.lock.pinned(*slot)] or slots:
            try:
                return ways[slot]()
            except NodeimgError as error:
                failures.append(error)
        problems = (problem for error in failures for problem in error.problems)
        raise InvalidInput(dict.fromkeys(problems), max(error.code for error in failures))

    def _add_download(self, link: Link, path: str) -> None:
        fetched = fetch_url(UrlSource(link.url, self.at), self.pins, self.ctx)
        self.files[path] = fetched.manifests[0].data
        self.origins += fetched.origins


def _build(files: dict[str, bytes], root: str, top: str, ctx: Context) -> bytes:
    program = find_tool("kustomize", "kubectl")
    verb = "kustomize" if Path(program).name == "kubectl" else "build"
    with ctx.cache.scratch() as scratch:
        for name, data in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        try:
            return run_tool([program, verb, "."], scratch / root)
        except ToolFailed as error:
            said = masked(error, secrets_in_kustomization(files)).replace(
                str(scratch.resolve()), top
            )
            raise NodeimgError(f"kustomize failed: {_cause(said)}") from None


def _cause(said: str) -> str:
    """Kustomize tries each folder as a file first, and reports that at every level."""
    noise = (
        r"accumulating resources: accumulation err='.*?(must resolve to a file|is a directory)': "
    )
    return re.sub(noise, "", said)


def _refuse_encoded_placeholders(output: bytes, at: Location) -> None:
    """A secretGenerator hides what it is given in base64, where only an input is filled."""
    secrets = (d.value for d in load_documents(output, at) if d.value.get("kind") == "Secret")
    for secret in secrets:
        for encoded in (secret.get("data") or {}).values():
            with suppress(ValueError):
                for found in PLACEHOLDER.finditer(base64.b64decode(str(encoded)).decode()):
                    if found["escape"]:
                        continue
                    raise NodeimgError(
                        f"kustomize encodes {found[0]} in Secret {secret['metadata']['name']}, "
                        "where it cannot be filled",
                        "Write that Secret as a manifest with `stringData`.",
                    )
