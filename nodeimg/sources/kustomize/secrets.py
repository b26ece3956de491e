"""The Secrets of a kustomization: what their values are, and what cannot be filled in them."""

from __future__ import annotations

import base64
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from nodeimg.kube.fields import dig, walk
from nodeimg.sources.masking import scalars, secret_values
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.placeholders import PLACEHOLDER
from nodeimg.support.yaml.documents import load_documents


def secrets_in(files: Mapping[str, bytes]) -> Iterator[str]:
    """The values of Secrets, of patches to them and of secretGenerators, in any of the files."""
    for name, data in files.items():
        yield from _in_text(data, posixpath.dirname(name), files)


def _in_text(data: bytes, folder: str, files: Mapping[str, bytes]) -> Iterator[str]:
    try:
        values = [document.value for document in load_documents(data, Location(folder))]
    except NodeimgError:
        # With no structure to go by, any value after the first `data:` may be one.
        _, *after = re.split(r"\b(?:data|stringData|literals):", data.decode(errors="replace"))
        yield from re.findall(r"""[:=] *["']?([^\n"']+)""", "".join(after))
        return
    yield from secret_values(values)
    for path, found in walk(values):
        if re.match(r"/(data|stringData)\b", str(dig(found, "path"))):
            yield from scalars(found.get("value"))
        elif "secretGenerator" in path[-2:] or dig(found, "kind") == "SecretGenerator":
            yield from _generated(found, folder, files)
        elif isinstance(found, str) and len(path) > 1 and re.search("[dD]ata", found):
            # A patch or a plugin's settings, given as text.
            yield from _in_text(found.encode(), folder, files)


def _generated(generator: Any, folder: str, files: Mapping[str, bytes]) -> Iterator[str]:
    def content(source: str) -> str:
        path = posixpath.normpath(posixpath.join(folder, source.rpartition("=")[2]))
        return files.get(path, b"").decode(errors="replace")

    yield from map(content, scalars(dig(generator, "files")))
    envs = map(content, scalars([dig(generator, "envs"), dig(generator, "env")]))
    lines = [line for text in envs for line in text.splitlines()]
    for entry in (*scalars(dig(generator, "literals")), *lines):
        yield entry.split("=", 1)[-1].strip("\"'")


def refuse_encoded_placeholders(output: bytes, at: Location) -> None:
    """A kustomization's secretGenerator hides what it is given in base64."""
    secrets = (d.value for d in load_documents(output, at) if d.value.get("kind") == "Secret")
    for secret in secrets:
        for encoded in (secret.get("data") or {}).values():
            with suppress(ValueError):
                found = PLACEHOLDER.search(base64.b64decode(str(encoded)).decode())
                if found and not found["escape"]:
                    raise NodeimgError(
                        f"kustomize encodes {found[0]} in Secret {secret['metadata']['name']}, "
                        "where it cannot be filled",
                        "Write that Secret as a manifest with `stringData`.",
                    )
