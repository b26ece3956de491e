"""Running helm on one chart: what `helm install` would store, with no cluster to install into."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodeimg.kube.fields import walk
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json
from nodeimg.sources.helm.files import Files, own_path, pack
from nodeimg.sources.helm.stand_in import StandIn, serving
from nodeimg.sources.model import ApiKind, Lookup
from nodeimg.support.cache import Cache
from nodeimg.support.tools import ToolFailed, find_tool, run_tool

# These would lead helm to the user's own cluster, or to its store of releases.
_USERS_CLUSTER = re.compile(r"HELM_(KUBE\w+|DRIVER\w*|NAMESPACE|DEBUG)|KUBERNETES_\w+")
_UNKNOWN_KIND = re.compile(r'no matches for kind "([^"]+)" in version "([^"]+)"')
_AFTER_RENDERING = re.compile(
    r"unable to build kubernetes objects|unable to continue with install|could not be updated",
    re.IGNORECASE,
)
# From here on Go prints a float with an exponent.
_LARGE = 1_000_000


class Uninstallable(Exception):
    """The chart renders, but helm cannot make objects of the result."""


@dataclass(frozen=True)
class Helm:
    """`version` is what `helm version` says, and `kubernetes` has all three numbers."""

    version: str
    release: str
    namespace: str
    kubernetes: str
    flags: tuple[str, ...]
    cache: Cache = field(repr=False)

    def crds(self, files: Files, values: Json) -> str:
        """The crds/ of the chart, and of the subcharts that these values enable."""
        if not any(own_path(name).startswith("crds/") for name in files):
            return ""
        unwanted = ("templates/", "values.schema.json")
        bare = {
            name: data for name, data in files.items() if not own_path(name).startswith(unwanted)
        }
        return self.template(bare, values, (), "--include-crds")

    def template(self, files: Files, values: Json, kinds: Sequence[ApiKind], *flags: str) -> str:
        """Without a server, `lookup` finds nothing, and helm adds API versions of its own."""
        names = {n for k in kinds for n in (k.api_version, f"{k.api_version}/{k.name}")}
        options = [f"--kube-version={self.kubernetes}", *(f"--api-versions={n}" for n in names)]
        return self._run("template", files, values, {}, *options, *flags).decode(errors="replace")

    def install(
        self,
        files: Files,
        values: Json,
        kinds: Sequence[ApiKind],
        find: Callable[[Lookup], list[Json]],
    ) -> Json:
        """The release of a dry run. Its objects may be of kinds that only come to exist later."""
        knows_lookup = not re.search(r'Version:"v3\.(\d|1[0-2])\.', self.version)
        flags = ["--dry-run=server" if knows_lookup else "--dry-run", "--output=json"]
        flags.append("--disable-openapi-validation")
        tolerated: set[ApiKind] = set()
        while True:
            try:
                with serving(StandIn(self.kubernetes, kinds, tolerated, find)) as kubeconfig:
                    output = self._run("install", files, values, kubeconfig, *flags)
                return _reproducible(json.loads(output))
            except ToolFailed as error:
                unknown = {
                    ApiKind(api_version, kind, f"{kind.lower()}s", namespaced=True)
                    for kind, api_version in _UNKNOWN_KIND.findall(error.stderr)
                }
                if not _AFTER_RENDERING.search(error.stderr):
                    raise
                if unknown <= tolerated:
                    raise Uninstallable from None
                tolerated |= unknown

    def _run(self, verb: str, files: Files, values: Json, kubeconfig: Json, *flags: str) -> bytes:
        argv = [find_tool("helm"), verb, self.release, "./chart.tgz", "--values=values.yaml"]
        argv += [f"--namespace={self.namespace}", *self.flags, *flags, *_large_numbers(values)]
        with self.cache.scratch() as folder:
            (folder / "chart.tgz").write_bytes(pack(files))
            (folder / "values.yaml").write_bytes(dump_json(values))
            (folder / "kubeconfig").touch(0o600)
            (folder / "kubeconfig").write_bytes(dump_json(kubeconfig))
            return run_tool(argv, folder, _environment(folder))


def _environment(folder: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not _USERS_CLUSTER.fullmatch(name)}
    # With nowhere to keep what it discovered, helm asks the stand-in again after rendering.
    return env | {
        "KUBECONFIG": str(folder / "kubeconfig"),
        "KUBECACHEDIR": os.devnull,
        "HELM_BURST_LIMIT": "10000",
    }


def _large_numbers(values: Json) -> Iterator[str]:
    """A values file makes every number a float, which prints as 2.0240115e+07. `--set` does not.

    Smaller ones stay floats: they print the same, and charts are written for values files.
    """
    for path, value in walk(values, ()):
        if type(value) is int and _LARGE <= abs(value) < 2**63 and "" not in path:
            steps = (
                f"[{step}]" if isinstance(step, int) else "." + re.sub(r"(\W)", r"\\\1", step)
                for step in path
            )
            yield f"--set={''.join(steps)[1:]}={value}"


def _reproducible(release: Json) -> Json:
    """Less its times, its status, and what only Helm 4 stores."""

    def timeless(value: Any) -> Any:
        return {key: part for key, part in value.items() if not key.endswith("modtime")}

    chart = timeless(release["chart"])
    for key in ("templates", "files"):
        chart[key] = chart.get(key) and [timeless(file) for file in chart[key]]
    return {
        "name": release["name"],
        "namespace": release["namespace"],
        "version": release["version"],
        "info": {"notes": release["info"].get("notes", "")},
        "chart": chart,
        "config": release.get("config", {}),
        "manifest": release.get("manifest", ""),
        "hooks": [
            {key: part for key, part in hook.items() if key != "last_run"}
            for hook in release.get("hooks", ())
        ],
    }
