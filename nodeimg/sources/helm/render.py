"""Rendering a chart with the real helm, once for each set of inputs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from nodeimg.config.located import Located, merged
from nodeimg.config.model import AddonSpec, HelmSource
from nodeimg.kube.jsonout import dump_json
from nodeimg.sources.helm.charts import Chart, find_chart
from nodeimg.sources.lost_placeholders import refuse_swallowed
from nodeimg.sources.model import Fetched, Manifest
from nodeimg.sources.pins import Pins
from nodeimg.support import disk
from nodeimg.support.context import Context
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.memo import memo_key, tool_version
from nodeimg.support.tools import ToolFailed, find_tool, run_tool
from nodeimg.support.yaml.documents import load_documents

_LONGEST_RELEASE = 53
_SOURCE = re.compile(rb"^---\n# Source: (.+)\n", re.MULTILINE)


def fetch_chart(
    source: HelmSource, pins: Pins, ctx: Context, kubernetes: str, api_versions: Sequence[str]
) -> Fetched:
    spec = pins.addon
    values = _values(source, spec)
    chart = find_chart(source, pins, ctx)
    flags = [
        _release_name(spec.name),
        "--include-crds",
        f"--namespace={spec.namespace or 'default'}",
        f"--kube-version={kubernetes if kubernetes.count('.') == 2 else f'{kubernetes}.0'}",
        *(f"--api-versions={version}" for version in sorted(set(api_versions))),
    ]

    def render() -> bytes:
        with ctx.progress.task(f"Rendering chart {chart.origin.location}"):
            output = _template(chart, flags, values, ctx)
            refuse_swallowed(values, output, lambda probe: _template(chart, flags, probe, ctx))
        return output

    key = memo_key("helm", tool_version(ctx.cache, "helm"), chart.origin.digest, flags, values)
    output = ctx.cache.memo(key, lambda blob: blob.write(render())).path.read_bytes()
    return Fetched(tuple(_by_template(output, source.at)), (chart.origin,))


def _values(source: HelmSource, spec: AddonSpec) -> dict[str, Any]:
    """All values in one mapping, merged as helm merges values files."""
    layers = []
    for file in source.values_files:
        for document in load_documents(disk.read_file(file, source.at), Location(disk.shown(file))):
            node = Located(document.value, document, file.parent)
            if not isinstance(node.value, dict):
                raise node.error("a values file holds a mapping")
            layers.append(node.filled(spec.vars).value)
    return reduce(merged, [*layers, source.values], {})


def _release_name(addon: str) -> str:
    return re.sub(r"_|[._-]{2,}", "-", addon)[:_LONGEST_RELEASE].rstrip(".-")


def _template(chart: Chart, flags: Sequence[str], values: Any, ctx: Context) -> bytes:
    helm = find_tool("helm")
    release, *options = flags
    with ctx.cache.scratch() as folder:
        (folder / "values.yaml").write_bytes(dump_json(values))
        try:
            argv = [helm, "template", release, str(chart.path), "--values=values.yaml", *options]
            return run_tool(argv, folder)
        except ToolFailed as error:
            lacks = "missing in charts/" in error.said
            remedy = f"Run `helm dependency build {disk.shown(chart.path)}`." if lacks else None
            message = f"helm cannot render {chart.origin.location}: {error.said}"
            raise NodeimgError(message, remedy) from None


def _by_template(output: bytes, at: Location) -> Iterator[Manifest]:
    """Each part goes by the template that made it. Its lines are those of the rendered text."""
    before, *parts = _SOURCE.split(output)
    if before.strip() or not parts:
        yield Manifest(before, at, from_chart=True)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        where = Location(f"{name.decode(errors='replace')} (rendered)")
        yield Manifest(text, where, from_chart=True)
