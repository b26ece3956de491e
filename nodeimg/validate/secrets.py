"""What must not go into an image unless the user says so: an image is published whole."""

from __future__ import annotations

import base64
import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import FieldPath, Finding, dig, walk
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.support.errors import Problem
from nodeimg.support.spelling import did_you_mean

# A header alone is not a key: programs and manuals are full of them.
_PEM_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY( BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/]{60}"
)
# PEM in base64 once more, as in a kubeconfig.
_ENCODED_PEM = re.compile(rb"LS0tLS1CRUdJTi[A-Za-z0-9+/]{42}")
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
EXPOSED = "Anyone who can pull the image can read it."


def holds_private_key(data: bytes | mmap.mmap) -> bool:
    headers = (base64.b64decode(match[0]) for match in _ENCODED_PEM.finditer(data))
    return bool(_PEM_KEY.search(data)) or any(b"PRIVATE KEY" in header for header in headers)


def file_holds_private_key(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return holds_private_key(data)


def check_secrets(objects: Sequence[ManifestObject], spec: AddonSpec) -> Iterator[Problem]:
    if spec.bake_secrets is True:
        return
    allowed = spec.bake_secrets or ()
    for obj in objects:
        if not _names(obj) & set(allowed) and (path := next(_private_fields(obj), None)):
            what = "its data" if _is_secret(obj) else "a private key"
            remedy = (
                f"{EXPOSED} If that is fine, add `bakeSecrets: [{_name(obj)}]` to the addon "
                f"{spec.name}. Else create it once the cluster is up."
            )
            yield obj.problem(Finding(path[:1], f"{what} would be baked into the image", remedy))
    if spec.script and holds_private_key(spec.script.encode(errors="replace")):
        remedy = f"{EXPOSED} If that is fine, add `bakeSecrets: true` to the addon."
        yield Problem(f"the script of {spec.name} holds a private key", spec.at, remedy)
    known = {name for obj in objects for name in _names(obj)}
    for name in allowed:
        if name not in known:
            close = did_you_mean(name, (obj.name for obj in objects if _is_secret(obj)))
            message = f"bakeSecrets names {name}, and {spec.name} has no such Secret"
            yield Problem(message, spec.at, close, severity="warning")


def _is_secret(obj: ManifestObject) -> bool:
    return obj.kind == "Secret" and "." not in obj.group


def _name(obj: ManifestObject) -> str:
    return obj.name or str(obj.body["metadata"]["generateName"])


def _names(obj: ManifestObject) -> set[str]:
    return {_name(obj), f"{obj.namespace}/{_name(obj)}"}


def _private_fields(obj: ManifestObject) -> Iterator[FieldPath]:
    """Secret values, but for those that an anonymous URL serves just as they are."""
    for path, value in _secret_values(obj):
        if not (obj.public and dig(obj.written, *path) == value):
            yield path


def _secret_values(obj: ManifestObject) -> Iterator[tuple[FieldPath, Any]]:
    if _is_secret(obj):
        for key in ("data", "stringData"):
            for path, value in walk(obj.body.get(key), (key,)):
                if value not in (None, "") and not isinstance(value, dict):
                    yield path, value
        if re.search(r'"(data|stringData)":\s*{\s*"', copy := str(dig(obj.body, *_LAST_APPLIED))):
            yield _LAST_APPLIED, copy
    if obj.kind != "CustomResourceDefinition":
        for path, value in walk(obj.body):
            long_enough = isinstance(value, str) and len(value) > 90
            if long_enough and holds_private_key(value.encode(errors="replace")):
                yield path, value
