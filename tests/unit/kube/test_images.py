import json

import pytest
import yaml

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


def test_an_image_knows_how_its_pods_use_it(check):
    volumes = [{"name": "v", "image": {"reference": "data:1"}}]
    never = pod({"image": "own:1", "imagePullPolicy": "Never"}, {}, volumes=volumes)
    uses = check([never, pod(name="b", hostUsers=False)]).bundle.images
    assert {u.image: (u.never_pulled, u.as_volume, u.in_user_namespace) for u in uses} == {
        "own:1": (True, False, False),
        "data:1": (False, True, False),
        "app:1": (False, False, True),
    }


def required(*terms):
    """Each term is a list of (label, operator, *values)."""
    spelled = [
        {"matchExpressions": [{"key": k, "operator": o, "values": list(v)} for k, o, *v in term]}
        for term in terms
    ]
    rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": spelled}}
    return {"affinity": {"nodeAffinity": rule}}


OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
WINDOWS_CLASS = obj(
    "RuntimeClass",
    "windows",
    "node.k8s.io/v1",
    handler="runhcs",
    scheduling={"nodeSelector": {OS: "windows"}},
)


@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {OS: "windows"}},
        {"nodeSelector": {f"beta.{OS}": "windows"}},
        {"nodeSelector": {"node.kubernetes.io/windows-build": "10.0.20348"}},
        {"nodeSelector": {ARCH: "s390x"}},
        {"os": {"name": "windows"}},
        {"securityContext": {"windowsOptions": {"hostProcess": True}}, "hostNetwork": True},
        {"runtimeClassName": "windows"},
        required([(OS, "In", "windows")]),
        required([(OS, "NotIn", "linux")], [(ARCH, "In", "ppc64le"), ("zone", "Exists")]),
        {"nodeSelector": {ARCH: "amd64"}, **required([(ARCH, "NotIn", "amd64")])},
    ],
)
def test_an_image_that_no_kind_node_can_run_is_left_out(check, spec):
    elsewhere = pod({"image": "elsewhere"}, name="b", **spec)
    checked = check([pod(), elsewhere, WINDOWS_CLASS])
    assert (checked.images, checked.bundle.image_candidates) == (["app:1"], ())


@pytest.mark.parametrize(
    ("spec", "only_on"),
    [
        ({"nodeSelector": {OS: "linux", "ingress-ready": "true"}}, None),
        (required([(OS, "In", "windows")], [("zone", "In", "a")]), None),
        (required([(OS, "NotIn", "windows"), (ARCH, "In", "amd64", "arm64", "s390x")]), None),
        ({"tolerations": [{"key": "os", "value": "windows"}]}, None),
        ({"nodeSelector": {ARCH: "arm64"}}, "arm64"),
    ],
)
def test_an_image_that_some_kind_node_can_run_is_preloaded(check, spec, only_on):
    assert [(u.image, u.only_on) for u in check(pod(**spec)).bundle.images] == [("app:1", only_on)]
    assert check([pod(**spec), pod(name="b")]).bundle.images[0].only_on is None


def custom(kind, name="w", **spec):
    return [crd(OPEN, kind), obj(kind, name, "example.com/v1", spec=spec)]


@pytest.mark.parametrize(
    ("objects", "image"),
    [
        (custom("Machine", image="debian-13"), "debian-13"),
        (custom("Follower", image="r.test/app", interval="1m"), "r.test/app"),
        (custom("ImageScan", image="r.test/app:1"), "r.test/app:1"),
        (custom("Build", output={"image": "r.test/new:1"}), "r.test/new:1"),
        (custom("Database", versions=[{"major": 17, "image": "db:17"}]), "db:17"),
        (custom("ServingRuntime", containers=[{"name": "w", "image": "big:1"}]), "big:1"),
        (custom("RedisVersion", db={"image": "redis:8"}), "redis:8"),
    ],
)
def test_an_image_field_that_starts_no_pod_gives_a_candidate(check, objects, image):
    checked = check(objects)
    assert (checked.images, checked.bundle.image_candidates) == ([], (image,))
    assert check(objects, images={"extra": [image]}).bundle.images[0].addons == ("app",)


def test_of_several_on_offer_the_one_that_is_asked_for_is_preloaded(check):
    definition, small = custom("ServingRuntime", "small", containers=[{"image": "small:1"}])
    _, large = custom("ServingRuntime", "large", containers=[{"image": "large:1"}])
    checked = check([definition, small, large, *custom("Model", runtime="small")])
    assert (checked.images, checked.bundle.image_candidates) == (["small:1"], ("large:1",))


