"""Git URLs as kustomize writes them: repository, `//`, folder, `?ref=`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qs

from nodeimg.support.net import redact

_START = re.compile(
    r"(?P<url>(?:https?|ssh)://[^/]+/|file:///)|"
    r"(?P<scp>\w[\w.-]*@\w[\w.-]*:|git@\w[\w.-]*/)|github\.com[:/]",
    re.IGNORECASE,
)
_FORGE = re.compile(r"https://(github\.com|gitlab\.com|bitbucket\.org)/.*")
_FILE = re.compile(
    r"\.(ya?ml|json)$|/releases/(latest/)?download/|/raw/|/repository/files/.+/raw$", re.IGNORECASE
)


@dataclass(frozen=True)
class Remote:
    """A text that can name a repository.

    Unless it is `explicit`, it can also be the URL of a plain file. `reads_as` is then the guess.
    """

    repository: str = field(repr=False)
    folder: str
    ref: str
    submodules: bool
    explicit: bool
    reads_as: Literal["repository", "file", "either"]

    @property
    def shown(self) -> str:
        return redact(self.repository)

    @property
    def location(self) -> str:
        """For the image's record, which holds no path of this machine."""
        name = self.shown.rpartition("/")[2] if self.shown.startswith("file:") else self.shown
        return f"{name}//{self.folder}" if self.folder else name


def parse_remote(text: str) -> Remote | None:
    address, _, query = text.removeprefix("git::").partition("?")
    if not (start := _START.match(address)):
        return None
    host, path = start[0], address[start.end() :].rstrip("/")
    if start["scp"]:
        host = f"{host[:-1]}:"
    elif not start["url"]:
        host = "https://github.com/"
    marked = re.fullmatch(r"(.*_git/[^/]+|.+?(?=//)|.+?\.git(?=/|$))/*(.*)", path)
    # With no mark, the repository is owner/name, or the whole of a local path.
    unmarked = r"(.+)()" if host.startswith("file:") else r"([^/]+/[^/]+)/?(.*)"
    if not (split := marked or re.fullmatch(unmarked, path)):
        return None
    options = {key: values[0] for key, values in parse_qs(query).items()}
    is_file = _FILE.search(path)
    is_repository = "ref" in options or _FORGE.fullmatch(host + split[1])
    return Remote(
        repository=host + split[1],
        folder=split[2],
        ref=options.get("ref") or options.get("version", ""),
        submodules=options.get("submodules", "true").lower() not in ("false", "0"),
        explicit=not host.lower().startswith("http")
        or not start["url"]
        or (not is_file and bool(marked) and (".git" in path or "ref" in options)),
        reads_as="file" if is_file else "repository" if is_repository else "either",
    )
