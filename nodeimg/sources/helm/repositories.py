"""Downloading a chart's archive from an HTTP repository or an OCI registry."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit
from weakref import WeakKeyDictionary

from nodeimg.config.model import HelmSource
from nodeimg.kube.fields import dig
from nodeimg.support.cache import digest_of
from nodeimg.support.context import Context
from nodeimg.support.disk import read_file
from nodeimg.support.errors import Location, NodeimgError, Unavailable
from nodeimg.support.lock import Lock
from nodeimg.support.memo import memo_key, memoized, tool_version
from nodeimg.support.net import redact, retrying
from nodeimg.support.net.client import basic_auth, resolve_location
from nodeimg.support.net.urls import is_loopback, origin
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.tools import ToolFailed, fetch_failure, find_tool, run_tool
from nodeimg.support.yaml.documents import load_documents

_PULL_SECONDS = 300


@dataclass(frozen=True)
class _Listed:
    """One version of a chart in a repository's index."""

    url: str
    digest: str


# By chart, and then by version in the index's order.
_Index = dict[str, dict[str, _Listed]]

# The indexes that a command has read, by their URL. Each command has a Lock of its own.
_read: WeakKeyDictionary[Lock, dict[str, _Index]] = WeakKeyDictionary()


def pull(source: HelmSource, version: str | None, ctx: Context) -> bytes:
    if not source.repo:
        return _pull_from_registry(source.chart, version, ctx)
    if source.repo.startswith("oci://"):
        return _pull_from_registry(f"{source.repo.rstrip('/')}/{source.chart}", version, ctx)
    return _pull_from_repository(source.repo, source.chart, version, ctx)


def newest_in_range(versions: list[str], wanted: str | None, ctx: Context) -> str | None:
    """Helm says what a range means, by searching an index of these versions alone."""
    if wanted in versions:
        return wanted
    listed = [{"apiVersion": "v2", "name": "c", "version": v, "urls": ["c.tgz"]} for v in versions]
    files = {
        "r-index.yaml": {"apiVersion": "v1", "entries": {"c": listed}},
        "repositories.yaml": {"repositories": [{"name": "r"}]},
    }

    def search() -> list[str]:
        argv = [find_tool("helm"), "search", "repo", "r/c", f"--version={wanted or ''}"]
        argv += ["--output=json", "--repository-config=repositories.yaml", "--repository-cache=."]
        with ctx.cache.scratch() as folder:
            for name, content in files.items():
                (folder / name).write_text(json.dumps(content))
            try:
                return [found["version"] for found in json.loads(run_tool(argv, folder))]
            except ToolFailed as error:
                raise NodeimgError(f"helm cannot use version {wanted}: {error.said}") from None

    key = memo_key("range", tool_version(ctx.cache, "helm"), versions, wanted)
    return next(iter(memoized(ctx.cache, key, search)), None)


def url_of_named(repository: str) -> str:
    """For `@name` or `alias:name` in a chart's dependencies, which `helm repo add` defines."""
    name = repository.removeprefix("@").removeprefix("alias:")
    with suppress(ToolFailed):
        for found in json.loads(run_tool([find_tool("helm"), "repo", "list", "--output=json"])):
            if found["name"] == name:
                return str(found["url"])
    raise NodeimgError(
        f"the chart depends on the repository {redact(repository)}, which helm does not know",
        "Give its URL in Chart.yaml, or add it with `helm repo add`.",
    )


def _pull_from_repository(repo: str, chart: str, wanted: str | None, ctx: Context) -> bytes:
    """Not through `helm pull`, which neither retries nor keeps a query from other hosts."""
    folder, mark, query = repo.partition("?")
    index_url = f"{folder.rstrip('/')}/index.yaml{mark}{query}"
    index = _index(index_url, ctx)
    if chart not in index:
        some = f"It has {', '.join([*index][:20])}."
        remedy = did_you_mean(chart.rpartition("/")[2], index) or some
        raise NodeimgError(f"{redact(index_url)} has no chart {chart}", remedy)
    version = newest_in_range([*index[chart]], wanted, ctx)
    if not version or not (listed := index[chart].get(version)):
        message = f"chart {chart} has no version {wanted or 'that is released'}"
        raise NodeimgError(message, f"The repository lists {', '.join([*index[chart]][:5])} first.")
    if listed.url.startswith("oci://"):
        return _pull_from_registry(listed.url, None if names_tag(listed.url) else version, ctx)
    url = _archive_url(index_url, listed.url)
    archive = ctx.http.get(url, decode=False).body
    if listed.digest and f"sha256:{listed.digest.removeprefix('sha256:')}" != digest_of(archive):
        ctx.progress.warn(f"{redact(url)} does not have the digest that the repository lists")
    return archive


def names_tag(reference: str) -> bool:
    """Whether an oci:// reference has a tag or a digest of its own."""
    return bool(re.search(r"[:@]", reference.rpartition("/")[2]))


def _index(url: str, ctx: Context) -> _Index:
    """Downloaded and parsed once for all of a command's charts: it can be tens of megabytes."""
    indexes = _read.setdefault(ctx.lock, {})
    with ctx.cache.locked(("index", url)):
        if url not in indexes:
            indexes[url] = _parse_index(ctx.http.get(url).body, redact(url))
    return indexes[url]


def _parse_index(text: bytes, shown: str) -> _Index:
    entries = None
    with suppress(NodeimgError, LookupError, TypeError):
        entries = load_documents(text, Location(shown))[0].value["entries"]
    if not isinstance(entries, dict):
        raise Unavailable(f"{shown} is not the index of a chart repository")
    index: _Index = {}
    for chart, versions in entries.items():
        for one in versions if isinstance(versions, list) else ():
            if url := dig(one, "urls", 0):
                listed = _Listed(str(url), str(one.get("digest") or ""))
                index.setdefault(chart, {}).setdefault(str(one.get("version")), listed)
    return index


def _archive_url(index_url: str, listed: str) -> str:
    """The repository's credentials go along to its own host, and to no other."""
    url = resolve_location(index_url, listed)
    if origin(url) != origin(index_url):
        return url
    index, parts = urlsplit(index_url), urlsplit(url)
    return parts._replace(netloc=index.netloc, query=parts.query or index.query).geturl()


def _pull_from_registry(address: str, version: str | None, ctx: Context) -> bytes:
    """Helm takes logins from `helm registry login` and from Docker."""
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
        run_tool(argv, folder, timeout=_PULL_SECONDS)
    except ToolFailed as error:
        is_plain = "HTTP response to HTTPS client" in error.said and "--plain-http" not in argv
        if not (is_plain and is_loopback(urlsplit(reference).hostname or "")):
            raise fetch_failure(reference, error) from None
        _pull([*argv, "--plain-http"], reference, folder)