@pytest.mark.parametrize(
    ("kind", "scope", "count", "preloaded"),
    [
        ("ServerConfig", "Namespaced", 3, 0),
        ("Engine", "Cluster", 3, 0),
        ("Engine", "Cluster", 2, 2),
        ("Engine", "Namespaced", 3, 3),
    ],
)
def test_several_settings_objects_of_one_kind_are_choices(check, kind, scope, count, preloaded):
    objects = [obj(kind, f"n{n}", "example.com/v1", spec={"image": f"a:{n}"}) for n in range(count)]
    assert len(check([crd(OPEN, kind, scope=scope), *objects]).images) == preloaded


MESH = {"global": {"hub": "r.test/mesh", "tag": "1.2", "proxy": {"image": "proxy"}}}


@pytest.mark.parametrize(
    ("settings", "images"),
    [
        (MESH, ["r.test/mesh/proxy:1.2"]),
        (
            {"global": {"hub": "r.test", "tag": 1, "variant": "slim"}, "cni": {"image": "cni"}},
            ["r.test/cni:1-slim"],
        ),
        ({"hub": "r.test", "tag": "1", "a": {"image": "o.test/whole:2"}}, ["o.test/whole:2"]),
        ({"image": {"registry": "r.test", "repository": "a/b", "tag": "v1"}}, ["r.test/a/b:v1"]),
        ({"proxy": {"image": {"name": "r.test/proxy", "version": "e-1"}}}, ["r.test/proxy:e-1"]),
        ({"image": "org/explainer", "defaultImageVersion": "v2"}, ["org/explainer:v2"]),
        ({"repository": "r.test/gpu", "image": "driver", "version": "5"}, ["r.test/gpu/driver:5"]),
        ({"image": {"repository": "a/b", "digest": DIGEST[1:]}}, [f"a/b{DIGEST}"]),
        ({"aImage": "org/a", "aTag": "1", "bImage": "org/b", "bTag": "2"}, ["org/a:1", "org/b:2"]),
        ({"chart": {"repository": "https://r.test", "name": "a", "version": "1"}}, []),
        ({"plugin": {"name": "a", "version": "1"}, "image": ""}, []),
    ],
)
def test_an_image_given_in_parts_is_a_candidate(check, settings, images):
    for text in (json.dumps(settings), yaml.safe_dump(settings)):
        assert list(check(obj(data={"values": text})).bundle.image_candidates) == images
    checked = check(custom("Mesh", **settings))
    assert sorted([*checked.bundle.image_candidates, *checked.images]) == images


def test_parts_may_be_flags_variables_or_keys_and_a_tag_stays_as_it_was_typed(check):
    env = [{"name": "AGENT_IMAGE", "value": "org/agent"}, {"name": "AGENT_IMAGE_TAG", "value": "3"}]
    args = ["--init-image-repository=r.test/init", "--init-image-tag", "v4"]
    data = {"image": "org/key", "tag": "5", "more.yaml": "image: {repository: org/x, tag: 1.10}"}
    assert check([pod({"env": env, "args": args}), obj(data=data)]).bundle.image_candidates == (
        "org/agent:3",
        "org/key:5",
        "org/x:1.10",
        "r.test/init:v4",
    )


def test_a_pod_that_is_given_its_image_by_a_webhook_uses_the_preloaded_proxy(check):
    objects = [pod({"image": "auto"}), obj(data={"values": json.dumps(MESH)})]
    checked = check(objects)
    assert checked.images == ["r.test/mesh/proxy:1.2"]
    (gateway,) = (body for body in checked.baked() if body["kind"] == "Pod")
    assert gateway["spec"]["containers"][0]["imagePullPolicy"] == "IfNotPresent"
    assert policies(check(objects[0], images=False)) == [None]


def test_a_local_pattern_wins_over_skip_and_is_not_itself_preloaded(check):
    containers = [{"image": i, "imagePullPolicy": "Always"} for i in ("org/a:dev", "org/b:1")]
    parts = {"repository": "org/c", "tag": "dev", "pullPolicy": "Always"}
    objects = [pod(*containers), *custom("Mesh", image=parts)]
    checked = check(objects, images={"skip": ["*"], "local": ["org/*:dev"]})
    baked = {body["kind"]: body["spec"] for body in checked.baked()}
    assert checked.images == ["org/a:dev"]
    assert [c["imagePullPolicy"] for c in baked["Pod"]["containers"]] == ["IfNotPresent", "Always"]
    assert baked["Mesh"]["image"]["pullPolicy"] == "IfNotPresent"
