"""Changing a running cluster: `up` and `apply` against `kind load` and kubectl.

python -m bench.apply [image-1] [image-3] [corpus]
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from bench import corpus, images
from bench.boot.stacks import Json, workload
from bench.measure import (
    Sample,
    Word,
    interleave,
    require_the_lab,
    run,
    table,
    timed,
    timed_nodeimg,
)
from nodeimg.kube.model import BUILT_IN_NAMESPACES
from nodeimg.sources.model import Manifest
from nodeimg.sources.objects import read_manifest
from nodeimg.support.errors import Location

NAME = "bench-apply"
RUNS = 3
LOWER = images.Stack(images=1, megabytes=470, files=9_000, layers=3)
TOP_BYTES = 30_000_000
# These would act on the whole cluster, with no pod behind them.
_LEFT_OUT = ("WebhookConfiguration", "APIService", "AdmissionPolicy", "AdmissionPolicyBinding")


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def nodeimg(self, *argv: Word) -> Sample:
        where = ("--addons", self.folder / "addons.yaml", "--name", NAME)
        return timed_nodeimg(*argv, *where, cache=self.folder / ".cache")

    def up(self) -> Sample:
        return self.nodeimg("up")

    @contextmanager
    def running(self, nodes: int, **config: Any) -> Iterator[None]:
        roles = [{"role": "control-plane"}, *[{"role": "worker"}] * (nodes - 1)]
        head = {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4"}
        self.write("kind.yaml", {**head, "nodes": roles})
        self.write("addons.yaml", {"base": os.environ["LAB_NODE_IMAGE"], **config})
        try:
            self.nodeimg("up", "-t", NAME)
            yield
        finally:
            self.nodeimg("down")
            run("docker", "rmi", NAME)

    def write(self, name: str, value: object) -> Path:
        (self.folder / name).write_text(json.dumps(value))
        return self.folder / name


def change_an_image(project: Project, nodes: int) -> str:
    """Both ways share the cluster. Each has a Deployment, and an image over the same layers."""
    (lower,) = images.publish(LOWER)
    context = project.folder / "context"
    context.mkdir()
    (context / "Dockerfile").write_text(f"FROM {lower}\nCOPY top /\n")
    built: list[str] = []

    def rebuild(name: str) -> None:
        (context / "top").write_bytes(os.urandom(TOP_BYTES))
        built.extend(run("docker", "build", "-q", "-t", f"bench.test/{name}:dev", context).split())

    def deployment(name: str) -> Path:
        body = workload("Deployment", name, f"bench.test/{name}:dev")
        body["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0
        return project.write(f"{name}.json", body)

    def ours() -> Sample:
        rebuild("ours")
        return project.nodeimg("apply")

    def by_hand() -> Sample:
        rebuild("theirs")
        return (
            timed("kind", "load", "docker-image", "--name", NAME, "bench.test/theirs:dev")
            + timed("kubectl", "apply", "-f", deployment("theirs"))
            + timed("kubectl", "rollout", "restart", "deployment/theirs")
            + timed("kubectl", "rollout", "status", "deployment/theirs")
        )

    rebuild("ours")
    local = {"local": ["bench.test/ours:dev"]}
    try:
        with project.running(nodes, addons=[deployment("ours").name], images=local):
            first = ours().seconds, by_hand().seconds
            ways = {
                "by hand": by_hand,
                "apply": ours,
                "up, no change": project.up,
            }
            results = interleave(ways, RUNS)
    finally:
        run("docker", "rmi", "--force", *built)
    firsts = (
        "The first change after `up`: {:.2f} s; by hand, into nodes without the image: {:.2f} s"
    )
    return f"{table(results, {'apply': 'by hand'})}\n\n{firsts.format(*first)}"


def change_a_config_map(project: Project) -> str:
    """Among ten times the corpus, whose images the lab cannot reach: so no pod is started.

    Its CRDs are there only once. A fifth of all ten copies' take the API server to 3.5 GB.
    """
    corpus.write_copies(Path(os.environ["NODEIMG_CORPUS"]), {10: project.folder})
    files = sorted(project.folder.glob("*/**/*.y*ml"))
    namespaces: set[str] = set()
    objects = 0
    for path in files:
        is_first_copy = path.relative_to(project.folder).parts[0].startswith("0-")
        found = (
            obj.body for obj in read_manifest(Manifest(path.read_bytes(), Location("")), {}).objects
        )
        bodies = [_at_rest(body) for body in found if _kept(body, crds=is_first_copy)]
        namespaces.update(body["metadata"].get("namespace", "default") for body in bodies)
        objects += len(bodies)
        path.write_text(yaml.dump_all(bodies, Dumper=yaml.CSafeDumper))
        if not bodies:
            path.unlink()
    edits = count()

    def edit() -> Path:
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "edited"}}
        return project.write("edited.json", {**head, "data": {"number": str(next(edits))}})

    def ours() -> Sample:
        edit()
        return project.nodeimg("apply")

    def by_hand() -> Sample:
        paths = [f"--filename={project.folder / addon['name']}" for addon in addons]
        return timed("kubectl", "apply", "--server-side", "--recursive", "-f", edit(), *paths)

    listed = json.loads((project.folder / "addons.yaml").read_text())["addons"]
    addons = [
        {**addon, "wait": False, "timeout": "30m"}
        for addon in listed
        if any((project.folder / addon["name"]).rglob("*.y*ml"))
    ]
    made = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for name in sorted(namespaces - set(BUILT_IN_NAMESPACES))
    ]
    first = project.write("namespaces.json", {"apiVersion": "v1", "kind": "List", "items": made})
    with project.running(1, addons=[first.name, *addons, edit().name], images=False):
        ways = {"kubectl": by_hand, "apply": ours, "up, no change": project.up}
        results = interleave(ways, RUNS)
    return f"{objects:,} objects\n\n{table(results, {'apply': 'kubectl'})}"


def _kept(body: Json, *, crds: bool) -> bool:
    """Kubernetes' own kinds."""
    if body["kind"] == "CustomResourceDefinition":
        return crds
    if body["kind"] == "Namespace" or body["kind"].endswith(_LEFT_OUT):
        return False
    group = body["apiVersion"].rpartition("/")[0]
    return "." not in group or (group.endswith(".k8s.io") and not group.startswith("snapshot."))


def _at_rest(body: Json) -> Json:
    spec = body.get("spec", {})
    match body["kind"]:
        case "Deployment" | "StatefulSet":
            spec["replicas"] = 0
        case "Job" | "CronJob":
            spec["suspend"] = True
        case "DaemonSet":
            spec["template"]["spec"]["nodeSelector"] = {"no": "node"}
        case "Service":
            for port in spec.get("ports", ()):
                port.pop("nodePort", None)
    return body


SCENARIOS = {
    "image-1": partial(change_an_image, nodes=1),
    "image-3": partial(change_an_image, nodes=3),
    "corpus": partial(change_a_config_map),
}


def main() -> None:
    require_the_lab()
    for name in sys.argv[1:] or SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["KUBECONFIG"] = f"{folder}/.kubeconfig"
            print(f"{name}: \n\n{SCENARIOS[name](Project(Path(folder)))}\n", flush=True)


if __name__ == "__main__":
    main()
