"""Placeholders are filled after helm and kustomize have run, so they must come through whole."""

from __future__ import annotations

import base64
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.placeholders import PLACEHOLDER
from nodeimg.support.yaml.documents import load_documents

_FACT = re.compile(r"(?<!\$)\$\{cluster\.(\w+)\}")
_START = b"${cluster."
_REMEDY = (
    "It is filled at boot, so the chart must print it unchanged. "
    "Check the value's name, or set the field with `patches`."
)


def refuse_swallowed(values: Any, output: bytes, render: Callable[[Any], bytes]) -> None:
    """`render` is asked for a second rendering only if a placeholder is given more than once."""
    text = json.dumps(values)
    uses = Counter(match[0] for match in _FACT.finditer(text))
    if not uses:
        return
    if any(encoded in output for encoded in _encoded_starts()):
        raise NodeimgError(f"the chart encodes {' or '.join(uses)}", _REMEDY)
    lost = [fact for fact in uses if fact.encode() not in output]
    if not lost and max(uses.values()) > 1:
        lost = _lost_when_numbered(text, render)
    if lost:
        raise NodeimgError(f"the chart drops or changes {lost[0]} in its values", _REMEDY)
    if _altered(output, set(uses)):
        raise NodeimgError(f"the chart changes {' or '.join(uses)} in one place", _REMEDY)


def refuse_generated_secrets(output: bytes, at: Location) -> None:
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


def _lost_when_numbered(values: str, render: Callable[[Any], bytes]) -> list[str]:
    """One use that gets through would hide another that does not, unless they differ."""
    numbers, originals = count(), {}

    def numbered(match: re.Match[str]) -> str:
        originals[probe := f"${{cluster.{match[1]}{next(numbers)}}}"] = match[0]
        return probe

    output = render(json.loads(_FACT.sub(numbered, values)))
    return [fact for probe, fact in originals.items() if probe.encode() not in output]


def _altered(output: bytes, facts: set[str]) -> bool:
    """Cut short, or in another case."""
    found = re.findall(r"(?i)\$\{cluster\.\w*\}?", output.decode(errors="replace"))
    starts = {fact.lower()[:length] for fact in facts for length in range(len(fact) + 1)}
    return any(text not in facts and text.lower() in starts for text in found)


def _encoded_starts() -> list[bytes]:
    """In a URL, and in base64 at each of its three alignments."""
    aligned = (
        base64.b64encode(_START[skip:][: (len(_START) - skip) // 3 * 3]) for skip in range(3)
    )
    return [b"%24%7Bcluster.", *aligned]
