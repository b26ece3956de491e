"""After an edit, what the cache has and what is done anew add up to a cold run's result."""

import random
from itertools import product

import pytest

from nodeimg.bundle import assemble
from tests.support.validation import checked_project, crd, obj, pod

NAMES = ("a", "b", "c", "d", "e")
KINDS = ("Widget", "Widgit", "WidgetConfig", "WidgetRuntime")
SPACES = ("default", "one", "two", "twoo")


def random_object(dice, theme, own):
    """Of every sort that code in another addon may look at."""
    pick = dice.choice
    name, space = (pick("xyz"), pick(SPACES)) if theme == "all" else ("x", "default")
    space, kind = {"namespace": space}, pick(KINDS)
    labels, image = {"app": name}, f"r.test/{pick('xyz')}:{pick(('1', 'latest'))}"
    template = {"metadata": {"labels": labels}, "spec": pod({"image": image})["spec"]}
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": pick(("Fail", "Ignore")),
        "namespaceSelector": {"matchLabels": pick(({}, {"team": "x"}))},
        "clientConfig": {"service": {"name": name, **space}},
        "rules": [
            {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
        ],
    }
    arch = {"nodeSelector": {"kubernetes.io/arch": pick(("amd64", "arm64"))}}
    fields = {
        "properties": {"image": {"type": "string"}, pick(("uses", "size")): {"type": "string"}}
    }
    deployment = {"selector": {"matchLabels": labels}, "template": template}
    service = {"selector": labels, "ports": [{"port": 443}]}
    hooks = "ValidatingWebhookConfiguration", name, "admissionregistration.k8s.io/v1"
    serving = [
        obj("Deployment", name, "apps/v1", metadata=space, spec=deployment),
        obj("Service", name, metadata=space, spec=service),
        obj(*hooks, webhooks=[hook]),
    ]
    custom = [
        crd(fields, kind),
        obj(kind, own, "example.com/v1", spec={"image": image}),
        obj(kind, own, "example.com/v1", spec={"uses": pick(NAMES)}),
    ]
    others = [
        obj("ConfigMap", name, metadata=space, data={"a": pick("12")}),
        obj("Namespace", pick(SPACES[:3]), metadata={"labels": {"team": name}}),
        obj("RuntimeClass", "special", "node.k8s.io/v1", handler="runc", scheduling=arch),
        pod({"image": image}, name=name, runtimeClassName="special"),
    ]
    presets = [obj(k, own, "example.com/v1", spec={"image": image}) for k in KINDS[2:]]
    presets += [obj("Ingress", own, "networking.k8s.io/v1", spec={"ingressClassName": pick(NAMES)})]
    themes = {"webhooks": serving, "presets": presets, "all": [*serving, *custom, *others]}
    return pick(themes[theme])


def random_entry(dice, name):
    rarely = [
        {"namespace": dice.choice(SPACES[1:3])},
        {"needs": []},
        {"start": "manual"},
        {"phase": "pre-network"},
        {"wait": [{"resource": dice.choice(("deployment/x", "widget/y")), "condition": "Ready"}]},
    ]
    return {"name": name, "manifests": [f"{name}.yaml"], **dice.choice(rarely + [{}] * 10)}


@pytest.mark.parametrize(
    ("theme", "seed"), [*product(["all"], range(11)), *product(["webhooks", "presets"], range(3))]
)
def test_an_edit_gives_what_checking_all_together_does(theme, seed, tmp_path, monkeypatch):
    dice = random.Random(seed)
    entries = [random_entry(dice, name) for name in NAMES]
    images = {"replace": {"r.test/x": "r.test/other"}, "extra": ["r.test/x:1"]} if seed % 2 else {}
    files = {f"{name}.yaml": [random_object(dice, theme, name)] for name in NAMES}

    def check():
        return checked_project(tmp_path, files, entries, images=images).bundle

    for _ in range(12):
        edited = dice.choice(NAMES)
        count = dice.randint(1, 3) if theme == "all" else 1
        files[f"{edited}.yaml"] = [random_object(dice, theme, edited) for _ in range(count)]
        found = check()
        with monkeypatch.context() as patch:
            patch.setattr("nodeimg.bundle.influence._closed", lambda _: [31] * len(NAMES))
            patch.setattr("nodeimg.bundle.prepare.kept", lambda *_: None)
            patch.setattr("nodeimg.bundle.prepare.keep", lambda *_: None)
            patch.setattr("nodeimg.bundle.prepare.memoized", lambda _cache, _key, make: make())
            together = check()
        assert found == together


def test_an_edit_reads_only_the_addons_that_bear_on_it(tmp_path, monkeypatch):
    files = {
        "crds.yaml": [crd({})],
        "other.yaml": [pod()],
        "app.yaml": [obj("Widget", "w", "example.com/v1", spec={})],
    }
    checked_project(tmp_path, files)
    checked, check_object = [], assemble.check_object

    def noting(found, *arguments, **options):
        checked.append(found.kind)
        return check_object(found, *arguments, **options)

    monkeypatch.setattr(assemble, "check_object", noting)
    files["app.yaml"].append(obj())
    assert len(checked_project(tmp_path, files).baked()) == 4
    assert checked == ["CustomResourceDefinition", "Widget", "ConfigMap"]


def test_a_peer_with_no_spec_turns_other_addons_images_into_a_menu(tmp_path):
    def preset(name, **fields):
        return [obj("WidgetConfig", name, "example.com/v1", **fields)]

    files = {f"{n}.yaml": preset(n, spec={"image": f"r.test/{n}:1"}) for n in "ab"}
    files["crd.yaml"] = [crd({"x-kubernetes-preserve-unknown-fields": True}, "WidgetConfig")]
    assert len(checked_project(tmp_path, files | {"c.yaml": [obj()]}).bundle.images) == 2
    assert not checked_project(tmp_path, files | {"c.yaml": preset("c")}).bundle.images
