"""Requests to the API server, and the files that hold their bodies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from nodeimg.kube.api import without_nulls
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import ApiCall, Step
from nodeimg.plan.paths import object_path

# Objects are written under the name of the tool that will carry on from there.
_MANAGERS = {"manifest": "kubectl", "chart": "helm", "crds": "helm", "nodeimg": "nodeimg"}
# Client-side apply removes the fields that this has. If the manager kubectl applies an object with
# any value there, the API server puts the object in its place, or drops it if that is too large.
_LAST_APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}

# Indentation could take a large CRD past the API server's limit on a request.
_LARGEST_INDENTED = 256 * 1024


def encode(value: object) -> bytes:
    compact = dump_json(value)
    return compact if len(compact) > _LARGEST_INDENTED else dump_json(value, indent=True)


@dataclass(frozen=True)
class Create(Step):
    """Creates an object that server-side apply would refuse, or patches it if it is there."""

    do = "create"
    object: str
    path: str
    file: str
    manager: str
    validation: str
    patch_type: str


@dataclass(frozen=True)
class Activate(Step):
    """Applies a webhook configuration with the rules of `names`. Other steps activate `others`."""

    do = "activate"
    object: str
    path: str
    query: str
    file: str
    names: tuple[str, ...]
    others: tuple[str, ...]


@dataclass(frozen=True)
class StoreRelease(Step):
    """Stores the record in `file` as a Helm release's next revision, unless it is the latest."""

    do = "release"
    object: str
    namespace: str
    name: str
    file: str


class Requests:
    """Makes one addon's requests, and collects their bodies in `files`.

    manifests/ holds each object as it is in the end, and steps/ whatever is sent on the way there.
    """

    def __init__(self, addon: str) -> None:
        self.addon = addon
        self.files: dict[str, bytes] = {}
        self._uses: Counter[tuple[str, str]] = Counter()

    def store(self, folder: str, label: str, data: bytes, ending: str = "json") -> str:
        slug = re.sub(r"[^a-z0-9.]+", "-", label.lower())[:80].strip("-.")
        # A file keeps its name when others come and go, so `apply` need not send it again.
        self._uses[folder, slug] += 1
        count = self._uses[folder, slug]
        path = f"{folder}/{self.addon}/{slug}{f'_{count}' if count > 1 else ''}.{ending}"
        self.files[path] = data
        return path

    def apply(self, obj: KubeObject, interim: Json | None = None) -> ApiCall:
        """Applies the object, or an interim form of it that a later step completes."""
        file, manager = self._store_forms(obj, interim), _MANAGERS[obj.origin]
        return replace(apply_request(str(obj), object_path(obj), file, manager), about=(obj,))

    def create(self, obj: KubeObject, interim: Json | None = None) -> Create:
        """Helm lets the server drop a stray field, and kubectl has it refuse one."""
        file, manager = self._store_forms(obj, interim), _MANAGERS[obj.origin]
        validation = "Ignore" if obj.from_chart else "Strict"
        # A manifest keeps its nulls only if it changes one of kind's objects, perhaps in part.
        is_partial = not obj.from_chart and without_nulls(obj.body) != obj.body
        patch_type = f"application/{'strategic-' if is_partial else ''}merge-patch+json"
        return Create(
            str(obj), object_path(obj), file, manager, validation, patch_type, about=(obj,)
        )

    def _store_forms(self, obj: KubeObject, interim: Json | None) -> str:
        file = self.store("manifests", str(obj), _encode_body(obj, obj.body))
        return self.store("steps", str(obj), _encode_body(obj, interim)) if interim else file

    def activate(
        self, obj: KubeObject, names: Collection[str], others: Collection[str]
    ) -> Activate:
        file = self.store("steps", f"{obj} whole", _encode_body(obj, obj.body))
        where = object_path(obj), _apply_query(_MANAGERS[obj.origin])
        webhooks = tuple(sorted(names)), tuple(sorted(others))
        # A hook is applied anew, without its rules, when any other hook changes.
        return Activate(str(obj), *where, file, *webhooks, about=() if obj.hooks else (obj,))

    def release(self, record: Json) -> StoreRelease:
        namespace, name = record["namespace"], record["name"]
        file = self.store("steps", "release", encode(record))
        return StoreRelease(f"Helm release {namespace}/{name}", namespace, name, file)

    def patch(self, obj: KubeObject, patch: Json, subresource: str = "") -> ApiCall:
        return ApiCall(
            str(obj),
            "PATCH",
            f"{object_path(obj)}{subresource}?fieldManager=nodeimg",
            "application/strategic-merge-patch+json",
            self.store("steps", f"{obj} patch", encode(patch)),
            about=(obj,),
        )


def _encode_body(obj: KubeObject, body: Json) -> bytes:
    if obj.origin != "manifest":
        return encode(body)
    annotations = {**(body["metadata"].get("annotations") or {}), **_LAST_APPLIED}
    return encode({**body, "metadata": {**body["metadata"], "annotations": annotations}})


def _apply_query(manager: str) -> str:
    return f"fieldManager={manager}&force=true&fieldValidation=Strict"


def apply_request(label: str, path: str, file: str, manager: str = "nodeimg") -> ApiCall:
    url = f"{path}?{_apply_query(manager)}"
    return ApiCall(label, "PATCH", url, "application/apply-patch+yaml", file)


def delete_request(label: str, path: str) -> ApiCall:
    return ApiCall(label, "DELETE", f"{path}?propagationPolicy=Background", accept="2..|404")
