"""The parts of one addon: its sources, patches and readiness checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from nodeimg.config.entries import is_inline
from nodeimg.config.git_urls import parse_remote
from nodeimg.config.located import Findings, Located, merged
from nodeimg.config.model import (
    HelmSource,
    IgnoreSpec,
    InlineSource,
    KustomizeSource,
    PathSource,
    Source,
    UrlSource,
    WaitSpec,
)
from nodeimg.config.schema import fill_checked
from nodeimg.kube.model import Patch
from nodeimg.support.disk import read_file, shown
from nodeimg.support.errors import Location
from nodeimg.support.yaml.documents import load_documents


def manifests(listed: Located, vars: dict[str, Any]) -> tuple[Source, ...]:
    findings = Findings()
    sources = []
    for node in listed.items() or [listed]:
        with findings.collect(node):
            sources.append(_manifest(node, vars))
    findings.raise_any()
    return tuple(sources)


def _manifest(node: Located, vars: dict[str, Any]) -> Source:
    if is_inline(node.value):
        ((name, text),) = node.value.items()
        return InlineSource(name, text, _first_line(node[name]))
    if isinstance(node.value, dict):
        given = fill_checked(node, vars, "/$defs/url").fields()
        digits = given["sha256"].text.lower().removeprefix("sha256:") if "sha256" in given else None
        headers = given["headers"].fields() if "headers" in given else {}
        texts = {name: value.build_text for name, value in headers.items()}
        return UrlSource(given["url"].build_text, node.at, digits, texts)
    text = node.filled(vars).build_text
    if not text or "\n" in text:
        raise node.error(
            "this is no path or URL", "An inline manifest goes under a name: `- hello.yaml: |`."
        )
    remote = parse_remote(text)
    is_repository = remote and remote.explicit
    if text.lower().startswith(("http://", "https://")) and not is_repository:
        return UrlSource(text, node.at)
    if text.startswith("oci://"):
        raise node.error("an oci:// reference is no manifest", "For a chart, use `helm: {chart}`.")
    if is_repository and not (node.folder / text).exists():
        return KustomizeSource(text, node.folder, node.at)
    if "://" in text:
        raise node.error("only http and https URLs can be downloaded")
    return PathSource(text, node.folder, node.at)


def kustomization(target: Located) -> KustomizeSource:
    return KustomizeSource(target.build_text, target.folder, target.at)


def chart(layers: Sequence[Located]) -> HelmSource:
    """Values merge, and values files add up. Of the other keys, the last layer's wins."""
    given: dict[str, Located] = {}
    for fields in (layer.fields() for layer in layers):
        if "chart" in fields and "/" in fields["chart"].text:
            given.pop("repo", None)
        given |= fields
    if "chart" not in given:
        raise layers[-1].error("`helm` has no `chart`, and the addon inherits none")
    return HelmSource(
        chart=given["chart"].build_text,
        folder=given["chart"].folder,
        at=given["chart"].at,
        repo=given["repo"].build_text if "repo" in given else None,
        version=given["version"].build_text if "version" in given else None,
        values=reduce(merged, (layer.value.get("values") or {} for layer in layers)),
        values_files=tuple(n.file for layer in layers for n in layer.get("valuesFiles").items()),
    )


def patches(lists: Sequence[Located], vars: dict[str, Any]) -> tuple[Patch, ...]:
    findings = Findings()
    found: list[Patch] = []
    for node in (item for listed in lists for item in listed.items()):
        with findings.collect(node):
            found += _patches(node, vars)
    findings.raise_any()
    return tuple(found)


def _patches(node: Located, vars: dict[str, Any]) -> Iterator[Patch]:
    given = node.fields()
    if ("patch" in given) == ("path" in given):
        raise node.error("a patch has either `patch` or `path`")
    target = None
    if "target" in given:
        target = fill_checked(given["target"], vars, "/$defs/patch/properties/target").value
    for body in _patch_bodies(given, vars) or [replace(node, value=None)]:
        if not isinstance(patch := body.filled(vars).value, dict | list):
            raise body.error("a patch is a mapping to merge, or a list of RFC 6902 operations")
        yield Patch(patch, target, node.at)


def _patch_bodies(given: dict[str, Located], vars: dict[str, Any]) -> list[Located]:
    """Text is parsed before variables go in, so that they cannot add structure."""
    if "path" in given:
        node = given["path"].filled(vars)
        documents = load_documents(read_file(node.file, node.at), Location(shown(node.file)))
    elif isinstance((node := given["patch"]).value, str):
        documents = load_documents(node.text.encode(), _first_line(node))
    else:
        return [node]
    return [Located(document.value, document, node.folder) for document in documents]


def waits(listed: Located) -> tuple[tuple[WaitSpec, ...], tuple[IgnoreSpec, ...]]:
    """The added checks, and the objects that need not get ready."""
    findings = Findings()
    checks, ignored = [], []
    for node in listed.items():
        given = dict(node.value)
        if "selector" in given and "/" in (given.get("ignore") or given["resource"]):
            findings.add(node.error("a check has either a resource's name or a `selector`"))
        if "ignore" in given:
            ignored.append(IgnoreSpec(given.pop("ignore"), node.at, **given))
        elif ("condition" in given) == ("jsonpath" in given):
            findings.add(node.error("a check has either `condition` or `jsonpath`"))
        else:
            checks.append(WaitSpec(**given, at=node.at))
    findings.raise_any()
    return tuple(checks), tuple(ignored)


def _first_line(text: Located) -> Location:
    """A block of text starts on the line after its key."""
    at = text.at
    is_block = "\n" in text.text and not isinstance(text.source, Location)
    return Location(at.file, (at.line or 1) + 1) if is_block else at
