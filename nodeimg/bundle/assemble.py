"""Checks all addons together and, if they pass, plans their boot."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import orjson

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.bundle.images import choose_images
from nodeimg.bundle.model import AddonRecord, Bundle
from nodeimg.bundle.release import ReleaseRecorder
from nodeimg.config.model import AddonSpec, Config
from nodeimg.kube.api import Api
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import is_crd
from nodeimg.plan.build import check_plan, make_plan
from nodeimg.plan.checks import unwatched
from nodeimg.plan.model import Addon
from nodeimg.plan.order import check_needs, order_addons
from nodeimg.support import limits
from nodeimg.support.cache import Cache
from nodeimg.support.errors import Problem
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


def assemble(config: Config, inputs: Sequence[FetchedAddon]) -> Bundle:
    if excess := _excess(inputs):
        return Bundle((), (), (), excess, {})
    problems = [problem for found in inputs for problem in found.contents.problems]
    specs, ancestors = _in_boot_order(config.addons)

    def merged(found: ByAddon) -> ByAddon:
        kept, conflicts = merge_repeats(specs, found, api, lambda a, b: b in ancestors.get(a, ()))
        problems.extend(conflicts)
        return kept

    # CRDs come first: the copy that counts, if it passes, is the schema of its resources.
    api = built_in(config.base.kubernetes)
    own_crds, faulty = _checked_crds(inputs, api, problems)
    crds = merged(own_crds)
    final = {crd.name: crd for spec in specs for crd in crds[spec.name]}.values()
    api = api.with_crds(crd for crd in final if crd.name not in faulty)
    api = api.with_crds((crd for crd in final if crd.name in faulty), schemas=False)
    own_others = _checked_others(inputs, api, problems)
    others = merged(own_others)
    objects = {spec.name: [*crds[spec.name], *others[spec.name]] for spec in specs}
    own = {spec.name: [*own_crds[spec.name], *own_others[spec.name]] for spec in specs}

    problems += [*_version_warning(api), *check_namespaces(specs, objects)]
    for spec in config.addons:
        problems += check_secrets(own[spec.name], spec)
    recorders = {
        found.spec.name: ReleaseRecorder(release, found.spec, own[found.spec.name])
        for found in inputs
        if (release := found.fetched.release)
    }
    images = choose_images(objects, config.images, api)
    addons = _as_addons(config.addons, objects)
    problems += [*check_plan(addons, config, api), *images.problems]

    records = tuple(
        AddonRecord(i.spec.name, i.spec.phase, len(objects[i.spec.name]), i.fetched.origins)
        for i in inputs
    )
    sound = all(problem.severity != "error" for problem in problems)
    files: dict[str, bytes] = {}
    if sound:
        for position, addon in enumerate(addons):
            if recorder := recorders.get(addon.spec.name):
                addons[position], notes = recorder.as_release(addon)
                problems += notes
        files = make_plan(addons, config, api)
    return Bundle(
        records,
        images.preloaded,
        images.candidates,
        _sorted(problems),
        files,
        tuple(unwatched(files)),
    )


def _excess(inputs: Sequence[FetchedAddon]) -> tuple[Problem, ...]:
    count = 0
    for found in inputs:
        count += len(found.contents.objects)
        if count > limits.MAX_OBJECTS:
            return limits.too_many(found.spec.at).problems
    return ()


def _checked_crds(
    inputs: Sequence[FetchedAddon], api: Api, problems: list[Problem]
) -> tuple[ByAddon, set[str]]:
    """Each addon's CRDs, and the names of those with an error. Adds to `problems`."""
    crds: dict[str, list[ManifestObject]] = {found.spec.name: [] for found in inputs}
    faulty = set()
    for found in inputs:
        for obj in filter(is_crd, found.contents.objects):
            crd, faults = _check_crd(settle(obj, found.spec, api), api, found.cache)
            crds[found.spec.name].append(crd)
            problems += faults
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


def _checked_others(inputs: Sequence[FetchedAddon], api: Api, problems: list[Problem]) -> ByAddon:
    """Each addon's objects but for CRDs. Adds to `problems`."""
    settled = {
        found.spec.name: [
            settle(o, found.spec, api) for o in found.contents.objects if not is_crd(o)
        ]
        for found in inputs
    }
    of_charts = {str(obj) for objects in settled.values() for obj in objects if obj.from_chart}
    for objects in settled.values():
        for position, obj in enumerate(objects):
            exists = not obj.from_chart and str(obj) in of_charts
            objects[position], faults = check_object(obj, api, exists=exists)
            problems += faults
    return settled


def _in_boot_order(
    specs: Sequence[AddonSpec],
) -> tuple[list[AddonSpec], Mapping[str, Collection[str]]]:
    """Also gives, for each addon, all that it waits for."""
    if any(check_needs(specs)):
        return list(specs), {}
    ancestors = order_addons(specs).ancestors
    return sorted(specs, key=lambda spec: len(ancestors[spec.name])), ancestors


def _as_addons(specs: Sequence[AddonSpec], objects: ByAddon) -> list[Addon]:
    made = new_namespaces(specs, objects)
    return [
        Addon(spec, (*filter(None, [made.get(spec.name)]), *objects[spec.name])) for spec in specs
    ]


def _version_warning(api: Api) -> Iterator[Problem]:
    if api.minor != api.schema_minor:
        yield Problem(
            f"nodeimg has no schemas for Kubernetes 1.{api.minor}, so it uses those of "
            f"1.{api.schema_minor} and only warns of fields and kinds that it does not know",
            severity="warning",
        )


def _sorted(problems: Sequence[Problem]) -> tuple[Problem, ...]:
    """Notes, warnings and then errors, which so end up in view; each by file and line."""

    def position(problem: Problem) -> tuple[int, str, int]:
        rank = ("note", "warning", "error").index(problem.severity)
        return (rank, problem.at.file, problem.at.line or 0) if problem.at else (rank, "", 0)

    return tuple(sorted(dict.fromkeys(problems), key=position))
