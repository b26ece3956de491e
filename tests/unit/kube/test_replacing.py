"""`images.replace`."""

import pytest
import yaml

from tests.support.cli import run
from tests.support.validation import crd, obj, pod, widget, write

OLD, NEW = ("@sha256:" + letter * 64 for letter in "ab")
OPEN = {"x-kubernetes-preserve-unknown-fields": True}
WRITTEN = [
    "r.test:5000/app",
    "r.test:5000/app:1",
    f"r.test:5000/app:1{OLD}",
    f"r.test:5000/app{OLD}",
]
OTHERS = ["r.test:5000/app-two:1", "r.test:5000/org/app:1"]


def spec_of(checked, kind):
    (body,) = (body for body in checked.baked() if body["kind"] == kind)
    return body.get("spec") or body["data"]


@pytest.mark.parametrize(
    ("new", "entry"),
    [
        ("mine/app", {"newName": "mine/app"}),
        ("mine/app:dev", {"newName": "mine/app", "newTag": "dev"}),
        (":dev", {"newTag": "dev"}),
        (NEW, {"digest": NEW[1:]}),
        (f"mine:2{NEW}", {"newName": "mine", "newTag": "2", "digest": NEW[1:]}),
    ],
)
def test_gives_what_kustomize_gives(tools, check, tmp_path, new, entry):
    manifest = pod(*({"image": image} for image in WRITTEN + OTHERS))
    checked = check(manifest, images={"replace": {"r.test:5000/app": new}})
    images = [{"name": "r.test:5000/app", **entry}]
    write(tmp_path, {"kustomization.yaml": {"resources": ["app.yaml"], "images": images}})

    theirs = yaml.safe_load(run("kustomize", "build", str(tmp_path)).stdout)["spec"]

    expected = [container["image"] for container in theirs["containers"]]
    assert [container["image"] for container in spec_of(checked, "Pod")["containers"]] == expected
    assert checked.images == list(dict.fromkeys(expected))


def test_reaches_every_place_that_names_the_image(check):
    container = {
        "image": "docker.io/library/controller:latest",
        "args": ["controller", "--name=controller", "--helper-image=controller:latest"],
        "env": [{"name": "SELF_IMAGE", "value": "controller:v1"}],
    }
    volumes = [{"name": "v", "image": {"reference": "controller"}}]
    settings = obj(data={"a": "name: controller\nimage: 'controller:latest' # ours\n"})
    objects = [pod(container, volumes=volumes), settings, crd(OPEN), widget(image="controller")]
    images = {"replace": {"controller": "org/app:dev"}, "extra": ["controller:v1"]}

    checked = check(objects, images=images)

    (baked,) = spec_of(checked, "Pod")["containers"]
    assert baked["args"] == ["controller", "--name=controller", "--helper-image=org/app:dev"]
    assert (baked["image"], baked["env"][0]["value"]) == ("org/app:dev", "org/app:dev")
    assert spec_of(checked, "Pod")["volumes"][0]["image"] == {"reference": "org/app:dev"}
    assert spec_of(checked, "ConfigMap") == {"a": "name: controller\nimage: 'org/app:dev' # ours\n"}
    assert spec_of(checked, "Widget") == {"image": "org/app:dev"}
    assert (checked.images, checked.bundle.image_candidates) == (["org/app:dev"], ())


def test_a_tag_limits_a_rule_and_rules_do_not_chain(check):
    manifest = pod({"image": "a:1"}, {"image": "a:2"}, {"image": "b:1"})
    checked = check(manifest, images={"replace": {"a:1": "b:3", "b": "c"}})
    assert (checked.images, checked.warnings) == (["b:3", "a:2", "c:1"], [])


def test_a_rule_that_changes_nothing_gets_a_warning(check):
    images = {"replace": {"org/contoller": "mine:1"}}
    assert (
        "Did you mean org/controller?"
        in check(pod({"image": "org/controller:1"}), images=images).warning
    )
    parts = widget(image={"repository": "org/contoller", "tag": "1"})
    assert "gives org/contoller in parts" in check([crd(OPEN), parts], images=images).warning
