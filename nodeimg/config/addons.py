"""Entries to AddonSpecs: declarations merged over the catalog's, and variables filled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nodeimg.config import addon_fields, catalog
from nodeimg.config.entries import SOURCE_KEYS, Declaration, Entry, is_inline, source_keys
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import AddonSpec, FileSpec, Source
from nodeimg.config.schema import fill_checked
from nodeimg.config.scripts import read_script
from nodeimg.config.vars import Variables, resolve_vars
from nodeimg.support.progress import Progress


@dataclass(frozen=True)
class Surroundings:
    """What every addon of a config shares. `vars` are the files' top-level mappings."""

    vars: Sequence[Located]
    overrides: Mapping[str, Any]
    kubernetes: str
    files: Sequence[FileSpec]
    progress: Progress

    def vars_of(self, declarations: Sequence[Declaration]) -> Variables:
        own = _all(declarations, "vars")
        return resolve_vars([*self.vars, *own], self.overrides) if own else self._shared_vars

    @cached_property
    def _shared_vars(self) -> Variables:
        return resolve_vars(self.vars, self.overrides)


@dataclass(frozen=True)
class _Resolved:
    """`listed` is the catalog's entry, if it is one."""

    spec: AddonSpec
    listed: catalog.CatalogEntry | None
    declarations: Sequence[Declaration]


def resolve_addons(
    entries: Sequence[Entry], around: Surroundings, findings: Findings
) -> tuple[tuple[AddonSpec, ...], list[str]]:
    """The enabled addons, and the images that the catalog says they cannot do without."""
    found: list[_Resolved] = []
    off: set[str] = set()
    for entry in entries:
        with findings.collect(entry.item):
            if resolved := _resolve(entry, around):
                found.append(resolved)
            else:
                off.add(entry.name)
    with findings.collect():
        found = list(_with_what_they_bring(found, off, around))
    with findings.collect():
        unchanged = (one for one in found if not _last(one.declarations, "patches"))
        catalog.refuse_rivals((one.listed.name, one.spec.at) for one in unchanged if one.listed)
    specs = tuple(_without_needs(one.spec, off) for one in found)
    return specs, [image for one in found if one.listed for image in one.listed.images]


def _without_needs(spec: AddonSpec, dropped: set[str]) -> AddonSpec:
    if spec.needs is None:
        return spec
    return replace(spec, needs=tuple(need for need in spec.needs if need not in dropped))


def _with_what_they_bring(
    found: Sequence[_Resolved], off: set[str], around: Surroundings
) -> Iterator[_Resolved]:
    """An entry that upstream installs as two charts brings the first, unless the user lists it."""
    names = {one.listed.name: one.spec.name for one in found if one.listed}
    names |= {name: name for name in (*off, *(one.spec.name for one in found))}
    for one in found:
        if not (one.listed and (first := one.listed.brings)):
            yield one
            continue
        if first not in names:
            names[first] = first
            keys = {"catalog": f"{first}@{one.listed.version}", "start": one.spec.start}
            item = Located(keys, one.spec.at, one.listed.path.parent)
            yield from filter(None, [_resolve(Entry(first, item, (item.fields(),)), around)])
        needs = tuple(dict.fromkeys((*(one.spec.needs or ()), names[first])))
        yield replace(one, spec=replace(one.spec, needs=needs))


def _resolve(entry: Entry, around: Surroundings) -> _Resolved | None:
    """None for an addon that is switched off."""
    enabled = _last(entry.declarations, "enabled")
    if enabled and enabled.value is False:
        return None
    vars = around.vars_of(entry.declarations)
    if enabled and _fill(enabled, "enabled", vars).value is not True:
        return None
    own = _without_replaced_sources(entry.declarations, vars)
    if not (named := _filled(own, "catalog", vars)):
        return _Resolved(_spec(entry, {}, own, vars, around), None, own)
    listed = catalog.entry(named.text, around.kubernetes, named.at)
    if listed.warning:
        around.progress.warn(f"{named.at}: {listed.warning}")
    defaults = Located(listed.addon, named.at, listed.path.parent).fields()
    spec = _spec(entry, defaults, own, vars, around)
    return _Resolved(replace(spec, catalog=f"{listed.name}@{listed.version}"), listed, own)


