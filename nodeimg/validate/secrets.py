"""What must not go into an image unless the user says so: an image is published whole."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import FieldPath, Finding, dig, walk
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import Json, group_of
from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.placeholders import AT_BOOT, PLACEHOLDER, filled_at_boot
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.yaml.documents import load_documents
from nodeimg.validate.credentials import (
    SECRET_KIND,
    holds_login,
    holds_private_key,
    spells_out_secret,
)

_EXPOSED = "Anyone who can pull the image can read it."
# A value that the controller of a custom resource fills in.
_TEMPLATE = re.compile(r"\{\{[^{]*\}\}|\$\{[^{}]*\}|\$\([^()]*\)")
_SHORTEST_KEY = 70
_MAX_DEPTH = 3

_WRITES_SECRET = re.compile(
    rf"\b(create|patch)\s[^\n;|&]{{0,300}}?\bsecrets?\b|{SECRET_KIND.pattern}"
)
# What stands before a namespace or a Secret's name, where a variable gives nothing away.
_BEFORE_A_NAME = re.compile(
    r"""(\s(-n|--namespace)[ =]*|\b(namespace|name): +|\s(namespace|ns|secrets?)[ /]+"""
    r"""|\ssecret +(generic|tls|docker-registry) +)["']?[\w.-]*$"""
)


@dataclass(frozen=True)
class SecretValue:
    """`what` is how a message refers to `value`."""

    path: FieldPath
    value: Any
    what: str


def check_secrets(objects: Sequence[ManifestObject], spec: AddonSpec) -> Iterator[Problem]:
    if spec.bake_secrets is True:
        return
    for obj in objects:
        if not is_allowed(obj.body, spec) and (found := next(_private_values(obj), None)):
            remedy = (
                f"{_EXPOSED} Declare it under `inputs` and write ${{input.NAME}} in its place. If "
                f"it may be published, add `bakeSecrets: [{_name(obj.body)}]` to the addon "
                f"{spec.name}."
            )
            finding = Finding(found.path[:1], f"{found.what} would be baked into the image", remedy)
            yield obj.problem(finding)
    if fault := _script_fault(spec):
        remedy = (
            f"{_EXPOSED} Declare the value under `inputs` and write ${{input.NAME}} in its place. "
            "If it may be published, add `bakeSecrets: true` to the addon."
        )
        yield Problem(f"the script of {spec.name} {fault}", spec.at, remedy)
    known = {name for obj in objects for name in _names(obj.body)}
    for name in spec.bake_secrets or ():
        if name not in known:
            close = did_you_mean(name, (obj.name for obj in objects if _is_secret(obj.body)))
            message = f"bakeSecrets names {name}, and {spec.name} has no such Secret"
            yield Problem(message, spec.at, close, severity="warning")


def is_allowed(body: Json, spec: AddonSpec) -> bool:
    return spec.bake_secrets is True or not _names(body).isdisjoint(spec.bake_secrets or ())


def _name(body: Json) -> str:
    return str(dig(body, "metadata", "name") or dig(body, "metadata", "generateName"))


def _names(body: Json) -> set[str]:
    return {_name(body), f"{dig(body, 'metadata', 'namespace') or ''}/{_name(body)}"}


def _is_secret(value: Json) -> bool:
    return value.get("kind") == "Secret" and "." not in group_of(value.get("apiVersion"))


def _has_string_data(value: Json) -> bool:
    return isinstance(value.get("stringData"), dict) and "kind" not in value


def _private_values(obj: ManifestObject) -> Iterator[SecretValue]:
    """Secret values, but for those that an anonymous URL serves just as they are."""
    for found in secret_values(obj.body):
        if not (obj.public and dig(obj.written, *found.path) == found.value):
            yield found


def secret_values(body: Any, depth: int = 0) -> Iterator[SecretValue]:
    """The values of each Secret and the private keys in an object.

    `depth` counts the strings that `body` was read from, one inside the other.
    """
    if dig(body, "kind") == "CustomResourceDefinition":
        return
    for path, value in walk(body):
        # A template for a Secret may leave out the kind, but no other has `stringData`.
        if isinstance(value, dict) and (_is_secret(value) or _has_string_data(value)):
            yield from _values_of_secret(value, path, nested=bool(depth or path))
        elif isinstance(value, str) and len(value) > 30:
            if len(value) >= _SHORTEST_KEY and holds_private_key(value.encode(errors="replace")):
                yield SecretValue(path, value, "a private key")
            elif depth < _MAX_DEPTH and _text_holds_secret(value, depth + 1):
                yield SecretValue(path, value, "a Secret inside it")


def _values_of_secret(secret: Json, root: FieldPath, *, nested: bool) -> Iterator[SecretValue]:
    for key in ("data", "stringData"):
        for path, value in walk(secret.get(key), (*root, key)):
            # Kyverno's `generate` keeps the whole Secret under `data`.
            describes = nested and path[len(root) + 1 :][:1] in (("type",), ("metadata",))
            if value in (None, "") or isinstance(value, dict) or describes:
                continue
            is_template = nested and _TEMPLATE.search(str(value))
            if not is_template and not _is_filled_at_boot(str(value), encoded=key == "data"):
                yield SecretValue(path, value, "a Secret inside it" if nested else "its data")


def _is_filled_at_boot(text: str, *, encoded: bool) -> bool:
    """Whether it is made of inputs and facts of the cluster alone."""
    if encoded:
        with suppress(ValueError):
            text = base64.b64decode("".join(text.split()), validate=True).decode()
    return filled_at_boot(text) and not AT_BOOT.sub(lambda m: m["escape"], text).strip()


def _text_holds_secret(text: str, depth: int) -> bool:
    """A manifest in a string: kubectl's copy of an object, or a ConfigMap of things to apply."""
    if "Secret" not in text or not SECRET_KIND.search(text):
        return False
    try:
        documents = load_documents(text.encode(errors="replace"), Location(""))
    except NodeimgError:
        return False
    return any(any(secret_values(document.value, depth)) for document in documents)


def _script_fault(spec: AddonSpec) -> str | None:
    if not spec.script:
        return None
    if holds_private_key(spec.script.encode(errors="replace")):
        return "holds a private key"
    written = (spec.script_as_written or spec.script).replace("\\\n", " ")
    if _WRITES_SECRET.search(written) and (variable := next(_baked_variables(written), None)):
        return f"creates a Secret, and the value of {variable} would be baked into the image"
    if holds_login(spec.script) or spells_out_secret(spec.script):
        return "holds a login or a Secret's value, which would be baked into the image"
    return None


def _baked_variables(script: str) -> Iterator[str]:
    for found in PLACEHOLDER.finditer(script):
        before = script[max(0, found.start() - 100) : found.start()]
        if found["scope"] == "vars" and not found["escape"] and not _BEFORE_A_NAME.search(before):
            yield found[0]
