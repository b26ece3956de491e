"""The mirrors that a pull tries before the registry itself."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nodeimg.support.errors import ExitCode, NodeimgError
from nodeimg.support.reference import Reference

VARIABLE = "NODEIMG_REGISTRY_MIRRORS"


@dataclass(frozen=True)
class Mirror:
    """Serves another registry's repositories below `prefix`, which is empty or ends in a slash."""

    host: str
    prefix: str = ""
    plain_http: bool = False

    @classmethod
    def parse(cls, text: str) -> Mirror | None:
        """Reads [http[s]://]HOST[:PORT][/PREFIX]."""
        found = re.fullmatch(r"(https?://)?([^/@]+)(?:/v2)?((?:/[^/]+)*)/?", text)
        if not found or not (host := _host(found[2])):
            return None
        mirror = cls(host, f"{found[3]}/".lstrip("/"), found[1] == "http://")
        try:
            Reference.parse(f"localhost/{mirror.prefix}name")
        except NodeimgError:
            return None
        return mirror

    def copy_of(self, reference: Reference) -> Reference:
        return replace(reference, registry=self.host, repository=self.prefix + reference.repository)


def named_mirrors(registry: str) -> Iterator[Mirror]:
    """Those that the environment names for a registry, in its order."""
    entries = os.environ.get(VARIABLE, "").replace(",", " ").split()
    for number, entry in enumerate(entries, 1):
        name, _, address = entry.partition("=")
        if not _host(name) or not (mirror := Mirror.parse(address)):
            raise NodeimgError(
                f"entry {number} of {VARIABLE} is not REGISTRY=HOST[/PREFIX]",
                "Write it like docker.io=mirror.example/hub. Give a login with `docker login`.",
                code=ExitCode.USAGE,
            )
        if _host(name) == registry:
            yield mirror


def _host(text: str) -> str | None:
    if re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", text, re.ASCII):
        return text.replace("index.docker.io", "docker.io")
    return None
