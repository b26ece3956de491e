"""Requests to the API server, and the files that hold their bodies."""

from __future__ import annotations

import re

from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import Request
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

    def store(self, folder: str, label: str, data: bytes, ending: str = "json") -> str:
        slug = re.sub(r"[^a-z0-9.]+", "-", label.lower())[:80].strip("-.")
        path = f"{folder}/{self.addon}/{len(self.files):03d}-{slug}.{ending}"
        self.files[path] = data
        return path

    def apply(self, obj: KubeObject, interim: Json | None = None) -> Request:
        """Applies the object, or an interim form of it that a later patch completes."""
        file = self.store("manifests", str(obj), encode(obj.body))
        if interim is not None:
            file = self.store("steps", str(obj), encode(interim))
        return apply_request(str(obj), object_path(obj), file)

    def patch(self, obj: KubeObject, patch: Json, subresource: str = "") -> Request:
        return Request(
            str(obj),
            "PATCH",
            f"{object_path(obj)}{subresource}?{MANAGER}",
            "application/strategic-merge-patch+json",
            self.store("steps", f"{obj} patch", encode(patch)),
        )


def apply_request(label: str, path: str, file: str) -> Request:
    query = f"{MANAGER}&force=true&fieldValidation=Strict"
    return Request(label, "PATCH", f"{path}?{query}", "application/apply-patch+yaml", file)


def delete_request(label: str, path: str) -> Request:
    return Request(label, "DELETE", f"{path}?propagationPolicy=Background", accept="2..|404")
