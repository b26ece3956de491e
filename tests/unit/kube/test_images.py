import pytest

from tests.support.validation import crd, obj, pod, widget

DIGEST = "@sha256:" + "a" * 64
OPEN = {"x-kubernetes-preserve-unknown-fields": True}


def policies(checked):
    return [c.get("imagePullPolicy") for c in checked.baked()[0]["spec"]["containers"]]


def test_finds_images_at_any_depth_as_written(check):
    spec = {
        "image": "example.com/operand:2",
        "steps": [{"template": {"containers": [{"image": "deep"}, {"image": "auto"}]}}],
        "logo": {"image": "https://example.com/logo.png"},
    }
    volumes = [{"name": "v", "image": {"reference": "data:1"}}]
    init = [{"name": "i", "image": f"init{DIGEST}"}]
    checked = check([pod(initContainers=init, volumes=volumes), crd(OPEN), widget(**spec)])
    expected = {"app:1", f"init{DIGEST}", "data:1", "example.com/operand:2", "deep"}
    assert (set(checked.images), checked.warnings) == (expected, [])


def test_a_policys_patterns_are_not_preloaded(check):
    spec = {"pattern": {"containers": [{"image": "nginx"}, {"image": "!*:latest"}]}}
    assert check(obj("ClusterPolicy", "a", "kyverno.io/v1", spec=spec)).images == []


def test_candidates_are_what_looks_like_an_image_and_is_not_preloaded(check):
    container = {
        "args": [
            "--solver=quay.io/org/solver:v1",
            *("--helper-image", "org/helper"),
            "--endpoint=https://example.com/path:8080",
            "--listen=0.0.0.0:8080",
            "--image-pull-policy=Always",
            "--config=/etc/app/config:1",
            "--self-image=docker.io/library/app:1",
        ],
        "env": [
            {"name": "SHELL_IMAGE", "value": "busybox:1.37"},
            {"name": "TOPIC", "value": "example.com/v1"},
            {"name": "REDIS", "value": "redis:6379"},
            {"name": "UPSTREAM", "value": "kube-system/kube-dns:53"},
        ],
    }
    config = obj(data={"pod.yaml": "image: example.com/tool\nother: {image: '{{ .Image }}'}"})
    parts = widget(image={"repository": "org/part", "tag": "3"}, initImage="org/init:4")
    assert check([pod(container), config, crd(OPEN), parts]).bundle.image_candidates == (
        "busybox:1.37",
        "example.com/tool",
        "org/helper",
        "org/init:4",
        "org/part:3",
        "quay.io/org/solver:v1",
    )


@pytest.mark.parametrize(
    ("image", "written", "baked"),
    [
        ("a:1", "Always", "IfNotPresent"),
        ("a", None, "IfNotPresent"),
        ("a:latest", None, "IfNotPresent"),
        (f"a:latest{DIGEST}", None, "IfNotPresent"),
        (f"a{DIGEST}", None, None),
        ("a:1", None, None),
        ("a", "Never", "Never"),
    ],
)
def test_a_preloaded_image_is_not_pulled_again(check, image, written, baked):
    checked = check(pod({"image": image, "imagePullPolicy": written}))
    assert policies(checked) == [baked]
    assert len(checked.said("note")) == (written != baked)


def test_skipped_images_keep_their_policy_and_listed_ones_come_last(check):
    containers = [{"image": image} for image in ("big/a", "big/b", "small")]
    images = {"skip": ["big/*"], "extra": ["other:1"], "local": ["big/b"]}
    checked = check(pod(*containers), images=images)
    assert checked.images == ["big/b", "small", "other:1"]
    assert policies(checked) == [None, "IfNotPresent", "IfNotPresent"]


def test_a_custom_resource_gets_a_policy_only_if_its_crd_has_the_field(check):
    text = {"type": "string"}
    for fields, added in (
        ({}, {}),
        ({"imagePullPolicy": text}, {"imagePullPolicy": "IfNotPresent"}),
    ):
        checked = check([crd({"properties": {"image": text, **fields}}), widget(image="org/a")])
        assert checked.baked()[-1]["spec"] == {"image": "org/a", **added}


def test_an_image_knows_each_addon_that_uses_it(project):
    (use,) = project({"a.yaml": pod(name="a"), "b.yaml": pod(name="b")}).bundle.images
    assert (use.addons, str(use.at)) == (("a", "b"), "a.yaml:1")


def test_a_pod_whose_image_is_no_reference_gets_a_warning(check):
    checked = check(pod({"image": "${IMAGE}"}))
    assert "spec.containers[0].image: is not an image reference" in checked.warning
    assert checked.images == []
