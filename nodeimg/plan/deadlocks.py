"""Objects that would leave their addon waiting forever."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from nodeimg.kube.fields import dig
from nodeimg.kube.model import BUILT_IN_NAMESPACES, KubeObject, is_crd, is_namespace
from nodeimg.plan.model import Addon
from nodeimg.plan.order import phase_rank
from nodeimg.plan.readiness import Readiness
from nodeimg.plan.stages import needs_pod_network
from nodeimg.support.errors import Blamed, Problem


def check_deadlocks(addons: Sequence[Addon]) -> Iterator[Blamed]:
    providers: dict[tuple[str, str], Addon] = {}
    for addon in sorted(addons, key=lambda addon: phase_rank(addon.spec)):
        for obj in addon.objects:
            if is_namespace(obj) and obj.name not in BUILT_IN_NAMESPACES:
                providers.setdefault(("namespace", obj.name), addon)
            elif is_crd(obj):
                providers.setdefault(("CRD", obj.name), addon)

    readiness = Readiness(obj for addon in addons for obj in addon.objects)
    for addon in addons:
        yield from ((addon.spec.name, found) for found in _check(addon, providers, readiness))


def _check(
    addon: Addon, providers: Mapping[tuple[str, str], Addon], readiness: Readiness
) -> Iterator[Problem]:
    for obj in addon.objects:
        awaited = bool(obj.hooks or readiness.check_of(obj, addon.spec))
        if awaited and _is_paused(obj):
            yield Problem(
                "it is paused, so it gets no pods and is never ready",
                obj.at,
                f"Take out spec.paused, or add `wait: [{{ignore: deployment/{obj.name}}}]`.",
                str(obj),
            )
        if awaited and addon.spec.phase == "pre-network" and needs_pod_network(obj):
            yield Problem(
                "its pods need the pod network, which comes after the phase pre-network",
                obj.at,
                f"Move the addon {addon.spec.name} to a later phase, or set hostNetwork.",
                str(obj),
            )
        crd = f"{obj.resource.plural}.{obj.group}" if obj.resource else ""
        for what, name in (("namespace", obj.namespace), ("CRD", crd)):
            provider = providers.get((what, name))
            if provider and phase_rank(provider.spec) > phase_rank(addon.spec):
                yield Problem(
                    f"its {what} {name} comes with {provider.spec.name}, in a later phase",
                    obj.at,
                    f"Move the {what} to an addon in the phase {addon.spec.phase} or earlier.",
                    str(obj),
                )


def _is_paused(obj: KubeObject) -> bool:
    return (
        (obj.group, obj.kind) == ("apps", "Deployment")
        and dig(obj.body, "spec", "paused") is True
        and dig(obj.body, "spec", "replicas") != 0
        and not obj.hooks
    )