def _without_replaced_sources(
    declarations: Sequence[Declaration], vars: Variables
) -> list[Declaration]:
    """A source of another kind replaces the inherited one, and the settings made for that.

    One of the kind that a catalog entry has is a copy of the entry's own, so the entry stays.
    """
    kept: list[Declaration] = []
    kinds: set[str] = set()
    for keys in declarations:
        given = _kinds_of_entry(keys, vars) if "catalog" in keys else set(source_keys(keys))
        if not given <= kinds:
            kept = [{k: v for k, v in under.items() if k not in SOURCE_KEYS} for under in kept]
            kinds = given
        kept.append(keys)
    return kept


def _kinds_of_entry(keys: Declaration, vars: Variables) -> set[str]:
    name = _fill(keys["catalog"], "catalog", vars).text.partition("@")[0]
    kind = "helm" if "helm" in catalog.listing(name, keys["catalog"].at).addon else "manifests"
    for other in (key for key in SOURCE_KEYS if key in keys and key not in ("catalog", kind)):
        raise keys[other].error(
            f"{name} is installed from `{kind}`, so it takes no `{other}`",
            f"To use a copy of its own, give `{kind}`. Else make them separate addons.",
        )
    return {f"catalog {name}", kind}


def _spec(
    entry: Entry,
    defaults: Declaration,
    own: Sequence[Declaration],
    vars: Variables,
    around: Surroundings,
) -> AddonSpec:
    """`defaults` are the catalog's."""
    said = [defaults, *own]
    findings = Findings()
    made: dict[str, Any] = {}
    with findings.collect():
        made["sources"] = _sources(defaults, own, vars)
    with findings.collect():
        made["patches"] = addon_fields.patches(_all(said, "patches"), vars)
    with findings.collect():
        made |= _waits(defaults, own, vars)
    with findings.collect():
        if script := _last(said, "script"):
            texts = read_script(script, vars, around.files, around.progress)
            made["script"], made["script_as_written"] = texts
    for key in ("namespace", "phase", "needs", "start", "bakeSecrets"):
        with findings.collect():
            if given := _filled(said, key, vars):
                is_list = isinstance(given.value, list)
                value = tuple(item.build_text for item in given.items()) if is_list else given.value
                made["bake_secrets" if key == "bakeSecrets" else key] = value
    with findings.collect():
        if timeout := _filled(said, "timeout", vars):
            made["timeout_seconds"] = addon_fields.timeout_seconds(timeout)
    findings.raise_any()
    return AddonSpec(entry.name, entry.item.at, vars=vars, **made)


def _sources(
    defaults: Declaration, own: Sequence[Declaration], vars: Variables
) -> tuple[Source, ...]:
    if helm := _all([defaults, *own], "helm"):
        return (addon_fields.chart([_fill(one, "helm", vars) for one in helm]),)
    if target := _filled(own, "kustomize", vars):
        return (addon_fields.kustomization(target),)
    listed, copy = defaults.get("manifests"), _last(own, "manifests")
    sources = addon_fields.manifests(copy, vars) if copy else ()
    if listed:
        # A copy stands for what the entry downloads. What the entry writes itself stays.
        kept = [item for item in listed.value if not copy or is_inline(item)]
        sources += addon_fields.manifests(replace(listed, value=kept), vars) if kept else ()
    return sources


def _waits(defaults: Declaration, own: Sequence[Declaration], vars: Variables) -> dict[str, Any]:
    """A user's list adds to the catalog's, or drops a check by ignoring its object."""
    listed, given = defaults.get("wait"), _filled(own, "wait", vars)
    if given and given.value is False:
        return {"wait": False}
    checks, ignored = addon_fields.waits(given) if given else ((), ())
    exempt = {one.resource for one in ignored}
    kept = [c for c in addon_fields.waits(listed)[0] if c.resource not in exempt] if listed else []
    return {"extra_waits": (*kept, *checks), "ignored": ignored}


def _filled(declarations: Sequence[Declaration], key: str, vars: Variables) -> Located | None:
    given = _last(declarations, key)
    return _fill(given, key, vars) if given else None


def _fill(given: Located, key: str, vars: Variables) -> Located:
    return fill_checked(given, vars, f"/$defs/addon/properties/{key}")


def _all(declarations: Sequence[Declaration], key: str) -> list[Located]:
    return [keys[key] for keys in declarations if key in keys]


def _last(declarations: Sequence[Declaration], key: str) -> Located | None:
    return next(reversed(_all(declarations, key)), None)
