"""Entries to AddonSpecs: layers merged, the catalog's defaults under them, variables filled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nodeimg.config import addon_fields, catalog
from nodeimg.config.entries import SOURCE_KEYS, Declaration, Entry, has_source
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import BUILT_IN_NEEDS, AddonSpec, Source
from nodeimg.config.schema import fill_checked
from nodeimg.config.scripts import read_script
from nodeimg.config.vars import resolve_vars
from nodeimg.support.duration import parse_duration
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress


@dataclass(frozen=True)
class Surroundings:
    """What every addon of a config shares. `vars` are the files' top-level mappings."""

    vars: Sequence[Located]
    sets: Mapping[str, Any]
    kubernetes: str
    progress: Progress


@dataclass(frozen=True)
class _Resolved:
    spec: AddonSpec
    images: tuple[str, ...]
    needs_from_catalog: bool
    patched: bool


def resolve_addons(
    entries: Sequence[Entry], around: Surroundings, findings: Findings
) -> tuple[tuple[AddonSpec, ...], list[str]]:
    """The enabled addons, and the images that the catalog says they cannot do without."""
    found: list[_Resolved] = []
    for entry in entries:
        with findings.collect(entry.node):
            found += _resolve(entry, around)
    names = {_catalog_name(one.spec): one.spec.name for one in found if one.spec.catalog}
    names |= {name: name for name in (*BUILT_IN_NEEDS, *(one.spec.name for one in found))}
    complete = not findings.problems
    with findings.collect():
        unchanged = (one.spec for one in found if not one.patched)
        catalog.refuse_rivals((spec.catalog, spec.at) for spec in unchanged if spec.catalog)
    specs = []
    for one in found:
        with findings.collect():
            link = complete and one.needs_from_catalog
            specs.append(_with_needs_linked(one.spec, names) if link else one.spec)
    return tuple(specs), [image for one in found for image in one.images]


def _catalog_name(spec: AddonSpec) -> str:
    return (spec.catalog or "").partition("@")[0]


def _with_needs_linked(spec: AddonSpec, names: Mapping[str, str]) -> AddonSpec:
    """The catalog names what it needs by catalog name; the user may have given it another."""
    if missing := [need for need in spec.needs or () if need not in names]:
        raise NodeimgError(
            f"{spec.name} needs {' and '.join(missing)}, which is not among the addons",
            f"Add `- {missing[0]}` to `addons`, or give {spec.name} its own `needs`.",
            at=spec.at,
        )
    return replace(spec, needs=tuple(names[need] for need in spec.needs or ()))


def _resolve(entry: Entry, around: Surroundings) -> Iterator[_Resolved]:
    """Nothing for an addon that is not enabled."""
    layers = _without_replaced_sources(entry.layers)
    own_vars = [*around.vars, *_all(layers, "vars")]
    vars = resolve_vars(own_vars, around.sets) if _uses_vars(layers) else {}
    if _setting(layers, "enabled", vars, True) is not True:
        return
    listed, defaults = None, {}
    if named := _last(layers, "catalog"):
        listed = catalog.entry(_fill(named, "catalog", vars).text, around.kubernetes, named.at)
        if listed.warning:
            around.progress.warn(f"{named.at}: {listed.warning}")
        defaults = Located(listed.addon, named.at, listed.path.parent).fields()
    vars = resolve_vars([*_all([defaults], "vars"), *own_vars], around.sets)
    spec = _spec(entry, [defaults, *layers], vars)
    yield _Resolved(
        replace(spec, catalog=f"{listed.name}@{listed.version}") if listed else spec,
        listed.images if listed else (),
        needs_from_catalog="needs" in defaults and not _last(layers, "needs"),
        patched=bool(_last(layers, "patches")),
    )


def _uses_vars(layers: Sequence[Declaration]) -> bool:
    """Whether variables are needed before the catalog's own, which they may name, are known."""
    return any("${" in node.text for key in ("enabled", "catalog") for node in _all(layers, key))


def _without_replaced_sources(layers: Sequence[Declaration]) -> list[Declaration]:
    """A source of another kind replaces the inherited one, and the settings made for that."""
    kept: list[Declaration] = []
    kind = None
    for layer in layers:
        given = next((k for k in SOURCE_KEYS if k in layer and has_source({k: layer[k]})), kind)
        if given != kind:
            kept = [{k: v for k, v in under.items() if k not in SOURCE_KEYS} for under in kept]
        kept, kind = [*kept, layer], given
    return kept


def _spec(entry: Entry, layers: Sequence[Declaration], vars: dict[str, Any]) -> AddonSpec:
    findings = Findings()
    made: dict[str, Any] = {}
    with findings.collect():
        made["sources"] = _sources(layers, vars)
    with findings.collect():
        made["patches"] = addon_fields.patches(_all(layers, "patches"), vars)
    with findings.collect():
        if wait := _filled(layers, "wait", vars):
            made["wait"] = wait.value is not False
            made["extra_waits"], made["ignored"] = addon_fields.waits(wait)
    with findings.collect():
        if script := _last(layers, "script"):
            made["script"] = read_script(script, vars)
    for key in ("namespace", "phase", "needs", "start", "bakeSecrets"):
        with findings.collect():
            if (value := _setting(layers, key, vars, None)) is not None:
                name = "bake_secrets" if key == "bakeSecrets" else key
                made[name] = tuple(value) if isinstance(value, list) else value
    with findings.collect():
        if timeout := _filled(layers, "timeout", vars):
            made["timeout_seconds"] = parse_duration(timeout.text)
    findings.raise_any()
    return AddonSpec(entry.name, entry.node.at, vars=vars, **made)


def _sources(layers: Sequence[Declaration], vars: dict[str, Any]) -> tuple[Source, ...]:
    if helm := _all(layers, "helm"):
        return (addon_fields.chart([_fill(node, "helm", vars) for node in helm]),)
    if target := _filled(layers, "kustomize", vars):
        return (addon_fields.kustomization(target),)
    manifests = _last(layers, "manifests")
    return addon_fields.manifests(manifests, vars) if manifests else ()


def _setting(layers: Sequence[Declaration], key: str, vars: dict[str, Any], default: Any) -> Any:
    node = _filled(layers, key, vars)
    return node.value if node else default


def _filled(layers: Sequence[Declaration], key: str, vars: dict[str, Any]) -> Located | None:
    node = _last(layers, key)
    return _fill(node, key, vars) if node else None


def _fill(node: Located, key: str, vars: dict[str, Any]) -> Located:
    return fill_checked(node, vars, f"/$defs/addon/properties/{key}")


def _all(layers: Sequence[Declaration], key: str) -> list[Located]:
    return [layer[key] for layer in layers if key in layer]


def _last(layers: Sequence[Declaration], key: str) -> Located | None:
    return next(reversed(_all(layers, key)), None)
