"""Rendering a chart as `helm install` would in the cluster that the addons make."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from nodeimg.kube.fields import walk
from nodeimg.kube.model import Json
from nodeimg.sources.helm.charts import Chart
from nodeimg.sources.helm.files import Files, own_path, with_subcharts_unpacked
from nodeimg.sources.helm.placeholders import (
    marked,
    refuse_changed_markers,
    restored,
    unmarked,
    with_markers_decoded,
)
from nodeimg.sources.helm.program import Helm, Uninstallable
from nodeimg.sources.masking import masked, secret_values
from nodeimg.sources.model import ClusterView, Fetched, Lookup, Manifest, Release
from nodeimg.sources.objects import added_kinds, looked_up, read_manifest
from nodeimg.support.context import Context
from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.tools import ToolFailed

_SOURCE = re.compile(r"^---\n# Source: (.+)\n", re.MULTILINE)
_UNCHECKED = Problem(
    "the chart's values are not checked: its schema refers to another, which --offline "
    "forbids fetching",
    severity="warning",
)
_NO_RELEASE = Problem(
    "`helm install` would refuse this chart's objects, so it gets no Helm release",
    remedy="Each object needs an apiVersion, a kind and a name.",
    severity="warning",
)


class HelmOutput:
    """After `run`, `lookups` holds what the chart asked for, with the answers.

    `unchecked`: the values' schema is left out, since helm would make a request for it.
    """

    def __init__(
        self,
        chart: Chart,
        values: Json,
        helm_version: str,
        release: str,
        namespace: str,
        cluster: ClusterView,
        ctx: Context,
    ) -> None:
        self._shown, self._cluster = chart.shown, cluster
        self._files = with_subcharts_unpacked(chart.files(), chart.shown)
        self._values = marked(json.dumps(values))
        self.lookups: dict[Lookup, list[Json]] = {}
        self.unchecked = ctx.http.offline and _has_remote_schema(self._files)
        flags = ("--skip-schema-validation",) if self.unchecked else ()
        kubernetes = cluster.kubernetes + (".0" if cluster.kubernetes.count(".") < 2 else "")
        self._helm = Helm(helm_version, release, namespace, kubernetes, flags, ctx.cache)

    def run(self) -> Fetched:
        try:
            crds = self._crds()
            text, record = self._templates(self._values, crds)
            refuse_changed_markers(
                self._values, text, lambda probe: self._templates(probe, crds)[0]
            )
        except ToolFailed as error:
            raise self._failure(error) from None
        manifests = (*crds, *(_manifest(*part) for part in _by_template(text)))
        warnings = (_UNCHECKED,) if self.unchecked else ()
        if record is None:
            return Fetched(manifests, (), None, (*warnings, _NO_RELEASE))
        stored = restored(json.dumps(record, sort_keys=True)).encode()
        release = Release(self._helm.release, self._helm.namespace, stored)
        return Fetched(manifests, (), release, warnings)

    def _crds(self) -> list[Manifest]:
        """Helm's order of subcharts can differ from run to run."""
        parts = _by_template(self._helm.crds(self._files, json.loads(self._values)))
        ordered = sorted(parts, key=lambda part: part[0].rpartition("/crds/")[0])
        return [_manifest(name, text, from_crds=True) for name, text in ordered]

    def _templates(self, values: str, crds: list[Manifest]) -> tuple[str, Json | None]:
        """The objects and hooks as `helm template` prints them, and the release."""
        own = [obj for manifest in crds for obj in read_manifest(manifest, {}).objects]
        kinds = [*{*self._cluster.built_in(), *self._cluster.added, *added_kinds(own)}]

        def find(lookup: Lookup) -> list[Json]:
            found = [*self._cluster.find(lookup), *looked_up(lookup, own, self._helm.namespace)]
            self.lookups[lookup] = json.loads(marked(json.dumps(found)))
            return self.lookups[lookup]

        try:
            record = self._helm.install(self._files, json.loads(values), kinds, find)
        except Uninstallable:
            # The checks that follow say what is wrong, with a file and a line.
            return _decoded(self._helm.template(self._files, json.loads(values), kinds)), None
        record["manifest"] = _decoded(record["manifest"])
        for hook in record["hooks"]:
            hook["manifest"] = with_markers_decoded(hook["manifest"])
        hooks = (_part(hook["path"], f"{hook['manifest']}\n") for hook in record["hooks"])
        return record["manifest"] + "".join(hooks), record

    def _failure(self, error: ToolFailed) -> NodeimgError:
        """Which values are secret is not known, so none is quoted that the chart itself lacks."""
        given = (value for _, value in walk(json.loads(self._values), ()))
        texts = {str(value) for value in given if type(value) in (str, int)}
        files = self._files.items()
        own = "\n".join(f"{name} {data.decode(errors='replace')}" for name, data in files)
        hidden = [text for text in texts if text not in own and unmarked(text) == text]
        hidden += (text for found in self.lookups.values() for text in secret_values(found))
        message = f"helm cannot render {self._shown}: {unmarked(masked(error, hidden))}"
        missed = [str(lookup) for lookup, found in self.lookups.items() if not found]
        remedy = (
            f"Its `lookup` found no {', no '.join(missed[-3:])}: at build time it sees only what "
            "earlier addons bring. If that is the cause, list an addon with that object before "
            "this one, or set the value that turns the check off."
        )
        return NodeimgError(message, remedy if missed else None)


def _by_template(output: str) -> Iterator[tuple[str, str]]:
    _, *parts = _SOURCE.split(output)
    return zip(parts[::2], parts[1::2], strict=True)


def _part(name: str, text: str) -> str:
    return f"---\n# Source: {name}\n{text}"


def _decoded(output: str) -> str:
    return "".join(_part(name, with_markers_decoded(text)) for name, text in _by_template(output))


def _manifest(name: str, text: str, *, from_crds: bool = False) -> Manifest:
    """It goes by the template that made it. Its lines are those of the rendered text."""
    at = Location(f"{name} (rendered)")
    return Manifest(restored(text).encode(), at, from_chart=True, from_crds=from_crds)


def _has_remote_schema(files: Files) -> bool:
    def is_remote(key: str | int, value: object) -> bool:
        if key == "$schema":
            return not re.match(r"https?://json-schema\.org/", str(value))
        return key in ("$ref", "$dynamicRef") and isinstance(value, str) and value[:1] != "#"

    for name, data in files.items():
        if own_path(name) == "values.schema.json":
            with suppress(ValueError, RecursionError):
                if any(path and is_remote(path[-1], v) for path, v in walk(json.loads(data), ())):
                    return True
    return False
