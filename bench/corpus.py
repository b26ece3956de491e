"""Inputs made of the real addons in NODEIMG_CORPUS, and of generated Deployments."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from nodeimg.sources.model import Manifest
from nodeimg.sources.objects import read_manifest
from nodeimg.support.errors import Location

# kube-prometheus holds other versions of these two addons' objects, under the same names.
CLASHES = {
    "prometheus-operator": (b"monitoring.coreos.com", b"prometheus-operator"),
    "kube-state-metrics": (b"kube-state-metrics",),
}
NEEDS_KUSTOMIZE = "metrics-server"
MARK = "copy-mark"


def manifests(corpus: Path) -> dict[Path, bytes]:
    """By path below `addons`. Nothing is left to kustomize, so both sides read the same bytes."""
    paths = sorted((corpus / "addons").rglob("*.y*ml"))
    found = (path for path in paths if path.name != "kustomization.yaml")
    files = {path.relative_to(corpus / "addons"): path.read_bytes() for path in found}
    return {path: data for path, data in files.items() if path.parts[0] != NEEDS_KUSTOMIZE}


def write(folder: Path, files: Mapping[Path, bytes]) -> None:
    """Adds the files, and lists each subfolder as an addon."""
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    names = sorted(path.name for path in folder.iterdir() if path.is_dir())
    addons = [{"name": name, "manifests": [f"{name}/"], "bakeSecrets": True} for name in names]
    (folder / "addons.yaml").write_text(json.dumps({"kubernetes": "1.34", "addons": addons}))


def write_corpus(corpus: Path, folder: Path) -> None:
    files = manifests(corpus)
    for path in files:
        for name in CLASHES.get(path.parts[0], ()):
            files[path] = files[path].replace(name, b"x" + name[1:])
    write(folder, files)


def marked(body: dict[str, Any]) -> dict[str, Any]:
    """The object under a name that no other copy has."""
    metadata, spec = body["metadata"], body.get("spec", {})
    if body["kind"] in ("CustomResourceDefinition", "APIService"):
        spec["group"] = f"{MARK}.{spec['group']}"
        metadata["name"] = metadata["name"].replace(".", f".{MARK}.", 1)
    elif body["kind"] != "Namespace":
        metadata["name"] += f"-{MARK}"
    if body["apiVersion"].startswith("monitoring.coreos.com/"):
        body["apiVersion"] = f"{MARK}.{body['apiVersion']}"
    return body


def write_copies(corpus: Path, folders: Mapping[int, Path]) -> None:
    """Fills each folder with that many copies of the corpus, which share no object."""
    templates = {}
    for path, data in manifests(corpus).items():
        objects = read_manifest(Manifest(data, Location(str(path))), {}).objects
        bodies = [marked(obj.body) for obj in objects]
        templates[path] = yaml.dump_all(bodies, Dumper=yaml.CSafeDumper, encoding="utf-8")
    addons = sorted({path.parts[0] for path in templates})
    for count, folder in folders.items():
        for copy in range(count):
            marks = {name: f"c{copy}a{number}".encode() for number, name in enumerate(addons)}
            files = {
                Path(f"{copy}-{path}"): data.replace(MARK.encode(), marks[path.parts[0]])
                for path, data in templates.items()
            }
            write(folder, files)


def write_deployments(folder: Path, count: int) -> None:
    labels = {"app": MARK}
    container = {"name": "app", "image": f"example.com/{MARK}:1", "ports": [{"containerPort": 80}]}
    template = {"metadata": {"labels": dict(labels)}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": MARK}, "spec": spec}
    text = yaml.safe_dump(body, explicit_start=True)
    data = "".join(text.replace(MARK, f"app{number}") for number in range(count)).encode()
    write(folder, {Path("apps/apps.yaml"): data})


def _write_all(corpus: Path, top: Path) -> None:
    write_corpus(corpus, top / "corpus")
    write_copies(corpus, {1: top / "once", 10: top / "tenfold"})
    write_deployments(top / "few", 2_000)
    write_deployments(top / "many", 20_000)
    config_map = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map%d}\n"
    write(top / "addons", {Path(f"a{n}/map.yaml"): config_map % n for n in range(5_000)})
    write(top / "flow", {Path("a/list.yaml"): b"a: [" + b"1," * 25_000_000 + b"]"})
    write(top / "empty", {Path("a/empty.yaml"): b"---\n" * 10_000_000})


def write_inputs(top: Path) -> None:
    """Makes a folder for each input, with an addons.yaml."""
    if not (corpus := os.environ.get("NODEIMG_CORPUS")):
        sys.exit("set NODEIMG_CORPUS to the folder of real addons")
    # In another process: a child's peak memory starts from that of its parent.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_all, Path(corpus), top).result()
