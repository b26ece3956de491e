"""Keeps out of Helm's record of a release the secrets that the addon's objects do not publish.

The record holds more than is installed: values that no template used, hooks for other events,
objects as they were before patches, and every file in the chart's folder.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import dig, walk
from nodeimg.kube.model import Json, KubeObject
from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.yaml.documents import load_documents
from nodeimg.validate.credentials import holds_login, is_literal, names_credential
from nodeimg.validate.secrets import is_allowed, secret_values

_SEPARATOR = re.compile(r"^(---[ \t]*\n(?:# Source: .*\n)?)", re.MULTILINE)
# A shorter secret is withheld only where it is a whole value: within one it may be chance.
_DISTINCT = 8


def withhold_secrets(
    release: Json, baked: Sequence[KubeObject], spec: AddonSpec
) -> tuple[Json, list[Problem]]:
    """A copy of the release that is fit to publish, and a note if that cost it a value."""
    if spec.bake_secrets is True:
        return release, []
    hooks = release.get("hooks") or []
    manifests = [release.get("manifest") or "", *(hook.get("manifest") or "" for hook in hooks)]
    documents = [
        body
        for text in manifests
        for part in _SEPARATOR.split(text)
        if not re.search(r"(?m)^kind: \W?CustomResourceDefinition", part)
        for body in _parsed(part)
    ]
    allowed = [body for body in documents if is_allowed(body, spec)]
    published = [*(obj.body for obj in baked), *allowed]
    given = {*_credentials(release.get("config")), *_secret_texts(documents)}
    secrets = _unpublished({*given, *_credentials(dig(release, "chart", "values"))}, published)

    # Helm renders an upgrade from the new chart, and never reads these back.
    chart = {
        k: v for k, v in (release.get("chart") or {}).items() if k not in ("files", "templates")
    }
    safe = {**release, "chart": chart}
    if not secrets:
        return safe, []
    safe["chart"] = {**chart, "values": _blanked(chart.get("values"), secrets)}
    safe["config"] = _blanked(release.get("config"), secrets)
    safe["info"] = {**(release.get("info") or {}), "notes": ""}
    safe["manifest"], *rest = (_blanked_manifest(text, secrets) for text in manifests)
    safe["hooks"] = [{**hook, "manifest": text} for hook, text in zip(hooks, rest, strict=True)]
    note = Problem(
        f"Helm's record of {spec.name} has blanks for the secrets that no installed object holds",
        spec.at,
        "Pass them again to `helm upgrade`. If they may be published, add `bakeSecrets: true`.",
        severity="note",
    )
    return safe, [note] if secrets & given else []


def _parsed(text: str) -> list[Json]:
    with suppress(NodeimgError):
        documents = load_documents(text.encode(errors="replace"), Location(""))
        return [document.value for document in documents if isinstance(document.value, dict)]
    return []


def _secret_texts(bodies: Iterable[Any]) -> Iterator[str]:
    for found in (found for body in bodies for found in secret_values(body)):
        yield str(found.value)
        if "data" in found.path:
            with suppress(ValueError):
                yield base64.b64decode(str(found.value), validate=True).decode()


def _credentials(values: Any) -> Iterator[str]:
    """The values that look like passwords, by their names or their text."""
    yield from _secret_texts([values])
    for path, value in walk(values):
        if not path or isinstance(value, dict | list | bool | None):
            continue
        # An environment variable is written as {name: ..., value: ...}.
        name = dig(values, *path[:-1], "name") if path[-1] == "value" else path[-1]
        if (names_credential(str(name)) and is_literal(str(value))) or holds_login(str(value)):
            yield str(value)


def _unpublished(secrets: set[str], published: Sequence[Json]) -> set[str]:
    if not secrets:
        return secrets
    values = (str(v) for _, v in walk(list(published)) if not isinstance(v, dict | list))
    text = "\0".join([*values, *_secret_texts(published)])
    return {secret for secret in secrets if secret not in text}


def _blanked(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _blanked(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item, secrets) for item in value]
    if str(value) in secrets:
        return ""
    if isinstance(value, str):
        for secret in sorted(secrets, key=lambda secret: (-len(secret), secret)):
            value = value.replace(secret, "") if len(secret) >= _DISTINCT else value
    return value


def _blanked_manifest(text: str, secrets: set[str]) -> str:
    """A document that holds no secret stays byte for byte. Another becomes JSON, which is YAML."""
    parts = _SEPARATOR.split(text)
    for index, part in enumerate(parts):
        if (safe := _blanked(bodies := _parsed(part), secrets)) != bodies:
            parts[index] = "---\n".join(f"{json.dumps(body)}\n" for body in safe)
    return "".join(parts)
