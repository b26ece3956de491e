"""Helm and kustomize quote their input when they fail. This keeps Secret values out of that."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from nodeimg.kube.fields import dig, walk
from nodeimg.support.tools import ToolFailed, complaint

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
            yield from scalars([dig(found, "data"), dig(found, "stringData")])


def scalars(value: Any) -> Iterator[str]:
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
