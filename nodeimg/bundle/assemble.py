"""Checks addons together and, if they pass, plans their boot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import orjson

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.bundle.images import choose_images
from nodeimg.bundle.influence import Influence
from nodeimg.bundle.model import AddonRecord, CheckedAddon
from nodeimg.bundle.release import ReleaseRecorder
from nodeimg.config.model import AddonSpec, Config
from nodeimg.kube.api import Api
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import is_crd
from nodeimg.plan.build import check_plan, plan_addons
from nodeimg.plan.model import Addon
from nodeimg.plan.order import in_boot_order
from nodeimg.sources.model import Fetched
from nodeimg.support.cache import Cache
from nodeimg.support.errors import Blamed, Problem
from nodeimg.support.memo import memo_key
from nodeimg.validate.between_addons import (
    ByAddon,
    check_namespaces,
    merge_repeats,
    new_namespaces,
)
from nodeimg.validate.built_in import built_in
from nodeimg.validate.objects import check_object, settle
from nodeimg.validate.secrets import check_secrets

# Below this many bytes, checking a CRD again is quicker than keeping the result.
_WORTH_CACHING = 64 * 1024


def assemble(
    config: Config, inputs: Sequence[FetchedAddon], influence: Influence, wanted: Collection[str]
) -> dict[str, CheckedAddon]:
    """The wanted addons. Only those that influence them are read; the rest count as empty."""
    read = influence.on(wanted)
    inputs = [i if i.spec.name in read else replace(i, fetched=Fetched((), ())) for i in inputs]
    blamed = [(found.spec.name, problem) for found in inputs for problem in found.contents.problems]
    specs, ancestors = in_boot_order(config.addons)
    has_order = bool(ancestors)  # Faulty `needs` leave none.

    def merged(found: ByAddon) -> ByAddon:
        kept, conflicts = merge_repeats(specs, found, api, lambda a, b: b in ancestors.get(a, ()))
        blamed.extend(conflicts)
        return kept

    # CRDs come first: the copy that counts, if it passes, is the schema of its resources.
    api = built_in(config.base.kubernetes)
    own_crds, faulty = _checked_crds(inputs, api, blamed)
    crds = merged(own_crds)
    final = {crd.name: crd for spec in specs for crd in crds[spec.name]}.values()
    api = api.with_crds(crd for crd in final if crd.name not in faulty)
    api = api.with_crds((crd for crd in final if crd.name in faulty), schemas=False)
    own_others = _checked_others(inputs, api, blamed)
    others = merged(own_others)
    objects = {spec.name: [*crds[spec.name], *others[spec.name]] for spec in specs}
    own = {spec.name: [*own_crds[spec.name], *own_others[spec.name]] for spec in specs}

    blamed += check_namespaces(specs, objects)
    blamed += ((s.name, problem) for s in specs for problem in check_secrets(own[s.name], s))
    recorders = {
        found.spec.name: ReleaseRecorder(release, found.spec, own[found.spec.name])
        for found in inputs
        if (release := found.fetched.release)
    }
    images = choose_images(objects, config.images, api)
    addons = _as_addons(config.addons, objects)
    blamed += check_plan(addons, config, api)
    blamed += ((name, problem) for name, (_, problems) in images.items() for problem in problems)

    unsound = influence.of(name for name, problem in blamed if problem.severity == "error")
    for position, addon in enumerate(addons):
        if (name := addon.spec.name) in unsound:
            addons[position] = replace(addon, objects=())
        elif name in recorders and has_order:
            addons[position], notes = recorders[name].as_release(addon)
            blamed += ((name, note) for note in notes)
    planned = plan_addons(addons, config, set(wanted) - unsound) if has_order else ()
    plans = {entry["name"]: (entry, files) for entry, files in planned}
    problems = defaultdict(list)
    for name, problem in blamed:
        problems[name].append(problem)
    return {
        name: CheckedAddon(
            AddonRecord(name, found.spec.phase, len(objects[name]), found.fetched.origins),
            tuple(problems[name]),
            images[name][0],
            *plans.get(name, (None, {})),
        )
        for found in inputs
        if (name := found.spec.name) in wanted
    }


def _checked_crds(
    inputs: Sequence[FetchedAddon], api: Api, blamed: list[Blamed]
) -> tuple[ByAddon, set[str]]:
    """Each addon's CRDs, and the names of those with an error. Adds to `blamed`."""
    crds: dict[str, list[ManifestObject]] = {found.spec.name: [] for found in inputs}
    faulty = set()
    for found in inputs:
        for obj in filter(is_crd, found.contents.objects):
            crd, faults = _check_crd(settle(obj, found.spec, api), api, found.cache)
            crds[found.spec.name].append(crd)
            blamed += ((found.spec.name, fault) for fault in faults)
            if any(fault.severity == "error" for fault in faults):
                faulty.add(crd.name)
    return crds, faulty


def _check_crd(crd: ManifestObject, api: Api, cache: Cache) -> tuple[ManifestObject, list[Problem]]:
    """Large CRDs are most of the work, and are seldom what an edit changed."""
    if len(text := orjson.dumps(crd.body)) < _WORTH_CACHING:
        return check_object(crd, api)
    key = memo_key("faultless", api.minor, text)
    if cache.recall(key):
        return crd, []
    crd, faults = check_object(crd, api)
    cache.remember(key, not faults)
    return crd, faults


def _checked_others(inputs: Sequence[FetchedAddon], api: Api, blamed: list[Blamed]) -> ByAddon:
    """Each addon's objects but for CRDs. Adds to `blamed`."""
    settled = {
        found.spec.name: [
            settle(o, found.spec, api) for o in found.contents.objects if not is_crd(o)
        ]
        for found in inputs
    }
    of_charts = {str(obj) for objects in settled.values() for obj in objects if obj.from_chart}
    for name, objects in settled.items():
        for position, obj in enumerate(objects):
            exists = not obj.from_chart and str(obj) in of_charts
            objects[position], faults = check_object(obj, api, exists=exists)
            blamed += ((name, fault) for fault in faults)
    return settled


def _as_addons(specs: Sequence[AddonSpec], objects: ByAddon) -> list[Addon]:
    made = new_namespaces(specs, objects)
    return [
        Addon(spec, (*filter(None, [made.get(spec.name)]), *objects[spec.name])) for spec in specs
    ]
