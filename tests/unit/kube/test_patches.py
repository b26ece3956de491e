import json
import random

import pytest
import yaml

from tests.support.cli import run
from tests.support.validation import crd, obj, widget, write


def deployment(name, namespace, **labels):
    container = {
        "name": "app",
        "image": "app:1",
        "args": ["a", "b"],
        "env": [{"name": key, "value": "old"} for key in "ABC"],
        "ports": [{"containerPort": 80, "protocol": "TCP"}, {"containerPort": 53}],
    }
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container, {"name": "side", "image": "side:1"}]},
    }
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"namespace": namespace, "labels": labels, "finalizers": ["a.io/a", "a.io/b"]}
    return obj("Deployment", name, "apps/v1", metadata=metadata, spec=spec)


OBJECTS = [
    deployment("web", "default", tier="front"),
    deployment("web-two", "kube-system", tier="back", old="yes"),
    obj(metadata={"namespace": "default", "annotations": {"mark": "x"}}, data={"a": "1", "b": "2"}),
    crd({"x-kubernetes-preserve-unknown-fields": True}),
    {**widget(parts=[{"name": "a", "n1": 1}]), "metadata": {"name": "w", "namespace": "default"}},
]
WEB = {"kind": "Deployment", "name": "web"}
APP = "/spec/template/spec/containers/0"
MARK = [{"op": "add", "path": "/metadata/annotations/a.io~1seen", "value": "yes"}]


def web(**fields):
    return obj("Deployment", "web", "apps/v1", **fields)


def containers(*items):
    return web(spec={"template": {"spec": {"containers": list(items)}}})


def app(**fields):
    return containers({"name": "app", **fields})


CASES = {
    "scalar": (None, web(spec={"replicas": 3})),
    "null deletes": (None, obj(data={"a": None, "c": "3"})),
    "mapping replaced": (None, obj(data={"$patch": "replace", "c": "3"})),
    "mapping deleted": (None, obj(data={"$patch": "delete"})),
    "object deleted": (None, {**obj(), "$patch": "delete"}),
    "plain list replaced": (None, app(args=["c"])),
    "items merged": (None, app(env=[{"name": "Z", "value": "z"}, {"name": "B", "value": "new"}])),
    "item deleted": (None, containers({"name": "side", "$patch": "delete"})),
    "item added": (None, containers({"name": "new", "image": "new:1"})),
    "later item changed": (None, containers({"name": "side", "image": "side:2"})),
    "keyed list replaced": (None, app(env=[{"name": "Z"}, {"$patch": "replace"}])),
    "empty keyed list": (None, app(env=[])),
    "port changed": (None, app(ports=[{"containerPort": 80, "protocol": "TCP", "name": "a"}])),
    "port added": (None, app(ports=[{"containerPort": 80, "protocol": "UDP"}])),
    "strings merged": (None, web(metadata={"finalizers": ["a.io/c", "a.io/b"]})),
    "custom list replaced": (None, widget(parts=[{"name": "a", "n2": 2}])),
    "target beats name": ({"kind": "Deployment"}, obj("Other", "x", spec={"replicas": 2})),
    "append": (WEB, [{"op": "add", "path": f"{APP}/args/-", "value": "c"}]),
    "remove": (WEB, [{"op": "remove", "path": f"{APP}/env/1"}]),
    "replace absent": (WEB, [{"op": "replace", "path": "/spec/minReadySeconds", "value": 5}]),
    "copy and move": (
        WEB,
        [
            {"op": "test", "path": "/spec/replicas", "value": 1},
            {"op": "copy", "from": f"{APP}/args", "path": f"{APP}/command"},
            {"op": "move", "from": "/spec/replicas", "path": "/spec/minReadySeconds"},
        ],
    ),
    "rename": (WEB, [{"op": "replace", "path": "/metadata/name", "value": "shop"}]),
    "name is anchored": ({"name": "web"}, MARK),
    "name is a pattern": ({"name": "w.*"}, MARK),
    "group and version": ({"group": "apps", "version": "v1"}, MARK),
    "namespace": ({"namespace": "default"}, MARK),
    "labels": ({"labelSelector": "tier in (front, back),!old"}, MARK),
    "labels differ": ({"labelSelector": "tier!=front"}, MARK),
    "annotations": ({"annotationSelector": "mark=x"}, MARK),
}


