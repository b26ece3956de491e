"""Checking addons in this process, which is quicker than starting the CLI."""

import json
import os
import textwrap
from dataclasses import dataclass

import yaml

from nodeimg.api.run import Settings
from nodeimg.bundle.model import Bundle
from nodeimg.bundle.prepare import prepare
from nodeimg.config.load import load_config
from nodeimg.support.progress import Progress
from tests.support.cli import nodeimg


@dataclass(frozen=True)
class Checked:
    bundle: Bundle

    def said(self, severity):
        """Each problem as one line, with its remedy."""
        found = [problem for problem in self.bundle.problems if problem.severity == severity]
        return [f"{problem} | {problem.remedy}" for problem in found]

    @property
    def errors(self):
        return self.said("error")

    @property
    def warnings(self):
        return self.said("warning")

    @property
    def error(self):
        (only,) = self.errors
        return only

    @property
    def warning(self):
        assert self.errors == []
        (only,) = self.warnings
        return only

    @property
    def images(self):
        return [use.image for use in self.bundle.images]

    def baked(self, addon=""):
        assert self.errors == []
        files = self.bundle.files.items()
        found = (data for path, data in files if path.startswith(f"manifests/{addon}"))
        return [_without_stand_in(json.loads(data)) for data in found]


def _without_stand_in(body):
    """The API server fills in kubectl's last-applied annotation."""
    annotations = body["metadata"].get("annotations", {})
    if (
        annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)
        and not annotations
    ):
        del body["metadata"]["annotations"]
    return body


def write(folder, files):
    """Text is dedented, bytes go as they are, and a list is written as one document an item."""
    for name, content in files.items():
        if isinstance(content, list | dict):
            content = yaml.safe_dump_all(content if isinstance(content, list) else [content])
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def prepared(path):
    config = load_config(str(path), progress=Progress())
    return Checked(prepare(config, Settings(str(path)).context()))


def checked_project(folder, files, /, addons=None, kubernetes="1.34", **top):
    """Writes files and an addons.yaml, by default with one addon a file, and checks them."""
    addons = list(files) if addons is None else addons
    write(folder, {**files, "addons.yaml": {"kubernetes": kubernetes, "addons": addons, **top}})
    return prepared(os.path.relpath(folder / "addons.yaml"))


def validate(*argv, **options):
    """Through the CLI: the exit code and the JSON."""
    result = nodeimg("validate", "--json", *argv, check=False, **options)
    return result.returncode, json.loads(result.stdout)


def obj(kind="ConfigMap", name="a", api_version="v1", *, metadata=None, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def pod(*containers, name="a", **spec):
    named = [{"name": f"c{n}", "image": "app:1", **c} for n, c in enumerate(containers or [{}])]
    return obj("Pod", name, spec={"containers": named, **spec})


def crd(spec_schema, kind="Widget", group="example.com", scope="Namespaced"):
    schema = {"type": "object", "properties": {"spec": {"type": "object", **spec_schema}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    plural = f"{kind.lower()}s"
    names = {"kind": kind, "plural": plural}
    spec = {"group": group, "scope": scope, "names": names, "versions": [version]}
    return obj(
        "CustomResourceDefinition", f"{plural}.{group}", "apiextensions.k8s.io/v1", spec=spec
    )


def widget(**spec):
    return obj("Widget", "w", "example.com/v1", spec=spec)
