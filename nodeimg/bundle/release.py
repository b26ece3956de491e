"""A chart as a Helm release: the record that Helm keeps, and the marks that it puts on objects.

The node fills placeholders in JSON strings only, where any text is safe. So YAML that holds one is
a list of pieces, which the node quotes and joins once it has filled them.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import orjson

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import dig
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.filling import with_inputs_as_text
from nodeimg.plan.model import Addon
from nodeimg.sources.model import Release
from nodeimg.support.errors import Problem
from nodeimg.support.yaml.documents import load_documents
from nodeimg.validate.constraints import is_filled_at_boot
from nodeimg.validate.release_secrets import withhold_secrets

# Text as it is, or what is still to be quoted: {string}, or {items, between} for an item of a list,
# which the node may fill with several.
Piece = str | Json

# A Secret holds 1 MiB, here of base64. The node adds the times and the status.
_LARGEST_PACKED = 1024 * 1024 * 3 // 4 - 256
_OPTIONAL_EVENTS = {"test", "pre-upgrade", "post-upgrade"}
# A template's actions but for comments, and the functions whose result differs at each call.
_ACTION = re.compile(rb"\{\{(?!-?\s*/\*)([^{}]*)\}\}")
_VARIES = re.compile(rb'(?<![\w.$"])(rand[A-Z]\w+|uuidv4|now|gen(CA|\w+Cert|PrivateKey))\b')
_NEEDS_NO_QUOTES = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z]([\w./:@-]*[\w/])?", re.ASCII
)


def _with_ownership(obj: KubeObject, release: Release) -> KubeObject:
    """Helm marks what templates make, but for hooks, and touches only what is so marked."""
    if obj.origin != "chart" or obj.hooks:
        return obj
    metadata = obj.body["metadata"]
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {
            "meta.helm.sh/release-name": release.name,
            "meta.helm.sh/release-namespace": release.namespace,
        },
    }
    marked = {key: {**(metadata.get(key) or {}), **more} for key, more in marks.items()}
    return replace(obj, body={**obj.body, "metadata": metadata | marked})


class ReleaseRecorder:
    """Made before `choose_images` edits the objects, so that it can tell what that changed."""

    def __init__(self, release: Release, spec: AddonSpec, objects: Sequence[ManifestObject]):
        self._release = release
        self._spec = spec
        self._baked = objects
        self._objects = [obj for obj in objects if obj.origin == "chart"]
        self._before = {id(obj): orjson.dumps(obj.body) for obj in self._objects}

    def as_release(self, addon: Addon) -> tuple[Addon, list[Problem]]:
        record, problems = self._record()
        objects = tuple(_with_ownership(obj, self._release) for obj in addon.objects)
        return replace(addon, objects=objects, release=record), problems

    def _record(self) -> tuple[Json | None, list[Problem]]:
        """It shows the objects as they are installed, as it would after a post-renderer."""
        record, left_out = _reproducible(orjson.loads(self._release.record))
        record, problems = withhold_secrets(record, self._baked, self._spec)
        subject = f"addon {self._spec.name}"
        if left_out:
            message = (
                f"Helm's record leaves out what is random in each build: {', '.join(left_out)}"
            )
            problems.append(Problem(message, self._spec.at, object=subject, severity="note"))
        plain = [obj for obj in self._objects if not obj.hooks]
        manifest = record.get("manifest", "")
        if self._needs_rewriting(manifest, plain):
            manifest = _joined(piece for obj in plain for piece in self._document(obj))
        hooks = [
            {**hook, **change}
            for hook in record.get("hooks") or ()
            if (change := self._hook_change(hook)) is not None
        ]
        record = {**record, "manifest": manifest, "hooks": hooks}
        if _fits_in_a_secret(record):
            return record, problems
        message = "the chart is too large for a Helm release, so it is installed without one"
        remedy = "Helm could not install it either: a release must fit in a Secret of 1 MiB."
        return None, [Problem(message, self._spec.at, remedy, subject, severity="warning")]

    def _hook_change(self, hook: Json) -> Json | None:
        """None for a hook that a patch deleted."""
        text = hook.get("manifest", "")
        if not {"pre-install", "post-install"} & set(hook.get("events") or ()):
            if not is_filled_at_boot(text):
                return {}
            documents = load_documents(text.encode(), self._spec.at)
            return {"manifest": _joined(p for found in documents for p in _yaml(found.value))}
        hooks = [obj for obj in self._objects if obj.hooks]
        if not self._needs_rewriting(text, hooks):
            return {}
        written = [found.value for found in load_documents(text.encode(), self._spec.at)]
        for obj in hooks:
            if [_hook_identity(obj.written)] == list(map(_hook_identity, written)):
                return {"name": obj.name, "manifest": _joined(_yaml(self._recorded(obj)))}
        return None if self._spec.patches else {}

    def _document(self, obj: ManifestObject) -> list[Piece]:
        source = obj.at.file.removesuffix(" (rendered)")
        return [f"---\n# Source: {source}\n", *_yaml(self._recorded(obj))]

    def _needs_rewriting(self, text: str, objects: Sequence[ManifestObject]) -> bool:
        edits = (orjson.dumps(self._recorded(obj)) != self._before[id(obj)] for obj in objects)
        return bool(self._spec.patches) or is_filled_at_boot(text) or any(edits)

    def _recorded(self, obj: ManifestObject) -> Any:
        before = self._before[id(obj)]
        body = with_inputs_as_text(obj).body
        if orjson.dumps(body) == before:
            return body
        return _without_added_pull_policies(body, orjson.loads(before))


def _reproducible(record: Json) -> tuple[Json, list[str]]:
    """Less the random notes and hooks that would change the image's digest, and their paths.

    An upgrade renders its hooks anew. Those for other events but tests must stay.
    """
    name = dig(record, "chart", "metadata", "name")
    varying = {
        f"{name}/{template['name']}"
        for template in dig(record, "chart", "templates") or ()
        if any(map(_VARIES.search, _ACTION.findall(base64.b64decode(template["data"] or ""))))
    }

    def stays(hook: Json) -> bool:
        return hook.get("path") not in varying or not set(hook["events"]) <= _OPTIONAL_EVENTS

    hooks, info = record.get("hooks") or [], record.get("info") or {}
    left_out = {hook["path"] for hook in hooks if not stays(hook)}
    if (notes := f"{name}/templates/NOTES.txt") in varying:
        left_out.add(notes)
        info = {**info, "notes": ""}
    return {**record, "hooks": list(filter(stays, hooks)), "info": info}, sorted(left_out)


def _hook_identity(body: Any) -> list[Any]:
    names = [dig(body, "metadata", key) for key in ("name", "generateName", "namespace")]
    return [dig(body, "kind"), *names, dig(body, "metadata", "annotations", "helm.sh/hook")]


def _without_added_pull_policies(value: Any, before: Any) -> Any:
    """An upgrade would remove a policy that is in the record, and its pods would then pull."""
    if isinstance(value, list):
        return [_without_added_pull_policies(v, dig(before, n)) for n, v in enumerate(value)]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_added_pull_policies(item, dig(before, key))
        for key, item in value.items()
        if key not in ("imagePullPolicy", "pullPolicy") or dig(before, key) is not None
    }


def _fits_in_a_secret(record: Json) -> bool:
    data = orjson.dumps(record)
    return len(data) < _LARGEST_PACKED or len(zlib.compress(data, 9)) < _LARGEST_PACKED


def _yaml(value: Any, indent: str = "", lead: str = "") -> Iterator[Piece]:
    """A mapping or list in block style. `lead` stands in for the first line's `indent`."""
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in entries:
        start, lead = lead or indent, ""
        is_block = bool(item) and isinstance(item, dict | list)
        if isinstance(value, dict):
            yield from (start, _scalar(key), ":\n" if is_block else ": ")
            yield from _yaml(item, f"{indent}  ") if is_block else (_scalar(item), "\n")
        elif is_block:
            yield from _yaml(item, f"{indent}  ", f"{start}- ")
        elif is_filled_at_boot(item):
            yield from (f"{start}- ", {"items": [item], "between": f"\n{indent}- "}, "\n")
        else:
            yield from (f"{start}- ", _scalar(item), "\n")


def _scalar(value: Any) -> Piece:
    if is_filled_at_boot(value):
        return {"string": value}
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return dump_json(value).decode().rstrip("\n")


def _joined(pieces: Iterable[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        found = list(run)
        joined += ["".join(map(str, found))] if is_text else found
    return joined
