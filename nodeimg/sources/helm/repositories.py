"""Downloading a chart's archive from an HTTP repository or an OCI registry."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from nodeimg.config.model import HelmSource
from nodeimg.support.cache import digest_of
from nodeimg.support.context import Context
from nodeimg.support.disk import read_file
from nodeimg.support.errors import Location, NodeimgError, Unavailable
from nodeimg.support.net import redact, retrying
from nodeimg.support.net.client import basic_auth, resolve_location
from nodeimg.support.net.urls import is_loopback, origin
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.tools import ToolFailed, fetch_failure, find_tool, run_tool
from nodeimg.support.yaml.documents import load_documents

Release = dict[str, Any]


def pull_from_repository(source: HelmSource, version: str | None, ctx: Context) -> bytes:
    """Not through `helm pull`, which neither retries nor keeps a query from other hosts."""
    folder, mark, query = (source.repo or "").partition("?")
    index_url = f"{folder.rstrip('/')}/index.yaml{mark}{query}"
    releases = _releases(ctx.http.get(index_url).body, source.chart, redact(index_url))
    release = _choose(releases, source.chart, version, ctx)
    url = _archive_url(index_url, str(release["urls"][0]))
    archive = ctx.http.get(url).body
    listed = f"sha256:{str(release.get('digest')).removeprefix('sha256:')}"
    if release.get("digest") and listed != digest_of(archive):
        ctx.progress.warn(f"{redact(url)} does not have the digest that the repository lists")
    return archive


def _releases(index: bytes, chart: str, shown: str) -> list[Release]:
    entries = None
    with suppress(NodeimgError, LookupError, TypeError):
        entries = load_documents(index, Location(shown))[0].value["entries"]
    if not isinstance(entries, dict):
        raise Unavailable(f"{shown} is not the index of a chart repository")
    if not isinstance(entries.get(chart), list):
        listed = f"It has {', '.join([*entries][:20])}."
        remedy = did_you_mean(chart.rpartition("/")[2], entries) or listed
        raise NodeimgError(f"{shown} has no chart {chart}", remedy)
    usable = (r for r in entries[chart] if isinstance(r, dict) and r.get("urls"))
    return [{**release, "version": str(release.get("version"))} for release in usable]


def _choose(releases: list[Release], chart: str, wanted: str | None, ctx: Context) -> Release:
    by_version = {release["version"]: release for release in reversed(releases)}
    version = wanted if wanted in by_version else _newest_in_range([*by_version], wanted, ctx)
    if version not in by_version:
        newest = ", ".join(release["version"] for release in releases[:5])
        message = f"chart {chart} has no version {wanted or 'that is released'}"
        raise NodeimgError(message, f"The repository lists {newest} first.")
    return by_version[version]


def _newest_in_range(versions: list[str], wanted: str | None, ctx: Context) -> str | None:
    """Helm says what a range means, by searching an index of these versions alone."""
    helm = find_tool("helm")
    listed = [{"apiVersion": "v2", "name": "c", "version": v, "urls": ["c.tgz"]} for v in versions]
    files = {
        "r-index.yaml": {"apiVersion": "v1", "entries": {"c": listed}},
        "repositories.yaml": {"repositories": [{"name": "r"}]},
    }
    with ctx.cache.scratch() as folder:
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        where = ("--repository-config=repositories.yaml", "--repository-cache=.")
        argv = [helm, "search", "repo", "r/c", f"--version={wanted or ''}", "-o", "json", *where]
        try:
            found = json.loads(run_tool(argv, folder))
        except ToolFailed as error:
            raise NodeimgError(f"helm cannot use version {wanted}: {error.said}") from None
    return found[0]["version"] if found else None


def _archive_url(index_url: str, listed: str) -> str:
    """The repository's credentials go along to its own host, and to no other."""
    url = resolve_location(index_url, listed)
    if origin(url) != origin(index_url):
        return url
    index, parts = urlsplit(index_url), urlsplit(url)
    return parts._replace(netloc=index.netloc, query=parts.query or index.query).geturl()


def pull_from_registry(source: HelmSource, version: str | None, ctx: Context) -> bytes:
    """Helm takes logins from `helm registry login` and from Docker."""
    address = f"{source.repo.rstrip('/')}/{source.chart}" if source.repo else source.chart
    reference = redact(address)
    argv = [find_tool("helm"), "pull", reference, "--destination=."]
    argv += [f"--version={version}"] if version else []
    with ctx.cache.scratch() as folder:
        argv += _login(address, folder)
        retrying(lambda: _pull(argv, reference, folder))
        return read_file(next(folder.glob("*.tgz")), None)


def _login(address: str, folder: Path) -> list[str]:
    """A password goes through a file, since any user can read a command line."""
    try:
        parts = urlsplit(address)
        origin(address)
    except ValueError:
        raise NodeimgError(f"{redact(address)} is not a valid oci:// reference") from None
    if not parts.password:
        return []
    login = basic_auth(unquote(parts.username or ""), unquote(parts.password))
    auths = {parts.netloc.rpartition("@")[2]: {"auth": login.removeprefix("Basic ")}}
    (folder / "config.json").write_text(json.dumps({"auths": auths}))
    return [f"--registry-config={folder / 'config.json'}"]


def _pull(argv: list[str], reference: str, folder: Path) -> None:
    """As in Docker, a registry on loopback may speak plain HTTP."""
    try:
        run_tool(argv, folder)
    except ToolFailed as error:
        is_plain = "HTTP response to HTTPS client" in error.said and "--plain-http" not in argv
        if not (is_plain and is_loopback(urlsplit(reference).hostname or "")):
            raise fetch_failure(reference, error) from None
        _pull([*argv, "--plain-http"], reference, folder)
