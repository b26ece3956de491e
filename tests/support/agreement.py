"""Breaks valid objects in seeded ways, and asks both nodeimg and a real API server about them.

`python -m tests.support.agreement COUNT [SEED]` runs a large sample of NODEIMG_CORPUS, with etcd
and kube-apiserver on PATH, and prints each disagreement.
"""

import json
import os
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import orjson

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import dig, spell, walk
from nodeimg.kube.model import is_crd
from nodeimg.sources.model import Manifest
from nodeimg.sources.objects import read_manifest
from nodeimg.support.errors import Location
from nodeimg.validate.built_in import built_in
from nodeimg.validate.objects import check_object, settle
from tests.support.apiserver import api_server
from tests.support.corpus import corpus_addons

BREAKS = ("wrong type", "unknown field", "missing field")
OTHER_CHANGES = ("null", "empty", "odd value", "repeated item")

_AT = Location("test")
_LARGEST = 60_000


@dataclass(frozen=True)
class Verdict:
    change: str
    where: str
    server: str | None
    nodeimg: list[str]

    def __str__(self):
        said = self.nodeimg or json.loads(self.server)["message"][-220:]
        return f"{self.change} at {self.where}: {said}"


def read(data):
    return read_manifest(Manifest(data, _AT), {})


def copy(value):
    return orjson.loads(orjson.dumps(value))


def places(body, change):
    """Where `change` can be made. The type and the name say where to send the object."""
    fixed = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}
    found = [(path, value) for path, value in walk(body) if path not in fixed]
    if change == "unknown field":
        return [path for path, value in found if isinstance(value, dict)]
    if change in ("repeated item", "null item"):
        return [path for path, value in found if value and isinstance(value, list)]
    if change == "odd value":
        return [path for path, value in found if type(value) in (str, int)]
    paths = [path for path, _ in found if path not in ((), ("metadata",))]
    return [p for p in paths if change != "missing field" or isinstance(p[-1], str)]


def changed(body, change, path, rng):
    body = copy(body)
    parent, value = dig(body, *path[:-1]), dig(body, *path)
    if change == "unknown field":
        value[rng.choice([*value, "extra"]) + "z"] = "x"
    elif change == "missing field":
        del parent[path[-1]]
    elif change == "repeated item":
        value.append(rng.choice(value))
    elif change == "null item":
        value.append(None)
    elif change == "wrong type":
        others = ["text", 7, 1.5, True, ["text"], {"key": "text"}]
        parent[path[-1]] = rng.choice([o for o in others if type(o) is not type(value)])
    elif change == "odd value":
        odd = [value.swapcase(), f"{value} !", "8080"] if isinstance(value, str) else [-1, 0, 70000]
        parent[path[-1]] = rng.choice(odd)
    else:
        parent[path[-1]] = None if change == "null" or value is None else type(value)()
    return body


class Judges:
    """A server that has the namespaces and CRDs which `objects` need, and nodeimg told the same."""

    def __init__(self, server, objects):
        self.server = server
        used = {(obj.group, obj.kind) for obj in objects}
        crds = {
            obj.name: obj
            for obj in filter(is_crd, objects)
            if (obj.body["spec"]["group"], obj.body["spec"]["names"]["kind"]) in used
        }
        for crd in crds.values():
            assert server.define(crd.body) is None
        for name in {obj.namespace for obj in objects} - {""}:
            server.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.api = built_in(server.version).with_crds(crds.values())
        bodies = (_unseen(obj) for obj in objects if self.api.kind_of(obj))
        self.bodies = [body for body in bodies if len(orjson.dumps(body)) < _LARGEST]

    def verdicts(self, cases):
        """Each case is an object, a change and a path."""
        rng = random.Random(0)
        broken = [(changed(*case, rng), *case[1:]) for case in cases]
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda case: self.verdict(*case), broken))

    def verdict(self, body, change="no change", path=()):
        contents = read(orjson.dumps(body))
        problems, send = contents.problems, self.server.apply
        for obj in contents.objects:
            obj, faults = check_object(settle(obj, AddonSpec("test", _AT), self.api), self.api)
            problems += faults
            body, send = obj.body, self.create if obj.needs_create else self.server.apply
        errors = [f"{p.field} {p.message}" for p in problems if p.severity == "error"]
        where = f"{body['kind']} {body['metadata']['name']} {spell(path)}"
        return Verdict(change, where, send(body, dry_run=True), errors)

    def create(self, body, *, dry_run):
        query = {"fieldValidation": "Strict", "dryRun": ["All"] if dry_run else []}
        collection = self.server.path(body).rpartition("/")[0]
        answer = self.server.http.post(collection, params=query, json=body)
        return None if answer.is_success else answer.text

    def sample(self, count, changes, seed):
        rng = random.Random(seed)
        cases = []
        while len(cases) < count:
            body, change = rng.choice(self.bodies), rng.choice(changes)
            if paths := places(body, change):
                cases.append((body, change, rng.choice(paths)))
        return self.verdicts(cases)


def _unseen(obj):
    """Under a name that the server does not have, so that applying it creates it."""
    body = copy(obj.body)
    if is_crd(obj):
        body["spec"]["group"] = f"new.{body['spec']['group']}"
        body["metadata"]["name"] = obj.name.replace(".", ".new.", 1)
    elif obj.kind == "Namespace":
        body["metadata"]["name"] += "-new"
    return body


def corpus_objects(corpus):
    files = [path for addon in corpus_addons(corpus) for path in addon.files]
    return [obj for path in files for obj in read(path.read_bytes()).objects]


def wrongly_refused(verdicts):
    return [str(verdict) for verdict in verdicts if verdict.nodeimg and not verdict.server]


def missed(verdicts):
    return [str(verdict) for verdict in verdicts if verdict.server and not verdict.nodeimg]


def share_caught(verdicts):
    return 1 - len(missed(verdicts)) / sum(bool(verdict.server) for verdict in verdicts)


def main(count, seed=0):
    with api_server() as server:
        judges = Judges(server, corpus_objects(Path(os.environ["NODEIMG_CORPUS"])))
        for changes in (BREAKS, OTHER_CHANGES):
            verdicts = judges.sample(count, changes, seed)
            print(*(f"missed: {line}" for line in missed(verdicts)), sep="\n")
            print(*(f"wrongly refused: {line}" for line in wrongly_refused(verdicts)), sep="\n")
            refusals = Counter(verdict.change for verdict in verdicts if verdict.server)
            caught = Counter(v.change for v in verdicts if v.server and v.nodeimg)
            for change in changes:
                print(f"{change}: caught {caught[change]} of {refusals[change]}")
            print(f"Kubernetes {server.version}: {share_caught(verdicts):.1%} of refusals caught")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
