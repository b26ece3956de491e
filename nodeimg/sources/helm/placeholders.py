"""Carrying the user's placeholders through a chart, whose own text is never one.

`${cluster.*}` and `${input.*}` are filled at boot, long after helm has run. So each goes to helm
as a marker of the same length and shape. In what comes back, markers become placeholders again,
and whatever else looks like a placeholder is escaped.
"""

from __future__ import annotations

import base64
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from nodeimg.kube.fields import dig
from nodeimg.kube.jsonout import dump_json
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.placeholders import AT_BOOT
from nodeimg.support.yaml.documents import load_documents

_DISGUISES = {"cluster": "cluste0", "input": "inpu0"}
_MARKER = re.compile(rf"\$\{{({'|'.join(_DISGUISES.values())})\.([^${{}}\s]*)\}}")
_REMEDY = (
    "It is filled at boot, so the chart must print it unchanged. "
    "Check the value's name, or set the field with `patches`."
)


def marked(text: str) -> str:
    """The user's text as a chart gets it."""

    def marker(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0][1:]
        return f"${{{_DISGUISES[match['scope']]}.{match['name']}}}"

    return AT_BOOT.sub(marker, text)


def restored(text: str) -> str:
    """A chart's text as the node gets it."""
    return unmarked(AT_BOOT.sub(r"$\g<0>", text))


def unmarked(text: str) -> str:
    for scope, disguise in _DISGUISES.items():
        text = text.replace(f"${{{disguise}.", f"${{{scope}.")
    return text


def with_markers_decoded(document: str) -> str:
    """A Secret's marker cannot be filled in base64, so such an entry moves to `stringData`."""
    if not _holds_encoded_marker(document):
        return document
    with suppress(NodeimgError, ValueError):
        (found,) = load_documents(document.encode(), Location("a chart"))
        secret = found.value
        if dig(secret, "kind") == "Secret" and isinstance(data := secret.get("data"), dict):
            keys = [key for key, value in data.items() if _holds_encoded_marker(str(value))]
            decoded = {key: base64.b64decode(data.pop(key)).decode() for key in keys}
            secret["stringData"] = decoded | (secret.get("stringData") or {})
            # Helm takes text that starts with a brace for a stream of JSON values.
            return "".join(f"{key}: {dump_json(value).decode()}" for key, value in secret.items())
    return document


def refuse_changed_markers(values: str, output: str, render: Callable[[str], str]) -> None:
    """`render` is asked for a second rendering only if a placeholder is given more than once."""
    uses = Counter(match[0] for match in _MARKER.finditer(values))
    given = unmarked(" or ".join(uses)) or "a placeholder that it looks up"
    if _holds_encoded_marker(output):
        raise NodeimgError(f"the chart encodes {given}", _REMEDY)
    lost = [marker for marker in uses if marker not in output]
    if not lost and max(uses.values(), default=0) > 1:
        lost = _lost_when_numbered(values, render)
    if lost:
        message = f"the chart drops or changes {unmarked(lost[0])} in its values"
        raise NodeimgError(message, _REMEDY)
    if _altered(output, set(uses)):
        raise NodeimgError(f"the chart changes {given} in one place", _REMEDY)


def _lost_when_numbered(values: str, render: Callable[[str], str]) -> list[str]:
    """One use that gets through would hide another that does not, unless they differ."""
    numbers, originals = count(), {}

    def numbered(match: re.Match[str]) -> str:
        originals[probe := f"${{{match[1]}.{match[2]}_{next(numbers)}}}"] = match[0]
        return probe

    output = render(_MARKER.sub(numbered, values))
    return [marker for probe, marker in originals.items() if probe not in output]


def _altered(output: str, markers: set[str]) -> bool:
    """Cut short, in another case, or after a $, which would escape it."""
    found = re.findall(rf"(?i)\$?\$\{{(?:{'|'.join(_DISGUISES.values())})[\w.-]*\}}?", output)
    starts = {marker.lower()[:length] for marker in markers for length in range(len(marker) + 1)}
    return any(
        text.startswith("$$") or (text not in markers and text.lower() in starts) for text in found
    )


def _holds_encoded_marker(text: str) -> bool:
    """In a URL, or in base64 at any of its three alignments."""
    for disguise in _DISGUISES.values():
        tails = (f"${{{disguise}.".encode()[skip:] for skip in range(3))
        aligned = (base64.b64encode(tail[: len(tail) // 3 * 3]).decode() for tail in tails)
        if any(encoded in text for encoded in (f"%24%7B{disguise}.", *aligned)):
            return True
    return False
