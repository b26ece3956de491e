"""Finding a chart: on disk, at a URL, in an HTTP repository or in an OCI registry."""

from __future__ import annotations

import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from nodeimg.config.model import HelmSource, UrlSource
from nodeimg.sources.helm.repositories import pull_from_registry, pull_from_repository
from nodeimg.sources.model import Origin
from nodeimg.sources.pins import Pins
from nodeimg.sources.urls import fetch_url
from nodeimg.support import disk
from nodeimg.support.cache import Blob
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import redact


@dataclass(frozen=True)
class Chart:
    """`path` is a folder or an archive, and the origin's digest is that of its content."""

    path: Path
    origin: Origin


def find_chart(source: HelmSource, pins: Pins, ctx: Context) -> Chart:
    if source.repo and "://" in source.chart:
        raise NodeimgError("`chart` is a whole address, so it takes no `repo`")
    if source.repo or source.chart.startswith("oci://"):
        return _published(source, pins, ctx)
    if source.chart.startswith(("http://", "https://")):
        archive = fetch_url(UrlSource(source.chart, source.at), pins, ctx).manifests[0].data
        blob = ctx.cache.put(archive)
        return _described(blob.path, redact(source.chart), blob.digest, source)
    path = source.folder / source.chart
    if not path.exists():
        problem = disk.missing(path, source.at).problems[0]
        remedy = "For a published chart, give its repository's URL in `repo`."
        raise NodeimgError(problem.message, f"{problem.remedy} {remedy}")
    if path.is_dir() and not (path / "Chart.yaml").is_file():
        raise NodeimgError(f"{disk.shown(path)} is no chart: it has no Chart.yaml")
    location = disk.recorded(source.chart, source.folder)
    return _described(path.absolute(), location, disk.tree_digest(path), source)


def _described(path: Path, location: str, digest: str, source: HelmSource) -> Chart:
    version = _version_of(path, location)
    if source.version and source.version.removeprefix("v") != version.removeprefix("v"):
        raise NodeimgError(
            f"{location} is version {version}, not {source.version}",
            "Remove `version`: it picks a chart from a repository or a registry.",
        )
    return Chart(path, Origin("helm", location, version, digest))


def _published(source: HelmSource, pins: Pins, ctx: Context) -> Chart:
    name = f"{redact(source.repo).rstrip('/')}/{source.chart}" if source.repo else source.chart
    name = redact(name)
    key = f"{name} {source.version}" if source.version else name
    pull = pull_from_registry if name.startswith("oci://") else pull_from_repository

    @cache
    def download(version: str | None) -> Blob:
        ctx.http.require_online(f"chart {key}")
        with ctx.progress.task(f"Downloading chart {key}"):
            return ctx.cache.put(pull(source, version, ctx))

    def resolve() -> str:
        blob = download(source.version)
        return f"{_version_of(blob.path, name)}@{blob.digest}"

    pin = pins.pin("charts", key, lambda: ctx.latest(("chart", key), resolve))
    version, _, digest = pin.partition("@")
    blob = ctx.cache.get(digest) or download(version)
    pins.verify(f"chart {name} {version}", digest, blob.digest)
    return Chart(blob.path, Origin("helm", name, version, digest))


def _version_of(chart: Path, name: str) -> str:
    try:
        text = disk.read_file(chart / "Chart.yaml", None) if chart.is_dir() else _chart_yaml(chart)
        return str(yaml.load(text, yaml.CBaseLoader)["version"])
    except (tarfile.TarError, EOFError, OSError, yaml.YAMLError, KeyError, TypeError):
        message = f"{name} is no chart: it has no readable Chart.yaml with a version"
        raise NodeimgError(message) from None


def _chart_yaml(archive: Path) -> bytes:
    with tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            if member.name.split("/")[1:] == ["Chart.yaml"] and (file := tar.extractfile(member)):
                return file.read(1 << 20)
    return b""
