"""addons.yaml with its shorthands, `extends` and catalog entries resolved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from nodeimg.kube.model import Patch
from nodeimg.support.errors import Location
from nodeimg.support.reference import Reference

Phase = Literal["pre-network", "network", "addons"]
PHASES: tuple[Phase, ...] = ("pre-network", "network", "addons")
BUILT_IN_NEEDS = ("dns", "nodes")


@dataclass(frozen=True)
class PathSource:
    """A file, folder or glob, relative to `folder`."""

    pattern: str
    folder: Path
    at: Location


@dataclass(frozen=True)
class UrlSource:
    url: str = field(repr=False)
    at: Location
    sha256: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class InlineSource:
    """`at` is the first line of `text`."""

    name: str
    text: str
    at: Location


@dataclass(frozen=True)
class HelmSource:
    chart: str
    folder: Path
    at: Location
    repo: str | None = field(default=None, repr=False)
    version: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    values_files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class KustomizeSource:
    """A folder relative to `folder`, or a git URL."""

    target: str = field(repr=False)
    folder: Path
    at: Location


Source = PathSource | UrlSource | InlineSource | HelmSource | KustomizeSource


@dataclass(frozen=True)
class WaitSpec:
    """An extra readiness check, in the terms of `kubectl wait`."""

    resource: str
    selector: str | None = None
    namespace: str | None = None
    condition: str | None = None
    jsonpath: str | None = None
    at: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class IgnoreSpec:
    """Objects that need not get ready: `resource` is `kind` or `kind/name`, as kubectl takes it."""

    resource: str
    at: Location
    selector: str | None = None
    namespace: str | None = None


@dataclass(frozen=True)
class AddonSpec:
    """`name` is unique and matches [a-z0-9][a-z0-9._-]*. `needs` of None means all before it.

    `script_as_written` is `script` before its variables are filled.
    """

    name: str
    at: Location
    sources: tuple[Source, ...] = ()
    script: str | None = None
    script_as_written: str | None = field(default=None, repr=False)
    catalog: str | None = None
    namespace: str | None = None
    phase: Phase = "addons"
    needs: tuple[str, ...] | None = None
    vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    patches: tuple[Patch, ...] = ()
    wait: bool = True
    extra_waits: tuple[WaitSpec, ...] = ()
    ignored: tuple[IgnoreSpec, ...] = ()
    start: Literal["boot", "manual"] = "boot"
    timeout_seconds: int = 300
    bake_secrets: bool | tuple[str, ...] = False


@dataclass(frozen=True)
class ImageOptions:
    """`images: false` is `skip=("*",)`.

    `local` holds names and patterns, and `archives` the files that addons.yaml lists with them.
    `replace` maps an image's name to what takes its place. Images that match `volumes` keep their
    layers, to serve as image volumes, and those that match `copy` are copied rather than linked.
    `from_command_line` holds the replacements that --image gave.
    """

    extra: tuple[str, ...] = ()
    local: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    archives: tuple[Path, ...] = ()
    replace: tuple[tuple[str, str], ...] = ()
    volumes: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    from_command_line: tuple[str, ...] = ()

    def skips(self, image: str) -> bool:
        return Reference.parse(image).matches(self.skip)


@dataclass(frozen=True)
class FileSpec:
    """One regular file to bake in. `to` is absolute and normalised."""

    source: Path
    to: str
    mode: int
    at: Location
    bake_secrets: bool = False


@dataclass(frozen=True)
class Base:
    """The node image to build on. `kubernetes` is "1.34.3", or "1.34" where no patch is known.

    `named` is false for a default, which neither the user's file nor an option asked for.
    """

    reference: str
    kubernetes: str
    reason: str
    named: bool = True


@dataclass(frozen=True)
class StrayVariable:
    """A name given with --set that the config neither declares nor uses, though a manifest may.

    `unread` names a switched-off addon whose manifests may use it but are not at hand.
    """

    name: str
    known: tuple[str, ...]
    unread: str | None


@dataclass(frozen=True)
class Config:
    """`inputs` has each input's default, or None for one that is required."""

    base: Base
    addons: tuple[AddonSpec, ...] = ()
    images: ImageOptions = ImageOptions()
    files: tuple[FileSpec, ...] = ()
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    boot: Literal["quick", "stock"] = "quick"
    stray_variables: tuple[StrayVariable, ...] = ()
