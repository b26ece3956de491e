"""Image references, normalised as Docker and containerd normalise them."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from nodeimg.support.errors import NodeimgError

DOCKER_HUB = "docker.io"

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REST = re.compile(
    rf"(?P<repository>{_PART}(?:/{_PART})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[a-f0-9]{64}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    """Has a tag, a digest or both: a bare name gets the tag `latest`."""

    registry: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> Reference:
        host, slash, rest = text.partition("/")
        if not slash or not ("." in host or ":" in host or host == "localhost" or host.isupper()):
            host, rest = DOCKER_HUB, text
        match = _REST.fullmatch(rest)
        if not match or not _HOST.fullmatch(host):
            raise NodeimgError(
                f"{text!r} is not an image reference",
                "Write it as [registry/]name[:tag][@sha256:digest], with the name in lower case.",
            )
        if host == "index.docker.io":
            host = DOCKER_HUB
        repository, tag, digest = match.groups()
        if host == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(host, repository, tag or (None if digest else "latest"), digest)

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}"

    @property
    def brief(self) -> str:
        """For messages: without the digest, where there is a tag."""
        return f"{self.name}:{self.tag}" if self.tag else str(self)

    def matches(self, patterns: Collection[str]) -> bool:
        """Whether a pattern matches the image in any of the ways that people spell it."""
        names = {self.name, self.name.removeprefix("docker.io/")}
        names.add(self.name.removeprefix("docker.io/library/"))
        tags = {"", f":{self.tag}" if self.tag else ""}
        digests = {"", f"@{self.digest}" if self.digest else ""}
        spellings = {name + tag + digest for name in names for tag in tags for digest in digests}
        return any(fnmatchcase(text, pattern) for text in spellings for pattern in patterns)

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        return f"{self.name}{tag}@{self.digest}" if self.digest else f"{self.name}{tag}"


@lru_cache(maxsize=4096)
def reference_of(image: str) -> Reference | None:
    try:
        return Reference.parse(image)
    except NodeimgError:
        return None
