"""Checks all addons together and, if they pass, plans their boot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import orjson

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.bundle.images import choose_images
from nodeimg.bundle.model import AddonRecord, Bundle
from nodeimg.config.model import AddonSpec, Config
from nodeimg.kube.api import Api
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.model import KubeObject
from nodeimg.plan.build import check_plan, make_plan
from nodeimg.plan.model import Addon
from nodeimg.plan.order import check_needs, order_addons
from nodeimg.plan.stages import is_crd
from nodeimg.support import limits
from nodeimg.support.cache import Cache
from nodeimg.support.errors import Problem
from nodeimg.support.memo import memo_key
from nodeimg.validate.between_addons import (
    ByAddon,
    check_namespaces,
    merge_repeats,
    new_namespaces,
    settle,
)
from nodeimg.validate.built_in import built_in
from nodeimg.validate.objects import check_object
from nodeimg.validate.secrets import check_secrets

# Below this many bytes, checking a CRD again is quicker than keeping the result.
_WORTH_CACHING = 64 * 1024


def assemble(config: Config, inputs: Sequence[FetchedAddon]) -> Bundle:
    if excess := _excess(inputs):
        return Bundle((), (), (), excess, {})
    problems = [problem for found in inputs for problem in found.contents.problems]
    api, faults = _with_sound_crds(built_in(config.base.kubernetes), inputs)
    settled = {
        found.spec.name: [settle(obj, found.spec, api) for obj in found.contents.objects]
        for found in inputs
    }
    specs = _in_boot_order(config.addons)
    objects, conflicts = merge_repeats({spec.name: settled[spec.name] for spec in specs})
    problems += [*_version_warning(api), *faults, *_check_objects(objects, api), *conflicts]
    for spec in config.addons:
        problems += check_secrets(settled[spec.name], spec)
    problems += check_namespaces(specs, objects)
    images = choose_images(objects, config.images, api)
    addons = _as_addons(config.addons, objects)
    problems += [*check_plan(addons), *images.problems]

    records = tuple(
        AddonRecord(i.spec.name, i.spec.phase, len(objects[i.spec.name]), i.fetched.origins)
        for i in inputs
    )
    sound = all(problem.severity != "error" for problem in problems)
    files = make_plan(addons, config.images, api.minor) if sound else {}
    return Bundle(records, images.preloaded, images.candidates, _sorted(problems), files)


def _excess(inputs: Sequence[FetchedAddon]) -> tuple[Problem, ...]:
    count = 0
    for found in inputs:
        count += len(found.contents.objects)
        if count > limits.MAX_OBJECTS:
            return limits.too_many(found.spec.at).problems
    return ()


def _with_sound_crds(api: Api, inputs: Sequence[FetchedAddon]) -> tuple[Api, list[Problem]]:
    """Checks the CRDs first: only one that passes can be trusted as a schema."""
    sound: list[KubeObject] = []
    faulty: list[KubeObject] = []
    problems: list[Problem] = []
    for found in inputs:
        for obj in filter(is_crd, found.contents.objects):
            faults = _check_crd(settle(obj, found.spec, api), api, found.cache)
            problems += faults
            (faulty if any(fault.severity == "error" for fault in faults) else sound).append(obj)
    return api.with_crds(sound).with_crds(faulty, schemas=False), problems


def _check_crd(crd: ManifestObject, api: Api, cache: Cache) -> list[Problem]:
    """Large CRDs are most of the work, and are seldom what an edit changed."""
    if len(text := orjson.dumps(crd.body)) < _WORTH_CACHING:
        return list(check_object(crd, api))
    key = memo_key("faultless", api.minor, text)
    if cache.recall(key):
        return []
    faults = list(check_object(crd, api))
    cache.remember(key, not faults)
    return faults


def _check_objects(addons: ByAddon, api: Api) -> Iterator[Problem]:
    for objects in addons.values():
        for obj in objects:
            if not is_crd(obj):
                yield from check_object(obj, api)


def _in_boot_order(specs: Sequence[AddonSpec]) -> list[AddonSpec]:
    if any(check_needs(specs)):
        return list(specs)
    ancestors = order_addons(specs).ancestors
    return sorted(specs, key=lambda spec: len(ancestors[spec.name]))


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
