"""Helm and kustomize quote their input when they fail. This keeps Secret values out of that."""

from __future__ import annotations

import base64
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from nodeimg.kube.fields import dig, walk
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.tools import ToolFailed, complaint
from nodeimg.support.yaml.documents import load_documents

# A shorter value is masked only where it stands alone, and not inside a word or a path.
_DISTINCTIVE = 8
# How many characters of a value Go's YAML reader quotes, before three dots.
_QUOTED_START = 7
# Go prints text that is not UTF-8 as a list of numbers.
_BYTES = re.compile(r"\[\d+( \d+)+\]")


def masked(error: ToolFailed, secrets: Iterable[str]) -> str:
    """The tool's complaint, with *** for each of the secrets in any of its usual spellings."""
    said = _BYTES.sub("***", error.stderr)
    forms = {form for secret in secrets for form in _spellings(secret) if form.strip()}
    for form in sorted(forms, key=lambda form: (-len(form), form)):
        if len(form) >= _DISTINCTIVE:
            said = said.replace(form, "***")
        elif form in said:
            said = re.sub(rf"(?<![\w./-])(?<!line ){re.escape(form)}(?![\w/-]|\.\w)", "***", said)
    return complaint(said) or error.said


def secret_values(value: Any) -> Iterator[str]:
    """What any mapping in `value` but a ConfigMap has under `data` or `stringData`."""
    for _, found in walk(value, ()):
        if isinstance(found, dict) and found.get("kind") != "ConfigMap":
            yield from _scalars([dig(found, "data"), dig(found, "stringData")])


def secrets_in_kustomization(files: Mapping[str, bytes]) -> Iterator[str]:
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
            yield from _scalars(found.get("value"))
        elif "secretGenerator" in path[-2:] or dig(found, "kind") == "SecretGenerator":
            yield from _generated(found, folder, files)
        elif isinstance(found, str) and len(path) > 1 and re.search("[dD]ata", found):
            # A patch or a plugin's settings, given as text.
            yield from _in_text(found.encode(), folder, files)


def _generated(generator: Any, folder: str, files: Mapping[str, bytes]) -> Iterator[str]:
    def content(source: str) -> str:
        path = posixpath.normpath(posixpath.join(folder, source.rpartition("=")[2]))
        return files.get(path, b"").decode(errors="replace")

    yield from map(content, _scalars(dig(generator, "files")))
    envs = map(content, _scalars([dig(generator, "envs"), dig(generator, "env")]))
    lines = [line for text in envs for line in text.splitlines()]
    for entry in (*_scalars(dig(generator, "literals")), *lines):
        yield entry.split("=", 1)[-1].strip("\"'")


def _scalars(value: Any) -> Iterator[str]:
    return (str(found) for _, found in walk(value, ()) if type(found) in (str, int, float))


def _spellings(secret: str) -> Iterator[str]:
    texts = [secret]
    with suppress(ValueError):
        texts.append(base64.b64decode(secret, validate=True).decode())
    for text in texts:
        # A tool that prints YAML may break a long value at any space.
        words = (word for word in text.split() if len(word) >= _DISTINCTIVE // 2)
        for part in (text, *map(str.strip, text.splitlines()), *words):
            quoted = json.dumps(part, ensure_ascii=False)[1:-1]
            in_json = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted)
            yield from (part, quoted, in_json, json.dumps(quoted)[1:-1], part.replace("'", "''"))
            yield part.replace("'", "\\'")
        yield base64.b64encode(text.encode(errors="replace")).decode()
        yield f"{text[:_QUOTED_START]}..."
