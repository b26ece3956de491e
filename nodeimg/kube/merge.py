"""Strategic merge, as kustomize does it."""

from __future__ import annotations

from typing import Any

from nodeimg.kube.fields import FieldPath, dig, spell
from nodeimg.kube.model import Json

DIRECTIVE = "$patch"


class MergeError(ValueError):
    def __init__(self, path: FieldPath, message: str) -> None:
        super().__init__(f"{spell(path)} {message}".strip())


def merge(original: Any, patch: Any, schema: Json, path: FieldPath = ()) -> Any:
    """The patched value, or None if the patch deletes it. Changes and shares nothing of `patch`."""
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
        if key == DIRECTIVE or key.startswith("$setElementOrder/"):
            continue
        inner = dig(schema, "properties", key) or schema.get("additionalProperties") or {}
        merged[key] = merge(merged.get(key), change, inner, (*path, key))
        if merged[key] is None:
            del merged[key]
    return merged


def _merge_list(original: Any, patch: list[Any], schema: Json, path: FieldPath) -> list[Any] | None:
    """The patch's items come first, in its order, and then those that it does not name."""
    directive, changes = "merge", []
    for item in patch:
        if isinstance(item, dict) and item.keys() == {DIRECTIVE}:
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
        merged.append(merge(item, change, schema.get("items", {}), (*path, index)))
    return [item for item in merged if item is not None] + rest


def _same(item: Any, change: Any, keys: list[str] | tuple[()]) -> bool:
    """A second key, such as a port's protocol, tells items apart only where both have it."""
    if not keys:
        return bool(item == change)
    pairs = [(dig(item, key), dig(change, key)) for key in keys]
    return pairs[0][0] == pairs[0][1] and all(a == b or None in (a, b) for a, b in pairs[1:])


def _directive(patch: Json, path: FieldPath) -> str:
    directive = patch.get(DIRECTIVE, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise MergeError((*path, DIRECTIVE), "must be merge, replace or delete")
    return str(directive)
