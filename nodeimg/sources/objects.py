"""From the text of a manifest to the objects in it."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

import orjson

from nodeimg.kube.api import custom_kinds
from nodeimg.kube.fields import FieldPath, dig, spell, walk
from nodeimg.kube.manifest_object import ManifestObject, identity_faults
from nodeimg.kube.model import Json, KubeObject, group_of
from nodeimg.sources.model import WEB_PAGE, ApiKind, Lookup, Manifest
from nodeimg.support import limits
from nodeimg.support.errors import InvalidInput, Location, NodeimgError, Problem
from nodeimg.support.placeholders import substitute
from nodeimg.support.yaml.documents import Document, load_documents, nests_too_deep

Parse = Callable[[bytes, Location], list[Document]]

_INSTALL_HOOKS = ("pre-install", "post-install")
_HELM_TEMPLATE = re.compile(
    rb'\{\{[^{}\n]{0,200}?(\.(Values|Release|Chart|Capabilities)\b|\b(include|define) ")'
)
_YTT_TEMPLATE = re.compile(rb"#@ ?(load\(|data[./]values|overlay/|(def|if|for)[ /])")
_TOOL_FILES = {
    "kustomize.config.k8s.io": ("a kustomization", "Name its folder under `kustomize:`."),
    "kind.x-k8s.io": ("a kind config", "Pass it to `kind create cluster --config`."),
}


@dataclass
class Contents:
    objects: list[ManifestObject] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_manifest(
    manifest: Manifest, vars: Mapping[str, Any], parse: Parse = load_documents
) -> Contents:
    contents = _read(manifest, vars, parse)
    if not manifest.from_chart:
        contents.problems[:0] = _signs_of_a_template(manifest, contents)
    return contents


def _signs_of_a_template(manifest: Manifest, contents: Contents) -> Iterator[Problem]:
    """kubectl may take a template as it is, so this is an error only beside another one."""

    def place(match: re.Match[bytes]) -> Location:
        line = (manifest.at.line or 1) + manifest.data.count(b"\n", 0, match.start())
        return Location(manifest.at.file, line)

    failed = any(problem.severity == "error" for problem in contents.problems)
    if failed and (found := _HELM_TEMPLATE.search(manifest.data)):
        remedy = "Name the chart's folder under `helm: {chart: ...}`."
        yield Problem("is a Helm template, not a manifest", place(found), remedy)
    elif found := _YTT_TEMPLATE.search(manifest.data):
        # An object may carry a template as text, as kapp-controller's packages do.
        texts = (text for obj in contents.objects for _, text in walk(obj.written))
        if not any(isinstance(text, str) and found[0].decode() in text for text in texts):
            remedy = "Its `#@` lines are mere comments here. Run ytt, and list what that prints."
            message = "is a ytt template, not a manifest"
            yield Problem(message, place(found), remedy, severity="error" if failed else "warning")


def _read(manifest: Manifest, vars: Mapping[str, Any], parse: Parse) -> Contents:
    if WEB_PAGE.match(manifest.data):
        remedy = "Use the address of the raw file. A server may also send a page to log in on."
        return Contents([], [Problem("is a web page, not YAML", manifest.at, remedy)])
    try:
        documents = parse(manifest.data, manifest.at)
    except NodeimgError as error:
        return Contents([], [_unreadable(problem, manifest) for problem in error.problems])
    if manifest.swept and documents and not any(_looks_meant(d.value) for d in documents):
        remedy = "If it is a chart's values, list it under `valuesFiles`."
        message = "is skipped: it holds no Kubernetes object"
        return Contents([], [Problem(message, manifest.at, remedy, severity="warning")])
    if not documents and not manifest.from_chart and not manifest.swept:
        return Contents([], [Problem("is empty", manifest.at, severity="warning")])
    flattened = ((d, root, body) for d in documents for root, body in _flatten(d.value, ()))
    found = list(islice(flattened, limits.MAX_OBJECTS + 1))
    if len(found) > limits.MAX_OBJECTS:
        raise limits.too_many(manifest.at)
    contents = Contents()
    for document, root, body in found:
        try:
            contents.objects += _object(body, document, root, manifest, vars)
        except NodeimgError as error:
            contents.problems += error.problems
    return contents


def added_kinds(objects: Sequence[KubeObject]) -> Iterator[ApiKind]:
    """What these objects add to discovery. Of an APIService, only the version is known."""
    for (api_version, name), kind in custom_kinds(objects):
        if kind.served:
            yield ApiKind(api_version, name, kind.resource.plural, kind.resource.namespaced)
    for obj in objects:
        if (obj.group, obj.kind) == ("apiregistration.k8s.io", "APIService"):
            group, version = dig(obj.body, "spec", "group"), dig(obj.body, "spec", "version")
            yield ApiKind(f"{group}/{version}", "", "", namespaced=False)


def looked_up(lookup: Lookup, objects: Iterable[KubeObject], namespace: str) -> Iterator[Json]:
    """The objects that it finds, as the server would give them. `namespace` is their default."""
    for obj in objects:
        if (
            (obj.group, obj.kind) == (group_of(lookup.api_version), lookup.kind)
            and lookup.name in ("", obj.name)
            and lookup.namespace in ("", obj.namespace or namespace)
            and not obj.hooks
        ):
            metadata = obj.body["metadata"] | {"namespace": obj.namespace or namespace}
            body = obj.body | {"apiVersion": lookup.api_version, "metadata": metadata}
            if obj.kind == "Secret" and isinstance(texts := body.pop("stringData", None), dict):
                encoded = {k: base64.b64encode(str(v).encode()).decode() for k, v in texts.items()}
                body["data"] = (
                    data if isinstance(data := body.get("data"), dict) else {}
                ) | encoded
            yield body


def _unreadable(problem: Problem, manifest: Manifest) -> Problem:
    if manifest.swept and not re.search(rb"\bapiVersion\b", manifest.data):
        hint = "A folder or glob took this file in: if it is no manifest, move it out."
        return replace(problem, remedy=f"{problem.remedy} {hint}")
    return problem


def _looks_meant(value: Any) -> bool:
    """Whether this is an attempt at an object, however faulty."""
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item for item in value)
    if not isinstance(value, dict) or group_of(value.get("apiVersion")) == "kind.x-k8s.io":
        return False
    keys = {key.lower() for key in value}
    return "apiversion" in keys or {"kind", "metadata"} <= keys or {"metadata", "spec"} <= keys


def _flatten(value: Any, root: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    kind = dig(value, "kind")
    is_list = isinstance(kind, str) and kind.endswith("List") and "items" in value
    if not is_list or not isinstance(value["items"], list | None):
        yield root, value
        return
    inherited = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    for index, item in enumerate(value["items"] or ()):
        if isinstance(item, dict) and not inherited.keys() & item.keys():
            item = {**inherited, **item}
        yield from _flatten(item, (*root, "items", index))


def _object(
    body: Any, document: Document, root: FieldPath, manifest: Manifest, vars: Mapping[str, Any]
) -> Iterator[ManifestObject]:
    if len(text := orjson.dumps(body)) > limits.MAX_OBJECT_BYTES:
        raise limits.too_large_object(document.at())
    at = document.at(root)
    _refuse_other_files(body, at)
    hooks: tuple[str, ...] = ()
    if not manifest.from_chart:
        if b"${vars." in text or b"${cluster." in text:
            body = _filled(body, vars, document, root)
    elif not manifest.from_crds and (
        events := dig(body, "metadata", "annotations", "helm.sh/hook")
    ):
        named = {event.strip().lower() for event in str(events).split(",")}
        if not (hooks := tuple(event for event in _INSTALL_HOOKS if event in named)):
            return
    if faults := list(identity_faults(body)):
        kind = body.get("kind") if isinstance(body.get("kind"), str) else None
        raise InvalidInput(
            Problem(f.message, document.at((*root, *f.path)), f.remedy, kind, spell(f.path))
            for f in faults
        )
    origin: Literal["manifest", "chart", "crds"] = (
        "crds" if manifest.from_crds else "chart" if manifest.from_chart else "manifest"
    )
    yield ManifestObject(
        body, at, hooks=hooks, origin=origin, document=document, root=root, public=manifest.public
    )


def _refuse_other_files(body: Any, at: Location) -> None:
    if isinstance(body, list):
        what, remedy = "a list", "Put `---` between objects, or wrap them in a `kind: List`."
    elif not isinstance(body, dict):
        what, remedy = "plain text", "A manifest is YAML or JSON. Start a comment with #."
    elif tool_file := _TOOL_FILES.get(group_of(body.get("apiVersion"))):
        what, remedy = tool_file
    elif "kind" not in body and {"apiVersion", "name", "version"} <= body.keys():
        what, remedy = "a chart's Chart.yaml", "Name its folder under `helm: {chart: ...}`."
    elif not {"apiversion", "kind", "metadata"} & {key.lower() for key in body}:
        what = "a mapping with no apiVersion and no kind"
        remedy = "Look for a stray `---` above it. A chart's values go under `valuesFiles`."
    else:
        return
    raise NodeimgError(f"is {what}, not a Kubernetes object", remedy, at=at)


def _filled(body: Json, vars: Mapping[str, Any], document: Document, root: FieldPath) -> Json:
    try:
        filled: Json = substitute(body, vars, document.at(root))
    except InvalidInput as error:
        raise InvalidInput(list(_unfilled(body, vars, document, root)) or error.problems) from None
    if nests_too_deep(filled):
        raise limits.too_deep(document.at(root))
    return filled


def _unfilled(
    body: Json, vars: Mapping[str, Any], document: Document, root: FieldPath
) -> Iterator[Problem]:
    """Fills string by string, to give each problem its own line."""
    for path, value in walk(body, root):
        for text in (*path[-1:], value):
            if isinstance(text, str) and "${" in text:
                try:
                    substitute(text, vars, document.at(path))
                except InvalidInput as error:
                    yield from error.problems
