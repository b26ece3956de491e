"""What `learn` and `test` see of a cluster's pulls."""

import os
import secrets

import pytest

from nodeimg.cluster.node import Node
from nodeimg.cluster.pulls import images_to_learn, unexpected_pulls
from tests.support import stacks
from tests.support.cli import run
from tests.support.images import image_of, tar_of
from tests.support.kind import cluster as boot
from tests.support.kind import eventually, needs_the_lab
from tests.support.preloaded import busybox_layer
from tests.support.registry import Registry

pytestmark = [pytest.mark.cluster, needs_the_lab]

MIRROR = """
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."127.0.0.1:5000"]
  endpoint = ["http://172.18.0.1:5000"]
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."172.18.0.1:5000"]
  endpoint = ["http://172.18.0.1:5000"]
"""
# With no mirror in between, so that the registry's own answer is the outcome.
ABSENT = "172.18.0.1:5000/pulls/absent:1"
UNREACHABLE = "127.0.0.1:1/pulls/unreachable:1"


@pytest.fixture(scope="module")
def names():
    registry, busybox = Registry(os.environ["LAB_REGISTRY"]), busybox_layer()
    made = {}
    for which in ("tag", "digest", "skipped", "preloaded", "loaded"):
        image = image_of([busybox, tar_of({"which": which.encode()})])
        made[which] = registry.push(f"pulls/{which}:1", image)
        if which == "digest":
            made[which] = f"{registry.host}/pulls/digest@{image.digest}"
    loaded = f"127.0.0.1:1/pulls/loaded:{secrets.token_hex(3)}"
    run("docker", "pull", made["loaded"])
    run("docker", "tag", made["loaded"], loaded)
    yield made | {"loaded": loaded, "absent": ABSENT}
    run("docker", "rmi", made["loaded"], loaded)


@pytest.fixture(params=["built", "plain"])
def image(request, names, tmp_path):
    """An image of ours on containerd 2, and a plain base with containerd 1.7."""
    if request.param == "plain":
        return os.environ["LAB_NODE_IMAGE_130"]
    options = {"extra": [names["preloaded"]], "skip": ["*/skipped"]}
    return stacks.image({"addons": [], "images": options}, tmp_path)


def test_only_pulls_are_listed_also_once_events_and_the_log_are_gone(names, image):
    with boot(image, {"containerdConfigPatches": [MIRROR]}) as cluster:
        nodes = [Node("docker", cluster.control_plane)]
        run("kind", "load", "docker-image", names["loaded"], "--name", cluster.name)
        eventually(lambda: not cluster.kubectl("get", "sa/default", check=False).returncode)
        assert unexpected_pulls(nodes) == []
        for which, name in {**names, "unreachable": UNREACHABLE}.items():
            policy = "Always" if which == "loaded" else "IfNotPresent"
            cluster.kubectl(
                "run", which, f"--image={name}", f"--image-pull-policy={policy}", "--", "true"
            )

        def settled():
            statuses = [p["status"].get("containerStatuses") for p in cluster.get("pods")["items"]]
            return all(statuses) and "ContainerCreating" not in str(statuses)

        eventually(settled)
        cluster.kubectl("delete", "pods,events", "--all", "--force")
        plain = image == os.environ["LAB_NODE_IMAGE_130"]
        pulled = {names[which] for which in ("tag", "digest", "skipped", *["preloaded"] * plain)}
        failed = {names["absent"], names["loaded"], UNREACHABLE}
        allowed = set() if plain else {names["skipped"]}

        assert set(images_to_learn(nodes)) == pulled | {UNREACHABLE}
        assert set(unexpected_pulls(nodes)) == (pulled | failed) - allowed
        cluster.exec("sh", "-c", "systemctl stop kubelet; journalctl --rotate --vacuum-files=1")
        cluster.exec("sh", "-c", "rm -f /run/log/journal/*/*@* /var/log/journal/*/*@*")
        assert set(images_to_learn(nodes)) == pulled
