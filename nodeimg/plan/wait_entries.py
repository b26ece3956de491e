"""Entries of `wait` that name something which will never be there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nodeimg.config.model import AddonSpec, WaitSpec
from nodeimg.kube.api import Api
from nodeimg.kube.model import BUILT_IN_NAMESPACES, KubeObject, group_of
from nodeimg.kube.selectors import parse_selector
from nodeimg.plan.kinds import KindNames, defined_names, grants, names_of
from nodeimg.plan.model import Addon
from nodeimg.plan.readiness import Readiness, extra_wait
from nodeimg.support.errors import Blamed, Location, Problem
from nodeimg.support.spelling import closest, did_you_mean

# No controller of Kubernetes' own makes objects of these kinds.
_MADE_ON_PURPOSE = ("Deployment", "StatefulSet", "DaemonSet", "Service")


def check_wait_entries(addons: Sequence[Addon], api: Api) -> Iterator[Blamed]:
    if not any(addon.spec.extra_waits or addon.spec.ignored for addon in addons):
        return
    known = _Known(addons, api)
    readiness = Readiness(obj for addon in addons for obj in addon.objects)
    for addon in addons:
        yield from ((addon.spec.name, found) for found in _check(addon, known, readiness))


def waits_for_others(spec: AddonSpec, objects: Sequence[KubeObject], api: Api) -> bool:
    """Whether a `wait` entry names something that these objects alone do not explain."""
    if not spec.extra_waits:
        return False
    kinds, home = _kinds(objects, api), spec.namespace or "default"
    own = {(obj.kind, obj.namespace or home, obj.name) for obj in objects}
    for wait in spec.extra_waits:
        namespace = extra_wait(wait, spec).namespace
        for _, kind, name in _targets(wait, kinds):
            if kind is None or (name and (kind.kind, namespace, name) not in own):
                return True
    return False


def _targets(
    wait: WaitSpec, kinds: Sequence[KindNames]
) -> Iterator[tuple[str, KindNames | None, str]]:
    """Each kind as written and as found, and the name if only a manifest can account for it."""
    written, _, name = wait.resource.partition("/")
    for word in written.split(","):
        kind = next((kind for kind in kinds if kind.is_called(word)), None)
        yield word, kind, name if kind and kind.kind in _MADE_ON_PURPOSE else ""


def _check(addon: Addon, known: _Known, readiness: Readiness) -> Iterator[Problem]:
    for wait in addon.spec.extra_waits:
        yield from _check_selector(wait.selector, wait.at)
        yield from known.check(wait, addon.spec)
    for entry in addon.spec.ignored:
        if problems := list(_check_selector(entry.selector, entry.at)):
            yield from problems
        elif not any(readiness.matches(entry, obj) for obj in addon.objects):
            names = (f"{obj.kind.lower()}/{obj.name}" for obj in addon.objects)
            yield Problem(
                f"ignore: {entry.resource} matches no object of the addon {addon.spec.name}",
                entry.at,
                did_you_mean(entry.resource, names),
                severity="warning",
            )


def _kinds(objects: Sequence[KubeObject], api: Api) -> list[KindNames]:
    served = (KindNames(group_of(v), k, kind.resource.plural) for (v, k), kind in api.kinds.items())
    return [*served, *defined_names(objects).values()]


def _check_selector(selector: str | None, at: Location | None) -> Iterator[Problem]:
    try:
        parse_selector("" if "${" in (selector or "") else selector or "")
    except ValueError as error:
        yield Problem(str(error), at, "Write it as for kubectl: app=web,tier!=db.")


class _Known:
    """A script or an operator may make what no manifest shows. Then a slip is only a warning."""

    def __init__(self, addons: Sequence[Addon], api: Api) -> None:
        self._objects = [obj for addon in addons for obj in addon.objects]
        self._grants = list(grants(self._objects))
        self._has_script = any(addon.spec.script for addon in addons)
        self._kinds = [
            *_kinds(self._objects, api),
            *(names_of(obj) for obj in self._objects if not obj.resource),
        ]

    def check(self, wait: WaitSpec, spec: AddonSpec) -> Iterator[Problem]:
        if "${" in wait.resource or wait.resource == "all":
            return
        for word, kind, name in _targets(wait, self._kinds):
            if kind is None:
                yield from self._unknown_kind(word, wait.at)
            elif name:
                yield from self._unknown_name(kind, name, extra_wait(wait, spec).namespace, wait.at)

    def _unknown_kind(self, written: str, at: Location | None) -> Iterator[Problem]:
        word, _, group = written.partition(".")
        if group and all(kind.group != group for kind in self._kinds):
            return
        close = closest(word, (word for kind in self._kinds for word in kind.words))
        is_open = self._may_create("apiextensions.k8s.io", "customresourcedefinitions") or any(
            obj.kind == "APIService" for obj in self._objects
        )
        if close or not is_open:
            advice = "If the kind appears only at run time, add its group: NAME.GROUP."
            yield Problem(
                f"wait: neither Kubernetes nor an addon's CRD has the kind {written}",
                at,
                f"Did you mean {close}? {advice}" if close else advice,
                severity="warning" if is_open else "error",
            )

    def _unknown_name(
        self, kind: KindNames, name: str, namespace: str, at: Location | None
    ) -> Iterator[Problem]:
        peers = [obj for obj in self._objects if obj.kind == kind.kind]
        if any((obj.namespace, obj.name) == (namespace, name) or "${" in str(obj) for obj in peers):
            return
        if elsewhere := next((obj.namespace for obj in peers if obj.name == name), None):
            remedy = f"Did you mean the one in {elsewhere}? Then add `namespace: {elsewhere}`."
        elif close := closest(name, (obj.name for obj in peers), likeness=0.6):
            remedy = f"Did you mean {close}?"
        else:
            return
        of_kind = namespace in (*BUILT_IN_NAMESPACES[1:], "local-path-storage")
        yield Problem(
            f"wait: no addon has the {kind.kind} {namespace}/{name}",
            at,
            remedy,
            severity="warning" if of_kind or self._may_create(kind.group, kind.plural) else "error",
        )

    def _may_create(self, group: str, plural: str) -> bool:
        return self._has_script or any(g.allows_create(group, plural) for g in self._grants)
