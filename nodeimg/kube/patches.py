"""An addon's `patches`: which objects each one selects, and what it makes of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Protocol

import orjson

from nodeimg.kube.api import Api
from nodeimg.kube.fields import FieldPath, dig, spell
from nodeimg.kube.manifest_object import Edit, ManifestObject, identity_faults
from nodeimg.kube.model import Json, Patch
from nodeimg.kube.patterns import go_pattern
from nodeimg.kube.selectors import parse_selector
from nodeimg.support import limits
from nodeimg.support.errors import NodeimgError, Problem
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.yaml.documents import nests_too_deep

_DIRECTIVE = "$patch"
_SELECTORS = {"labelSelector": "labels", "annotationSelector": "annotations"}


class Patched(Protocol):
    """An addon, as far as its patches go."""

    @property
    def name(self) -> str: ...

    @property
    def namespace(self) -> str | None: ...

    @property
    def patches(self) -> Sequence[Patch]: ...


def apply_patches(
    objects: Sequence[ManifestObject], spec: Patched, api: Api
) -> tuple[list[ManifestObject], list[Problem]]:
    patched = list(objects)
    problems: list[Problem] = []
    for patch in spec.patches:
        try:
            chosen = {id(obj) for obj in _select(patched, patch, spec, api)}
            results = [_apply(obj, patch, api) if id(obj) in chosen else obj for obj in patched]
            patched = [obj for obj in results if obj is not None]
        except NodeimgError as error:
            problems += error.problems
    return patched, problems


def _select(
    objects: list[ManifestObject], patch: Patch, spec: Patched, api: Api
) -> list[ManifestObject]:
    def identities(obj: ManifestObject) -> list[dict[str, str]]:
        """A patch may name an object as it is now, or as it was before any patch."""
        kind = api.kind_of(obj)
        home = "" if kind and not kind.resource.namespaced else spec.namespace or "default"
        return [_identity(body, home) for body in (obj.body, *(e.before for e in obj.edits[:1]))]

    if patch.target is None:
        wanted = {key: value for key, value in _own_target(patch).items() if value}
        found = [o for o in objects if any(wanted.items() <= i.items() for i in identities(o))]
        if len(found) > 1:
            home = spec.namespace or "default"
            found = [obj for obj in found if obj.namespace in ("", home)] or _ambiguous(
                found, patch
            )
    else:
        wanted = dict(patch.target)
        tests = [_test(key, text, patch) for key, text in wanted.items() if text]
        found = [
            obj
            for obj in objects
            if any(all(test(obj, identity) for test in tests) for identity in identities(obj))
        ]
    if not found:
        raise _no_match(objects, wanted, patch, spec)
    return found


def _identity(body: Mapping[str, Any], namespace: str) -> dict[str, str]:
    group, _, version = str(body.get("apiVersion") or "").rpartition("/")
    return {
        "group": group,
        "version": version,
        "kind": str(body.get("kind") or ""),
        "name": str(dig(body, "metadata", "name") or ""),
        "namespace": str(dig(body, "metadata", "namespace") or namespace),
    }


def _own_target(patch: Patch) -> dict[str, str]:
    identity = _identity(patch.patch, "") if isinstance(patch.patch, Mapping) else {}
    if not identity.get("kind") or not identity.get("name"):
        raise NodeimgError(
            "the patch does not say which object it is for",
            "Add `target: {kind: ..., name: ...}`.",
            at=patch.at,
        )
    return identity


def _test(key: str, text: str, patch: Patch) -> Callable[[ManifestObject, dict[str, str]], bool]:
    if key in _SELECTORS:
        try:
            selects = parse_selector(text)
        except ValueError as error:
            remedy = "Write it as for `kubectl get --selector`."
            raise NodeimgError(f"target.{key}: {error}", remedy, at=patch.at) from None
        return lambda obj, _: selects(_mapping(obj.body["metadata"].get(_SELECTORS[key])))
    if (pattern := go_pattern(text)) is None:
        remedy = "Targets are regular expressions: write .* for any text."
        raise NodeimgError(f"target.{key}: {text!r} is not a pattern", remedy, at=patch.at)
    return lambda _, identity: pattern.fullmatch(identity[key]) is not None


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _ambiguous(found: list[ManifestObject], patch: Patch) -> list[ManifestObject]:
    raise NodeimgError(
        f"the patch matches both {found[0]} and {found[1]}",
        "Give it a metadata.namespace, or a `target` to patch them all.",
        at=patch.at,
    )


def _no_match(
    objects: list[ManifestObject], wanted: Mapping[str, str], patch: Patch, spec: Patched
) -> NodeimgError:
    same_kind = [obj for obj in objects if wanted.get("kind") in (None, obj.kind)]
    if same_kind:
        more = f", and {len(same_kind) - 5} more" if len(same_kind) > 5 else ""
        remedy = f"It has {', '.join(map(str, same_kind[:5]))}{more}."
        if (names := [obj.name for obj in same_kind]) and wanted.get("name") not in names:
            remedy = did_you_mean(wanted.get("name", ""), names) or remedy
    else:
        kinds = sorted({obj.kind for obj in objects})
        remedy = did_you_mean(wanted.get("kind", ""), kinds) or f"Its kinds: {', '.join(kinds)}."
    target = ", ".join(f"{key}: {value}" for key, value in wanted.items())
    message = f"the patch for {{{target}}} matches no object of {spec.name}"
    return NodeimgError(message, remedy, at=patch.at)


def _apply(obj: ManifestObject, patch: Patch, api: Api) -> ManifestObject | None:
    if isinstance(patch.patch, list):
        body = _apply_operations(obj, patch.patch, patch)
    elif (body := _apply_merge(obj, dict(patch.patch), patch, api)) is None:
        return None
    if nests_too_deep(body):
        raise limits.too_deep(patch.at)
    for fault in identity_faults(_mapping(body)):
        raise _failure(obj, patch, f"after it, {spell(fault.path)} {fault.message}", fault.remedy)
    return replace(obj, body=body, edits=(*obj.edits, Edit(patch.at, obj.body)))


def _apply_merge(obj: ManifestObject, changes: Json, patch: Patch, api: Api) -> Any:
    """The patch's own type and name only say what it is for."""
    kind = api.kind_of(obj)
    changes = {key: value for key, value in changes.items() if key not in ("apiVersion", "kind")}
    try:
        body = strategic_merge(obj.body, changes, kind.schema if kind else {})
    except MergeError as error:
        raise _failure(obj, patch, str(error)) from None
    if body is None:
        return None
    names = ("name", "namespace")
    metadata = {k: v for k, v in _mapping(body.get("metadata")).items() if k not in names}
    kept = {key: value for key, value in obj.body["metadata"].items() if key in names}
    return {"apiVersion": obj.api_version, "kind": obj.kind, **body, "metadata": kept | metadata}


