"""A chart's manifests and release, rendered once for each set of inputs."""

from __future__ import annotations

import re
from dataclasses import astuple, replace
from functools import reduce
from typing import Any

from nodeimg.config.located import Located, merged
from nodeimg.config.model import AddonSpec, HelmSource
from nodeimg.kube.model import Json
from nodeimg.sources.helm.charts import find_chart
from nodeimg.sources.model import ClusterView, Fetched, Lookup
from nodeimg.sources.pins import Pins
from nodeimg.support import disk
from nodeimg.support.cache import Key
from nodeimg.support.context import Context
from nodeimg.support.errors import Location
from nodeimg.support.memo import keep, kept, memo_key, tool_version
from nodeimg.support.yaml.documents import load_documents

_LONGEST_RELEASE = 53


def fetch_chart(source: HelmSource, pins: Pins, ctx: Context, cluster: ClusterView) -> Fetched:
    """Which objects a chart looks up is known only once it has run, so that is remembered too."""
    spec = pins.addon
    values, chart = _values(source, spec), find_chart(source, pins, ctx)
    release = re.sub(r"_|[._-]{2,}", "-", spec.name)[:_LONGEST_RELEASE].rstrip(".-")
    namespace, helm = spec.namespace or "default", tool_version(ctx.cache, "helm")
    digests = [origin.digest for origin in chart.origins]
    inputs = memo_key(helm, digests, values, release, namespace, cluster.kubernetes, cluster.added)

    def key(lookups: list[Any], unchecked: bool) -> Key:
        return memo_key(inputs, unchecked, lookups, [cluster.find(Lookup(*one)) for one in lookups])

    def render() -> Fetched:
        from nodeimg.sources.helm.render import HelmOutput

        with ctx.progress.task(f"Rendering chart {chart.shown}"):
            rendering = HelmOutput(chart, values, helm, release, namespace, cluster, ctx)
            fetched = rendering.run()
        run = [list(astuple(one)) for one in rendering.lookups], rendering.unchecked
        keep(ctx.cache, key(*run), fetched)
        ctx.cache.remember(inputs, [*runs, run] if [*run] not in runs else runs)
        return fetched

    with ctx.cache.locked(inputs):
        runs = ctx.cache.recall(inputs) or []
        usable = (run for run in runs if ctx.http.offline or not run[1])
        found = next(filter(None, (kept(ctx.cache, key(*run)) for run in usable)), None) or render()
    warnings = tuple(replace(warning, at=source.at) for warning in found.warnings)
    return Fetched(found.manifests, chart.origins, found.release, warnings)


def _values(source: HelmSource, spec: AddonSpec) -> Json:
    """All values in one mapping, merged as helm merges values files."""
    layers = []
    for file in source.values_files:
        for document in load_documents(disk.read_file(file, source.at), Location(disk.shown(file))):
            node = Located(document.value, document, file.parent)
            if not isinstance(node.value, dict):
                raise node.error("a values file holds a mapping")
            layers.append(node.filled(spec.vars).value)
    return reduce(merged, [*layers, source.values], {})
