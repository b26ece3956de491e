"""What kubectl and Helm 3 store, against what the node's real scripts store, on a real API server.

SAME_RESULT_COUNT and SAME_RESULT_SEED choose a larger or another sample.
"""

import json
import os
import random
from pathlib import Path

import pytest

from nodeimg.kube.model import is_crd
from tests.support import agreement
from tests.support.apiserver import api_server
from tests.support.charts import Helm, as_yaml, chart
from tests.support.node import loopback_node
from tests.support.validation import crd, obj, pod, widget

COUNT = int(os.environ.get("SAME_RESULT_COUNT", "120"))
SEED = int(os.environ.get("SAME_RESULT_SEED", "1"))
SAMPLES = agreement.read(Path(__file__).with_name("samples.yaml").read_bytes()).objects
CHANGES = ("null", "null", "repeated item", "unknown field", "empty", "null item", "wrong type")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# The server makes these up for each object.
GENERATED = {
    *("uid", "resourceVersion", "creationTimestamp", "managedFields", "lastTransitionTime"),
    *("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"),
    *("controller-uid", "batch.kubernetes.io/controller-uid"),
}


@pytest.fixture(scope="module")
def server(tools):
    with api_server("--service-node-port-range=20000-32767") as running:
        (definition,) = filter(is_crd, SAMPLES)
        assert running.define(definition.body) is None
        yield running


@pytest.fixture
def install(server, project, tmp_path):
    """Checks the addons and runs their plan."""

    def install(files, addons):
        checked = project(
            files, [{**addon, "wait": False, "bakeSecrets": True} for addon in addons]
        )
        assert checked.errors == []
        with loopback_node(server, tmp_path / "node") as node:
            assert node.run(checked.bundle.files)["state"] == "ready", node.log()[-3000:]
        return checked

    return install


def variations(server):
    """Sample objects with one or two changes each, and the kinds that users really meet."""
    rng = random.Random(SEED)
    samples = [s.body for s in SAMPLES if "/namespaces/" in (server.path(s.body) or "")]
    two_ports = [{"containerPort": 80, "name": "web"}, {"containerPort": 80, "name": "metrics"}]
    env = [{"name": n, "value": v} for n, v in (("A", "1"), ("B", "$(A)"), ("A", "2"))]
    bodies = [
        pod({"env": env, "ports": two_ports}),
        pod(imagePullSecrets=[None, {}], nodeSelector={"a": None}),
        obj(data={"a": None}, metadata={"labels": {"b": None}, "finalizers": ["a.b/c"] * 2}),
        obj(stray=None),
        {**widget(size=2), "status": {"size": ["wrong"]}},
        widget(size=2, note=None, mode=None, env={"a": None}, open={"a": [{"b": None}, None]}),
    ]
    while len(bodies) < COUNT:
        body = rng.choice(samples)
        for change in rng.sample(CHANGES, rng.choice((1, 1, 2))):
            # Helm reads the metadata of all its objects before it creates any.
            paths = agreement.places(body, change)
            if paths := [p for p in paths if p[:1] != ("metadata",) or change != "wrong type"]:
                body = agreement.changed(body, change, rng.choice(paths), rng)
        bodies.append(body)
    unallocated = (without_generated(body, {"nodePort"}) for body in bodies)
    return [
        {**b, "metadata": {**b["metadata"], "name": f"v{n}"}} for n, b in enumerate(unallocated)
    ]