def canonical(bodies):
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


def both(check, tmp_path, patches):
    entries = [{"patch": yaml.safe_dump(p), **({"target": t} if t else {})} for t, p in patches]
    ours = check(OBJECTS, {"patches": entries}).baked()
    write(tmp_path, {"kustomization.yaml": {"resources": ["app.yaml"], "patches": entries}})
    theirs = yaml.safe_load_all(run("kustomize", "build", tmp_path).stdout)
    return canonical(ours), canonical(theirs)


@pytest.mark.parametrize("case", CASES)
def test_gives_what_kustomize_gives(tools, check, tmp_path, case):
    ours, theirs = both(check, tmp_path, [CASES[case]])
    assert ours == theirs


def test_seeded_series_of_merges_give_what_kustomize_gives(tools, check, tmp_path):
    rng = random.Random(5)
    for _ in range(6):
        patches = []
        for _ in range(4):
            changes = [{"value": f"v{rng.random()}"}, {"value": None}, {"$patch": "delete"}]
            env = [{"name": name, **rng.choice(changes)} for name in rng.sample("BCDEF", 3)]
            patches.append((None, app(env=env)))
        ours, theirs = both(check, tmp_path, patches)
        assert ours == theirs


def test_a_renamed_object_still_answers_to_its_old_name(tools, check, tmp_path):
    ours, theirs = both(check, tmp_path, [CASES["rename"], (WEB, MARK), ({"name": "shop"}, MARK)])
    assert ours == theirs


@pytest.mark.parametrize(
    ("target", "patch", "said"),
    [
        (
            {"kind": "Deployment", "name": "wep-two"},
            MARK,
            "matches no object of app | Did you mean",
        ),
        ({"kind": "Deploymnt"}, MARK, "Did you mean Deployment?"),
        (None, obj(name="other"), "It has ConfigMap default/a."),
        (None, MARK, "Add `target"),
        ({"name": "*"}, MARK, "write .* for any text"),
        ({"labelSelector": "a: b"}, MARK, "is not a selector"),
        (WEB, [{"op": "add", "path": "/spec/a/b", "value": 1}], "a path that is not there"),
        (WEB, [{"op": "remove", "path": f"{APP}/args/7"}], "a path that is not there"),
        (WEB, [{"op": "append", "path": "/spec"}], "not an RFC 6902 operation"),
        (WEB, [{"op": "copy", "from": "/spec", "path": f"/spec/{n}"} for n in range(40)], "large"),
        (WEB, ["text"], "not an RFC 6902 operation"),
        (WEB, [{"op": "remove", "path": "/metadata/name"}], "metadata.name is required"),
        (None, containers({"image": "a"}), "containers[0] needs `name`"),
        (None, web(spec={"replicas": "two"}), "spec.replicas: must be a whole number"),
    ],
)
def test_a_faulty_patch_is_reported_at_the_patch(check, target, patch, said):
    entry = {"patch": patch, **({"target": target} if target else {})}
    error = check(OBJECTS, {"patches": [entry]}).error
    assert error.startswith("addons.yaml:")
    assert said in error


def test_a_crd_counts_as_its_patches_leave_it(check):
    at = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size"
    operations = [
        {"op": "replace", "path": "/spec/names/kind", "value": "Widget"},
        {"op": "add", "path": at, "value": {"type": "integer"}},
    ]
    addon = {"patches": [{"target": {"kind": "CustomResourceDefinition"}, "patch": operations}]}
    definition = crd({"properties": {}}, kind="Gadget")
    assert check([definition, widget(size=1)], addon).bundle.problems == ()
    assert "must be a whole number" in check([definition, widget(size="1")], addon).error


def test_a_target_sees_the_namespace_that_the_addon_gives(check):
    addon = {"namespace": "shop", "patches": [{"target": {"namespace": "shop"}, "patch": MARK}]}
    assert check(obj(), addon).baked()[-1]["metadata"]["annotations"] == {"a.io/seen": "yes"}
