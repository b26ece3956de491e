"""Objects that remember where each of their fields came from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from nodeimg.kube.fields import FieldPath, Finding, dig, spell
from nodeimg.kube.model import Json, KubeObject
from nodeimg.support.errors import Location, Problem
from nodeimg.support.yaml.documents import NO_BREAK_SPACES, Document

Severity = Literal["error", "warning", "note"]

_ORDINARY_KEY = re.compile(r"[\w./-]{1,64}")


@dataclass(frozen=True)
class Edit:
    at: Location
    before: Json = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ManifestObject(KubeObject):
    """`root` leads to the object in `document`, which may be a List. `edits` are its patches."""

    document: Document = field(repr=False)
    root: FieldPath = ()
    public: bool = False
    edits: tuple[Edit, ...] = ()

    @property
    def written(self) -> Any:
        """The object before variables and patches."""
        return dig(self.document.value, *self.root)

    def where(self, path: FieldPath) -> Location:
        """The last patch that changed the field, else its line in the manifest."""
        for edit in reversed(self.edits):
            if path and dig(edit.before, *path) != dig(self.body, *path):
                return edit.at
        return self.document.at((*self.root, *path))

    def problem(self, finding: Finding, severity: Severity = "error") -> Problem:
        path = finding.path
        if self.kind == "Secret":
            # A slip such as {password:hunter2} turns a value into a key.
            path = tuple(step if _ORDINARY_KEY.fullmatch(str(step)) else "..." for step in path)
        at = self.where(finding.path)
        return Problem(
            finding.message, at, finding.remedy, str(self), spell(path) or None, severity
        )


def identity_faults(body: Json) -> Iterator[Finding]:
    """What keeps a mapping from being an object with a type and a name."""
    for key in ("apiVersion", "kind"):
        if not (isinstance(body.get(key), str) and body[key]):
            yield _unusable(body, (key,))
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        yield _unusable(body, ("metadata",), "a mapping")
        return
    for key in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(key), str | None):
            yield _unusable(body, ("metadata", key))
    if metadata.get("name") in (None, "") and metadata.get("generateName") in (None, ""):
        yield _unusable(body, ("metadata", "name"))


def _unusable(body: Json, path: tuple[str, ...], wanted: str = "a string") -> Finding:
    if dig(body, *path) not in (None, ""):
        remedy = "Quote it." if wanted == "a string" else "Indent `name: ...` below it."
        return Finding(path, f"must be {wanted}", remedy)
    for key in dig(body, *path[:-1]):
        if key.startswith("\xa0"):
            return Finding(path, "is required", NO_BREAK_SPACES)
        if key != path[-1] and re.sub("[^a-z]", "", key.lower()) == path[-1].lower():
            return Finding(path, "is required", f"It is misspelled as {key!a}.")
    return Finding(path, "is required", "Every object has apiVersion, kind and metadata.name.")