def without_generated(value, keys=GENERATED):
    if isinstance(value, list):
        return [without_generated(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: without_generated(v, keys) for k, v in value.items() if k not in keys}


def stored(server, body, namespace):
    """The object with the name of its namespace taken out, or None."""
    placed = {**body, "metadata": {**body["metadata"], "namespace": namespace}}
    answer = server.http.get(server.path(placed))
    if answer.status_code == 404:
        return None
    found = without_generated(json.loads(answer.text.replace(namespace, "NAMESPACE")))
    annotations = found["metadata"].get("annotations", {})
    if LAST_APPLIED in annotations:
        annotations[LAST_APPLIED] = without_nulls(
            {**json.loads(annotations[LAST_APPLIED]), "status": None}
        )
    return found


def without_nulls(value):
    """kubectl notes an object before it takes out the nulls, which mean the same as no field."""
    if isinstance(value, list):
        return list(map(without_nulls, value))
    if not isinstance(value, dict):
        return value
    return {k: without_nulls(v) for k, v in value.items() if v is not None}


def split(server, bodies, namespace):
    taken = [body for body in bodies if stored(server, body, namespace)]
    refused = [body for body in bodies if body not in taken]
    assert min(len(taken), len(refused)) > COUNT // 8
    return taken, refused


def assert_same(server, bodies, ours, theirs):
    pairs = ((stored(server, body, ours), stored(server, body, theirs)) for body in bodies)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


def assert_refused(checked, bodies):
    """Most are errors with a place. The server's rarer rules are left to it, at boot."""
    errors = [p for p in checked.bundle.problems if p.severity == "error"]
    assert all(problem.at.file and problem.at.line for problem in errors)
    named = {problem.object.rpartition("/")[2] for problem in errors}
    missed = [body for body in bodies if body["metadata"]["name"] not in named]
    assert len(missed) <= len(bodies) // 6, missed


def test_manifests_are_stored_as_kubectl_apply_stores_them(server, install, project):
    bodies = variations(server)
    server.apply(obj("Namespace", "by-kubectl"))
    text = "\n".join(map(json.dumps, bodies))
    server.kubectl("apply", "--namespace=by-kubectl", "-f", "-", input=text, check=False)
    taken, refused = split(server, bodies, "by-kubectl")
    addon = {"name": "app", "namespace": "as-kubectl", "manifests": ["app.yaml"]}

    def files(bodies):
        return {"app.yaml": "---\n".join(map(as_yaml, bodies)), "crd.yaml": SAMPLES[-2].body}

    install(files(taken), [{"name": "crd", "manifests": ["crd.yaml"]}, addon])

    assert_same(server, taken, "as-kubectl", "by-kubectl")
    assert_refused(project(files(refused), ["crd.yaml", {**addon, "bakeSecrets": True}]), refused)


def test_a_chart_is_stored_as_helm_3_stores_it(server, install, project, tmp_path):
    bodies = variations(server)
    project(chart("all", *bodies), [])
    helm = Helm("helm3", server.kubeconfig, "by-helm")
    helm("install", "app", tmp_path / "all", "--create-namespace", check=False)
    taken, refused = split(server, bodies, "by-helm")
    crds = [SAMPLES[-2].body]

    def addon(folder):
        return {"name": "app", "namespace": "as-helm", "helm": {"chart": f"./{folder}"}}

    install(chart("taken", *taken, crds=crds), [addon("taken")])

    assert_same(server, taken, "as-helm", "by-helm")
    ours, theirs = (stored(server, obj("Namespace", name), name) for name in ("as-helm", "by-helm"))
    assert ours == theirs
    files = chart("refused", *refused, crds=crds)
    assert_refused(project(files, [{**addon("refused"), "bakeSecrets": True}]), refused)


def test_an_object_brought_twice_ends_as_after_kubectl_and_helm(server, install, tmp_path):
    def forms(tag):
        def labelled(body, **labels):
            return {**body, "metadata": {**body["metadata"], "labels": labels}}

        namespace, data = obj("Namespace", tag), obj(name=tag, data={"a": "1", "b": "1"})
        applied, skipped = (crd({}, group=f"{n}.{tag}.example.com") for n in ("applied", "skipped"))
        first = [
            labelled(body, first="1", both="1") for body in (namespace, applied, data, skipped)
        ]
        second = [
            labelled(body, second="2", both="2") for body in (namespace, applied, data, skipped)
        ]
        return first, {
            f"{tag}-1.yaml": first[:3],
            f"{tag}-2.yaml": second[:3],
            **chart(f"{tag}-3", crds=first[3:]),
            **chart(f"{tag}-4", crds=second[3:]),
        }

    (ours, our_files), (theirs, their_files) = forms("twice-ours"), forms("twice-theirs")
    addons = [{"name": f"m{n}", "manifests": [f"twice-ours-{n}.yaml"]} for n in (1, 2)]
    addons += [{"name": f"c{n}", "helm": {"chart": f"./twice-ours-{n}"}} for n in (3, 4)]
    checked = install(our_files | their_files, addons)
    for n in (1, 2):
        server.kubectl("apply", "-f", tmp_path / f"twice-theirs-{n}.yaml")
    for n in (3, 4):
        Helm("helm3", server.kubeconfig, "default")(
            "install", f"t{n}", tmp_path / f"twice-theirs-{n}"
        )

    def labels(body):
        found = server.http.get(server.path(body)).json()["metadata"]["labels"]
        return {key: value for key, value in found.items() if "/" not in key}

    assert list(map(labels, ours)) == list(map(labels, theirs))
    assert [labels(body)["both"] for body in ours] == ["2", "2", "2", "1"]
    assert len(checked.warnings) == 4


def test_a_null_removes_a_field_of_an_object_that_kind_made(server, install):
    def coredns(namespace, **spec):
        template = {"metadata": {"labels": {"a": "b"}}, "spec": spec}
        fields = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
        return obj(
            "Deployment", "coredns", "apps/v1", metadata={"namespace": namespace}, spec=fields
        )

    whole = {**pod({"args": ["a"]}, {})["spec"], "nodeSelector": {"a": "1", "b": "1"}}
    change = {"containers": [{"name": "c0", "args": None}], "nodeSelector": {"a": None}}
    for namespace in ("kube-system", "kube-public"):
        server.kubectl("create", "-f", "-", input=json.dumps(coredns(namespace, **whole)))

    server.kubectl("apply", "-f", "-", input=json.dumps(coredns("kube-public", **change)))
    install(
        {"dns.yaml": coredns("kube-system", **change)},
        [{"name": "core", "manifests": ["dns.yaml"]}],
    )

    ours, theirs = (stored(server, coredns(n), n) for n in ("kube-system", "kube-public"))
    assert ours == theirs
    assert ours["spec"]["template"]["spec"]["nodeSelector"] == {"b": "1"}