class MergeError(ValueError):
    def __init__(self, path: FieldPath, message: str) -> None:
        super().__init__(f"{spell(path)} {message}".strip())


def strategic_merge(original: Any, patch: Any, schema: Json, path: FieldPath = ()) -> Any:
    """As in kustomize. None if the patch deletes it. Shares nothing of `patch`."""
    if isinstance(patch, dict):
        return _merge_mapping(original, patch, schema, path)
    if isinstance(patch, list):
        return _merge_list(original, patch, schema, path)
    return patch


def _merge_mapping(original: Any, patch: Json, schema: Json, path: FieldPath) -> Json | None:
    directive = _directive(patch, path)
    if directive == "delete":
        return None
    merged = dict(original) if isinstance(original, dict) and directive == "merge" else {}
    for key, change in patch.items():
        if key == _DIRECTIVE or key.startswith("$setElementOrder/"):
            continue
        inner = dig(schema, "properties", key) or schema.get("additionalProperties") or {}
        merged[key] = strategic_merge(merged.get(key), change, inner, (*path, key))
        if merged[key] is None:
            del merged[key]
    return merged


def _merge_list(original: Any, patch: list[Any], schema: Json, path: FieldPath) -> list[Any] | None:
    """The patch's items come first, in its order, and then those that it does not name."""
    directive, changes = "merge", []
    for item in patch:
        if isinstance(item, dict) and item.keys() == {_DIRECTIVE}:
            directive = _directive(item, path)
        else:
            changes.append(item)
    if directive == "delete":
        return None
    keys = schema.get("x-merge-keys")
    merges = keys is not None and directive == "merge" and isinstance(original, list)
    rest, merged = list(original) if merges else [], []
    for index, change in enumerate(changes):
        if merges and keys and dig(change, keys[0]) is None:
            raise MergeError((*path, index), f"needs `{keys[0]}`, which says what item it is")
        position = next((n for n, item in enumerate(rest) if _same(item, change, keys or ())), None)
        item = None if position is None else rest.pop(position)
        merged.append(strategic_merge(item, change, schema.get("items", {}), (*path, index)))
    return [item for item in merged if item is not None] + rest


def _same(item: Any, change: Any, keys: list[str] | tuple[()]) -> bool:
    """A second key, such as a port's protocol, tells items apart only where both have it."""
    if not keys:
        return bool(item == change)
    pairs = [(dig(item, key), dig(change, key)) for key in keys]
    return pairs[0][0] == pairs[0][1] and all(a == b or None in (a, b) for a, b in pairs[1:])


def _directive(patch: Json, path: FieldPath) -> str:
    directive = patch.get(_DIRECTIVE, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise MergeError((*path, _DIRECTIVE), "must be merge, replace or delete")
    return str(directive)


def _apply_operations(obj: ManifestObject, operations: list[Any], patch: Patch) -> Any:
    import jsonpatch
    import jsonpointer

    body = deepcopy(obj.body)
    # In kustomize every object has annotations, and `replace` may name a key that is not there.
    body["metadata"]["annotations"] = body["metadata"].get("annotations") or {}
    for number, operation in enumerate(deepcopy(operations), 1):
        label = f"operation {number} ({dig(operation, 'op')} {dig(operation, 'path')})"
        # The library's own messages quote the object, which may be a Secret.
        try:
            if dig(operation, "op") == "replace":
                parent, _ = jsonpointer.JsonPointer(operation["path"]).to_last(body)
                operation["op"] = "add" if isinstance(parent, dict) else "replace"
            body = jsonpatch.apply_patch(body, [operation], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise _failure(obj, patch, f"{label} finds another value") from None
        except (jsonpatch.InvalidJsonPatch, KeyError):
            remedy = "Each has `op`, `path`, and a `value` or `from` where its op takes one."
            raise _failure(obj, patch, f"{label} is not an RFC 6902 operation", remedy) from None
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
            remedy = "Start the path with /, write a / in a key as ~1, and add a missing parent."
            raise _failure(obj, patch, f"{label} names a path that is not there", remedy) from None
        if operation["op"] == "copy" and _is_past_limits(body):
            raise _failure(obj, patch, f"{label} makes it too large or too deeply nested")
    if dig(body, "metadata", "annotations") == {}:
        del body["metadata"]["annotations"]
    return body


def _is_past_limits(body: Any) -> bool:
    return nests_too_deep(body) or len(orjson.dumps(body)) > limits.MAX_OBJECT_BYTES


def _failure(
    obj: ManifestObject, patch: Patch, cause: str, remedy: str | None = None
) -> NodeimgError:
    return NodeimgError(f"the patch does not fit {obj}: {cause}", remedy, at=patch.at)
