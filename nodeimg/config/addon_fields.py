"""The parts of one addon: its sources, patches and readiness checks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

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
from nodeimg.config.vars import Variables
from nodeimg.kube.model import Patch
from nodeimg.support.disk import read_file, shown
from nodeimg.support.duration import parse_duration
from nodeimg.support.errors import Location
from nodeimg.support.yaml.documents import load_documents

_LONGEST_TIMEOUT = 366 * 24 * 3600


def manifests(listed: Located, vars: Variables) -> tuple[Source, ...]:
    findings = Findings()
    sources = []
    for located in listed.items() or [listed]:
        with findings.collect(located):
            sources.append(_manifest(located, vars))
    findings.raise_any()
    return tuple(sources)


def _manifest(located: Located, vars: Variables) -> Source:
    if is_inline(located.value):
        ((name, text),) = located.value.items()
        return InlineSource(name, text, located[name].first_line)
    if isinstance(located.value, dict):
        given = fill_checked(located, vars, "/$defs/url").fields()
        digits = given["sha256"].text.lower().removeprefix("sha256:") if "sha256" in given else None
        headers = given["headers"].fields() if "headers" in given else {}
        texts = {name: value.build_text for name, value in headers.items()}
        return UrlSource(given["url"].build_text, located.at, digits, texts)
    text = located.filled(vars).build_text
    if not text or "\n" in text:
        raise located.error(
            "this is no path or URL", "An inline manifest goes under a name: `- hello.yaml: |`."
        )
    remote = parse_remote(text)
    is_repository = remote and remote.explicit
    if text.lower().startswith(("http://", "https://")) and not is_repository:
        return UrlSource(text, located.at)
    if text.startswith("oci://"):
        raise located.error(
            "an oci:// reference is no manifest", "For a chart, use `helm: {chart}`."
        )
    if is_repository and not (located.folder / text).exists():
        return KustomizeSource(text, located.folder, located.at)
    if "://" in text:
        raise located.error("only http and https URLs can be downloaded")
    return PathSource(text, located.folder, located.at)


def kustomization(target: Located) -> KustomizeSource:
    return KustomizeSource(target.build_text, target.folder, target.at)


def chart(declared: Sequence[Located]) -> HelmSource:
    """Values merge, and values files add up. Of the other keys, the last one wins."""
    given: dict[str, Located] = {}
    for fields in (helm.fields() for helm in declared):
        if "chart" in fields and re.search(r"/|\.tgz$", fields["chart"].text):
            given.pop("repo", None)
        given |= fields
    if "chart" not in given:
        raise declared[-1].error("`helm` has no `chart`, and the addon inherits none")
    return HelmSource(
        chart=given["chart"].build_text,
        folder=given["chart"].folder,
        at=given["chart"].at,
        repo=given["repo"].build_text if "repo" in given else None,
        version=given["version"].build_text if "version" in given else None,
        values=reduce(merged, (helm.value.get("values") or {} for helm in declared)),
        values_files=tuple(n.file for helm in declared for n in helm.get("valuesFiles").items()),
    )


def patches(lists: Sequence[Located], vars: Variables) -> tuple[Patch, ...]:
    findings = Findings()
    found: list[Patch] = []
    for located in (item for listed in lists for item in listed.items()):
        with findings.collect(located):
            found += _patches(located, vars)
    findings.raise_any()
    return tuple(found)


def _patches(located: Located, vars: Variables) -> Iterator[Patch]:
    given = located.fields()
    if ("patch" in given) == ("path" in given):
        raise located.error("a patch has either `patch` or `path`")
    target = None
    if "target" in given:
        filled = fill_checked(given["target"], vars, "/$defs/patch/properties/target")
        target = {key: value.build_text for key, value in filled.fields().items()}
    for body in _patch_bodies(given, vars) or [replace(located, value=None)]:
        if not isinstance(patch := body.filled(vars).value, dict | list):
            raise body.error("a patch is a mapping to merge, or a list of RFC 6902 operations")
        yield Patch(patch, target, located.at)


def _patch_bodies(given: dict[str, Located], vars: Variables) -> list[Located]:
    """Text is parsed before variables go in, so that they cannot add structure."""
    if "path" in given:
        located = given["path"].filled(vars)
        documents = load_documents(
            read_file(located.file, located.at), Location(shown(located.file))
        )
    elif isinstance((located := given["patch"]).value, str):
        documents = load_documents(located.text.encode(), located.first_line)
    else:
        return [located]
    return [Located(document.value, document, located.folder) for document in documents]


def waits(listed: Located) -> tuple[tuple[WaitSpec, ...], tuple[IgnoreSpec, ...]]:
    """The added checks, and the objects that need not get ready."""
    findings = Findings()
    checks, ignored = [], []
    for located in listed.items():
        given = located.value
        if "selector" in given and "/" in (given.get("ignore") or given["resource"]):
            findings.add(located.error("a check has either a resource's name or a `selector`"))
        if "ignore" in given:
            texts = {key: value.build_text for key, value in located.fields().items()}
            ignored.append(IgnoreSpec(texts.pop("ignore"), located.at, **texts))
        elif ("condition" in given) == ("jsonpath" in given):
            findings.add(located.error("a check has either `condition` or `jsonpath`"))
        else:
            checks.append(WaitSpec(**given, at=located.at))
    findings.raise_any()
    return tuple(checks), tuple(ignored)


def timeout_seconds(given: Located) -> int:
    seconds = parse_duration(given.build_text)
    if not seconds or seconds > _LONGEST_TIMEOUT:
        raise given.error(
            f"the timeout {given.text[:60]!r} is no length of time between a second and a year",
            "Write it like `90s` or `5m` or `1h30m`.",
        )
    return seconds
