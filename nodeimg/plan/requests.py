"""Requests to the API server, and the files that hold their bodies."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import ApiCall
from nodeimg.plan.paths import object_path

MANAGER = "fieldManager=nodeimg"

# Indentation could take a large CRD past the API server's limit on a request.
_LARGEST_INDENTED = 256 * 1024


def encode(value: object) -> bytes:
    compact = dump_json(value)
    return compact if len(compact) > _LARGEST_INDENTED else dump_json(value, indent=True)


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
        """Applies the object, or an interim form of it that a later patch completes."""
        file = self.store("manifests", str(obj), encode(obj.body))
        if interim is not None:
            file = self.store("steps", str(obj), encode(interim))
        return replace(apply_request(str(obj), object_path(obj), file), about=(obj,))

    def patch(self, obj: KubeObject, patch: Json, subresource: str = "") -> ApiCall:
        return ApiCall(
            str(obj),
            "PATCH",
            f"{object_path(obj)}{subresource}?{MANAGER}",
            "application/strategic-merge-patch+json",
            self.store("steps", f"{obj} patch", encode(patch)),
            about=(obj,),
        )


def apply_request(label: str, path: str, file: str) -> ApiCall:
    query = f"{MANAGER}&force=true&fieldValidation=Strict"
    return ApiCall(label, "PATCH", f"{path}?{query}", "application/apply-patch+yaml", file)


def delete_request(label: str, path: str) -> ApiCall:
    return ApiCall(label, "DELETE", f"{path}?propagationPolicy=Background", accept="2..|404")
