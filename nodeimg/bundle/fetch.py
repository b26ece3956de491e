"""Fetches all addons side by side, and renders charts once the CRDs they may probe are known."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.config.model import AddonSpec, Config, HelmSource
from nodeimg.sources.fetch import fetch_addon
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError

_AT_ONCE = 8


def fetch_all(config: Config, ctx: Context) -> list[FetchedAddon]:
    """In the order of `config.addons`."""
    charts = [spec for spec in config.addons if _has_chart(spec)]
    offers: dict[str, frozenset[str]] = {}
    plain = {spec.name: frozenset[str]() for spec in config.addons if not _has_chart(spec)}
    inputs = _fetch(config, ctx, plain)
    # A chart's CRDs are known only once it is rendered, and then other charts may see them.
    for _ in range(len(charts) + 1):
        wanted = {spec.name: _offer(spec, config, inputs) for spec in charts}
        if wanted == offers:
            break
        inputs |= _fetch(config, ctx, dict(wanted.items() - offers.items()))
        offers = wanted
    return [inputs[spec.name] for spec in config.addons]


def _has_chart(spec: AddonSpec) -> bool:
    return any(isinstance(source, HelmSource) for source in spec.sources)


def _offer(chart: AddonSpec, config: Config, inputs: Mapping[str, FetchedAddon]) -> frozenset[str]:
    """The APIs that a chart is told of.

    One that adds a CRD only where it is missing must not see its own, nor a later addon's copy.
    """
    from nodeimg.kube.api import capabilities
    from nodeimg.validate.built_in import built_in

    offer = capabilities(built_in(config.base.kubernetes).kinds.items())
    own: frozenset[str] = frozenset()
    for found in filter(None, (inputs.get(spec.name) for spec in config.addons)):
        if found.spec is chart:
            own = found.capabilities
        else:
            offer |= found.capabilities - own
    return frozenset(offer)


def _fetch(
    config: Config, ctx: Context, offers: Mapping[str, frozenset[str]]
) -> dict[str, FetchedAddon]:
    kubernetes = config.base.kubernetes

    def fetch(spec: AddonSpec) -> FetchedAddon:
        api_versions = sorted(offers[spec.name])
        try:
            fetched = fetch_addon(spec, ctx, kubernetes=kubernetes, api_versions=api_versions)
        except NodeimgError as error:
            return FetchedAddon(spec, kubernetes, ctx.cache, failure=error)
        return FetchedAddon(spec, kubernetes, ctx.cache, fetched)

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        specs = [spec for spec in config.addons if spec.name in offers]
        return {found.spec.name: found for found in pool.map(fetch, specs)}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
