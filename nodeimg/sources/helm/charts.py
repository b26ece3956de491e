"""Finding a chart: on disk, at a URL, in an HTTP repository or in an OCI registry."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from nodeimg.config.model import HelmSource, UrlSource
from nodeimg.sources.helm import repositories
from nodeimg.sources.helm.files import Files, digest, pack, read_folder, unpack
from nodeimg.sources.model import Origin
from nodeimg.sources.pins import Pins
from nodeimg.sources.urls import fetch_url
from nodeimg.support import disk
from nodeimg.support.cache import Blob, digest_of
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.net import redact

_EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")


@dataclass(frozen=True)
class Chart:
    """`origins` are its own, then those of the dependencies fetched for it.

    Their digests cover all that `files` gives.
    """

    origins: tuple[Origin, ...]
    files: Callable[[], Files]

    @property
    def shown(self) -> str:
        return self.origins[0].location


def find_chart(source: HelmSource, pins: Pins, ctx: Context) -> Chart:
    if source.repo and "://" in source.chart:
        raise NodeimgError("`chart` is a whole address, so it takes no `repo`")
    if source.repo or source.chart.startswith("oci://"):
        return _published(source, pins, ctx)
    if source.chart.startswith(("http://", "https://")):
        fetched = fetch_url(UrlSource(source.chart, source.at), pins, ctx, archive=True)
        chart = _archived(fetched.manifests[0].data, redact(source.chart))
    else:
        chart = _local(source, pins, ctx, ())
    version = chart.origins[0].version or ""
    if source.version and source.version.removeprefix("v") != version.removeprefix("v"):
        raise NodeimgError(
            f"{chart.shown} is version {version}, not {source.version}",
            "Remove `version`: it picks a chart from a repository or a registry.",
        )
    return chart


def _archived(archive: bytes, shown: str) -> Chart:
    origin = Origin("helm", shown, _archive_version(archive, shown), digest_of(archive))
    return Chart((origin,), lambda: dict(unpack(archive, shown)))


def _local(source: HelmSource, pins: Pins, ctx: Context, within: tuple[Path, ...]) -> Chart:
    """`within` are the folders of the charts that depend on this one."""
    path, shown = source.folder / source.chart, disk.recorded(source.chart, source.folder)
    if not path.exists():
        problem = disk.missing(path, source.at).problems[0]
        remedy = "For a published chart, give its repository's URL in `repo`."
        raise NodeimgError(problem.message, f"{problem.remedy} {remedy}")
    if not path.is_dir():
        return _archived(disk.read_file(path, source.at), shown)
    if not (path / "Chart.yaml").is_file():
        raise NodeimgError(f"{disk.shown(path)} is no chart: it has no Chart.yaml")
    if path.resolve() in within:
        raise NodeimgError(f"the chart {disk.shown(path)} has itself among its dependencies")
    files = read_folder(path)
    origin = Origin("helm", shown, _version(files.get("Chart.yaml", b""), shown), digest(files))
    fetched = [
        _published(wanted, pins, ctx)
        if wanted.repo
        else _local(wanted, pins, ctx, (*within, path.resolve()))
        for wanted in _missing_dependencies(files, replace(source, folder=path), ctx)
    ]

    def completed() -> Files:
        added = {f"charts/fetched-{n}.tgz": pack(one.files()) for n, one in enumerate(fetched)}
        return files | added

    return Chart((origin, *(o for one in fetched for o in one.origins)), completed)


def _missing_dependencies(files: Files, parent: HelmSource, ctx: Context) -> Iterator[HelmSource]:
    """What `helm dependency build` would add, at the versions of the chart's own lock."""
    wanted = _dependencies(files.get("requirements.yaml")) or _dependencies(files["Chart.yaml"])
    locked = _dependencies(files.get("Chart.lock") or files.get("requirements.lock"))
    present = set(_subchart_names(files, disk.shown(parent.folder))) if wanted else set()
    for name, repo, version in dict.fromkeys(wanted):
        if name in present:
            continue
        if not repo:
            remedy = "Put it there, or give it a `repository` in Chart.yaml."
            raise NodeimgError(f"the chart depends on {name}, which is not in its charts/", remedy)
        if repo.startswith("file://"):
            yield HelmSource(repo.removeprefix("file://"), parent.folder, parent.at)
            continue
        pinned = [found for other, _, found in locked if other == name]
        chosen = repositories.newest_in_range(pinned, version, ctx) if pinned else None
        url = repo if "://" in repo else repositories.url_of_named(repo)
        yield HelmSource(name, parent.folder, parent.at, url, chosen or version or None)


def _dependencies(text: bytes | None) -> list[tuple[str, str, str]]:
    """The name, repository and version of each. Helm will report a list that is malformed."""
    listed = _fields(text or b"").get("dependencies")
    return [
        (str(one.get("name", "")), str(one.get("repository", "")), str(one.get("version", "")))
        for one in (listed if isinstance(listed, list) else ())
        if isinstance(one, dict)
    ]


def _subchart_names(files: Files, shown: str) -> Iterator[str]:
    for path, data in files.items():
        if re.fullmatch(r"charts/[^/_.][^/]*/Chart\.yaml", path):
            yield str(_fields(data).get("name"))
        elif re.fullmatch(r"charts/[^/_.][^/]*\.tgz", path):
            yield str(_fields(_chart_yaml(data, f"{shown}/{path}")).get("name"))


def _published(source: HelmSource, pins: Pins, ctx: Context) -> Chart:
    name = f"{redact(source.repo).rstrip('/')}/{source.chart}" if source.repo else source.chart
    name = redact(name)
    key = f"{name} {source.version}" if source.version else name

    @cache
    def download(version: str | None) -> Blob:
        ctx.http.require_online(f"chart {key}")
        with ctx.progress.task(f"Downloading chart {key}"):
            return ctx.cache.put(repositories.pull(source, version, ctx))

    def resolve() -> str:
        blob = download(source.version)
        return f"{_archive_version(blob.path.read_bytes(), name)}@{blob.digest}"

    def download_pinned() -> Blob:
        """The pin has the version of Chart.yaml, from which a registry's tag may differ by a v."""
        if repositories.names_tag(name) or _EXACT_VERSION.fullmatch(source.version or ""):
            return download(source.version)
        try:
            return download(version)
        except Unavailable as error:
            if "not found" not in str(error):
                raise
            return download(version[1:] if version.startswith("v") else f"v{version}")

    pin = pins.pin("charts", key, lambda: ctx.latest(("chart", key), resolve))
    version, _, pinned = pin.partition("@")
    blob = ctx.cache.get(pinned) or download_pinned()
    pins.verify(f"chart {name} {version}", pinned, blob.digest)
    origin = Origin("helm", name, version, pinned)
    return Chart((origin,), lambda: dict(unpack(blob.path.read_bytes(), name)))


def _chart_yaml(archive: bytes, shown: str) -> bytes:
    disk.refuse_lfs_pointer(archive, shown)
    return next((data for path, data in unpack(archive, shown) if path == "Chart.yaml"), b"")


def _archive_version(archive: bytes, shown: str) -> str:
    return _version(_chart_yaml(archive, shown), shown)


def _version(chart_yaml: bytes, shown: str) -> str:
    if not (version := _fields(chart_yaml).get("version")):
        raise NodeimgError(f"{shown} is no chart: it has no readable Chart.yaml with a version")
    return str(version)


def _fields(text: bytes) -> dict[str, Any]:
    """Every scalar stays text, so that version 1.10 keeps its zero."""
    try:
        value = yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError:
        return {}
    return value if isinstance(value, dict) else {}
