"""Fetches all addons side by side, and shows each chart the cluster that the others make."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.config.model import AddonSpec, Config, HelmSource
from nodeimg.kube.model import BUILT_IN_NAMESPACES, Json
from nodeimg.sources.fetch import fetch_addon
from nodeimg.sources.model import ApiKind, ClusterView, Lookup
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError

_AT_ONCE = 8
# Discovery lists these beside the kinds of objects, so a chart's capabilities hold them.
_SUBRESOURCES = (
    ("apps/v1", "Scale", "deployments/scale"),
    ("v1", "Eviction", "pods/eviction"),
    ("v1", "NodeProxyOptions", "nodes/proxy"),
    ("v1", "PodAttachOptions", "pods/attach"),
    ("v1", "PodExecOptions", "pods/exec"),
    ("v1", "PodPortForwardOptions", "pods/portforward"),
    ("v1", "PodProxyOptions", "pods/proxy"),
    ("v1", "Scale", "replicationcontrollers/scale"),
    ("v1", "ServiceProxyOptions", "services/proxy"),
    ("v1", "TokenRequest", "serviceaccounts/token"),
)


def fetch_all(config: Config, ctx: Context) -> list[FetchedAddon]:
    """In the order of `config.addons`."""
    charts = [spec for spec in config.addons if has_chart(spec)]
    plain = {spec.name: _Shown() for spec in config.addons if not has_chart(spec)}
    inputs = _fetch(config, ctx, plain)
    earlier = _earlier_addons(config.addons) if charts else {}
    shown: dict[str, _Shown] = {}
    # What a chart brings is known only once it is rendered, and then other charts may see it.
    for _ in range(len(charts) + 1):
        wanted = {c.name: _show(c, config, inputs, earlier[c.name]) for c in charts}
        stale = {n: now for n, now in wanted.items() if n not in shown or shown[n].differs(now)}
        if not stale:
            break
        inputs |= _fetch(config, ctx, stale)
        shown |= stale
    return [inputs[spec.name] for spec in config.addons]


def built_in_kinds(kubernetes: str) -> Iterator[ApiKind]:
    from nodeimg.validate.built_in import built_in

    for (api_version, name), kind in built_in(kubernetes).kinds.items():
        if kind.served:
            yield ApiKind(api_version, name, kind.resource.plural, kind.resource.namespaced)
    yield from (ApiKind(*subresource, namespaced=True) for subresource in _SUBRESOURCES)


@dataclass(frozen=True)
class _Shown:
    """What one chart is shown of the other addons. `answers` gathers what it looked up."""

    kinds: frozenset[ApiKind] = frozenset()
    earlier: tuple[FetchedAddon, ...] = ()
    answers: dict[Lookup, list[Json]] = field(default_factory=dict)

    def find(self, lookup: Lookup) -> list[Json]:
        self.answers[lookup] = self._objects(lookup)
        return self.answers[lookup]

    def differs(self, now: _Shown) -> bool:
        changed = (now._objects(lookup) != found for lookup, found in self.answers.items())
        return now.kinds != self.kinds or any(changed)

    def _objects(self, lookup: Lookup) -> list[Json]:
        """In the server's order. Of two addons that bring one object, the first has it."""
        found = [body for addon in self.earlier for body in addon.find(lookup)]
        if (lookup.api_version, lookup.kind) == ("v1", "Namespace"):
            names = (*BUILT_IN_NAMESPACES, *(addon.spec.namespace for addon in self.earlier))
            found += (_namespace(name) for name in names if name and lookup.name in ("", name))
        by_name = {_place(body): body for body in reversed(found)}
        return [by_name[place] for place in sorted(by_name)]


def _namespace(name: str) -> Json:
    """Its uid is empty rather than missing, which would make a template's functions fail."""
    metadata = {"name": name, "uid": "", "labels": {"kubernetes.io/metadata.name": name}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _place(body: Json) -> tuple[str, str]:
    namespace = "" if body["kind"] == "Namespace" else body["metadata"]["namespace"]
    return namespace, body["metadata"].get("name") or ""


def has_chart(spec: AddonSpec) -> bool:
    return any(isinstance(source, HelmSource) for source in spec.sources)


def _earlier_addons(specs: Sequence[AddonSpec]) -> dict[str, list[str]]:
    """Those before each addon, if they ran one by one in the list's order as far as `needs` allow.

    A manual addon may never start, so it counts only for a manual one that waits for it.
    """
    from nodeimg.plan.order import check_needs, order_addons

    waits_for = {} if any(check_needs(specs)) else order_addons(specs).ancestors
    manual = {spec.name for spec in specs if spec.start == "manual"}
    names = [spec.name for spec in specs]
    order: dict[str, None] = {}
    for name in names:
        first = (other for other in names if other in waits_for.get(name, ()))
        order |= dict.fromkeys([*sorted(first, key=lambda other: len(waits_for[other])), name])
    unsure = {n: manual.difference(waits_for.get(n, ()) if n in manual else ()) for n in names}
    return {
        name: [other for other in [*order][:place] if other not in unsure[name]]
        for place, name in enumerate(order)
    }


def _show(
    chart: AddonSpec, config: Config, inputs: Mapping[str, FetchedAddon], earlier: Sequence[str]
) -> _Shown:
    """It is told of later addons' kinds too, since its objects wait for their CRDs at boot.

    One that adds a CRD only where it is missing must not see its own, nor a later addon's copy.
    """
    own = inputs[chart.name].kinds if chart.name in inputs else frozenset()
    kinds: set[ApiKind] = set()
    for found in filter(None, (inputs.get(spec.name) for spec in config.addons)):
        if found.spec.name in earlier:
            kinds |= found.kinds
        elif found.spec.start == "boot":
            kinds |= found.kinds - own
    return _Shown(frozenset(kinds), tuple(inputs[name] for name in earlier if name in inputs))


def _fetch(config: Config, ctx: Context, shown: Mapping[str, _Shown]) -> dict[str, FetchedAddon]:
    kubernetes = config.base.kubernetes

    def fetch(spec: AddonSpec) -> FetchedAddon:
        its = shown[spec.name]
        cluster = ClusterView(kubernetes, partial(built_in_kinds, kubernetes), its.kinds, its.find)
        try:
            return FetchedAddon(spec, kubernetes, ctx.cache, fetch_addon(spec, ctx, cluster))
        except NodeimgError as error:
            return FetchedAddon(spec, kubernetes, ctx.cache, failure=error)

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        specs = [spec for spec in config.addons if spec.name in shown]
        return {found.spec.name: found for found in pool.map(fetch, specs)}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
