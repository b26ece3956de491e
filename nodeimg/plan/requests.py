"""Requests to the API server, and the files that hold their bodies."""

from __future__ import annotations

import re

import orjson

from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import Request
from nodeimg.plan.paths import object_path

MANAGER = "fieldManager=nodeimg"

# Indentation could take a large CRD past the API server's limit on a request.
_LARGEST_INDENTED = 256 * 1024
# The API server reads an apply request as YAML, which refuses or folds these characters.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(value: object) -> bytes:
    data = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    if len(data) <= _LARGEST_INDENTED:
        data = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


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
