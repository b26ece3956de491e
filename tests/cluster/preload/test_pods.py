"""Pods of preloaded images in clusters made by stock kind.

The images' registry is on the host's loopback, which no node can reach.
"""

import json
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tests.support import stacks
from tests.support.cli import run
from tests.support.images import image_of, index_of, seeded_image, tar_of
from tests.support.kind import THREE_NODES, eventually
from tests.support.kind import cluster as boot
from tests.support.preloaded import (
    FORCE_COPY,
    awkward_layers,
    busybox_layer,
    lone_node,
    output,
    report,
    view_from_inside,
)
from tests.support.registry import Registry

pytestmark = pytest.mark.cluster

FORMS = ("tag", "latest", "digest", "tag-and-digest")
LOCAL = "nodeimg-test/preload-local:dev"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
NATIVE = {"containerdConfigPatches": [f'[{CRI}.containerd]\nsnapshotter = "native"']}
HARMLESS = {"containerdConfigPatches": [f"[{CRI}]\nmax_concurrent_downloads = 2"]}


@dataclass(frozen=True)
class Stack:
    """Each of `references` runs an image whose /which holds its key."""

    references: dict
    awkward: str
    docker_view: tuple


@pytest.fixture(scope="module")
def stack():
    registry, busybox = Registry(os.environ["LAB_REGISTRY"]), busybox_layer()

    def image(which, **options):
        return image_of([busybox, tar_of({"which": which.encode()})], **options)

    def multi_platform(*images):
        return index_of([*images, seeded_image(0, arch="arm64")])

    # The second manifest for this architecture is never downloaded.
    by_digest = multi_platform(image("digest"), image("unused", compression="zstd"))
    pinned = multi_platform(image("tag-and-digest"))
    registry.push("preload/app:old", pinned)
    registry.push("preload/pinned:1", by_digest)
    tagged = registry.push("preload/app:1", multi_platform(image("tag", compression="zstd")))
    references = {
        "tag-and-digest": f"{tagged}@{pinned.digest}",
        "tag": tagged,
        "latest": registry.push("preload/unversioned", image("latest", docker=True)),
        "digest": f"{registry.host}/preload/pinned@{by_digest.digest}",
        "local": LOCAL,
    }
    # The same layers as `latest`, under another config.
    registry.push("preload/twin:1", image("latest", config={"Env": ["TWIN=1"]}))
    awkward = registry.push("preload/awkward:1", image_of(awkward_layers(busybox)))
    local = registry.push("preload/local:1", image("local"))
    try:
        run("docker", "pull", local)
        run("docker", "tag", local, LOCAL)
        yield Stack(references, awkward, view_from_inside("docker", "run", "--rm", awkward))
    finally:
        run("docker", "rmi", local, LOCAL, awkward, check=False)


def pod_spec(references, **fields):
    containers = [
        {"name": name, "image": image, "command": ["sleep", "3600"]}
        for name, image in references.items()
    ]
    return {"terminationGracePeriodSeconds": 0, "containers": containers, **fields}


def pod(name, spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


@contextmanager
def pause_in_engine(base):
    """The base's own sandbox image, to be preloaded a second time."""
    with lone_node(base) as node:
        ctr = ("docker", "exec", node, "ctr", "-n", "k8s.io", "images")
        names = eventually(lambda: run(*ctr, "ls", "-q", check=False).stdout.split())
        pause = next(name for name in names if "/pause:" in name)
        was_there = run("docker", "images", "-q", pause).stdout
        output("docker", "load", input=output(*ctr, "export", "-", pause))
    try:
        yield pause
    finally:
        if not was_there:
            run("docker", "rmi", pause)


def built(stack, folder, base):
    everywhere = pod_spec({"app": stack.awkward}, tolerations=[{"operator": "Exists"}])
    addon = stacks.inline(
        "pods",
        pod("bare", pod_spec(stack.references)),
        stacks.workload("Deployment", "forms", pod_spec({f: stack.references[f] for f in FORMS})),
        stacks.workload("DaemonSet", "awkward", everywhere),
    )
    with pause_in_engine(os.environ[base]) as pause:
        images = {"local": [LOCAL, pause], "extra": [twin()]}
        return stacks.image({"addons": [addon], "images": images}, folder, base)


def twin():
    return f"{os.environ['LAB_REGISTRY']}/preload/twin:1"


@pytest.fixture(scope="module")
def image_134(stack, tmp_path_factory):
    return built(stack, tmp_path_factory.mktemp("addons"), "LAB_NODE_IMAGE")


@pytest.fixture(scope="module")
def image_130(stack, tmp_path_factory):
    return built(stack, tmp_path_factory.mktemp("addons"), "LAB_NODE_IMAGE_130")


def exec_in(cluster, name, *flags):
    return "kubectl", "--kubeconfig", cluster.kubeconfig, "exec", name, *flags, "--"


def assert_pods_run_unpulled(cluster, stack):
    cluster.wait("--timeout", "120")
    for name, keys in (("bare", stack.references), ("deployment/forms", FORMS)):
        for key in keys:
            assert run(*exec_in(cluster, name, "-c", key), "cat", "/which").stdout == key
    events = cluster.get("events")["items"]
    assert not [e for e in events if e["reason"] in ("Pulling", "Failed", "BackOff")]
    assert any("already present on machine" in event["message"] for event in events)

    awkward = cluster.get("pods", "-l", "app=awkward")["items"]
    assert sorted(item["spec"]["nodeName"] for item in awkward) == cluster.nodes()
    for item in awkward:
        assert view_from_inside(*exec_in(cluster, item["metadata"]["name"])) == stack.docker_view


def run_once(cluster, name, image, script, **fields):
    """The output of a new pod."""
    container = {"name": "app", "image": image, "command": ["sh", "-ec", script]}
    container["imagePullPolicy"] = "Never"
    spec = {"restartPolicy": "Never", "containers": [container], "nodeName": cluster.control_plane}
    spec.update(fields)
    cluster.kubectl("create", "-f", "-", input=json.dumps(pod(name, spec)))
    eventually(lambda: cluster.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"))
    return cluster.kubectl("logs", name).stdout


def assert_capabilities_work(cluster, stack, **where):
    script = "for grep in /t/cap/grep /t/cap2/grep grep; do $grep CapEff /proc/self/status; done"
    user = {"securityContext": {"runAsUser": 1000}}
    found = run_once(cluster, "caps", stack.awkward, script, **user, **where)
    assert [int(mask, 16) for mask in found.split()[1::2]] == [1 << 10, 1 << 10, 0]


def assert_pods_cannot_change_an_image(cluster, stack):
    script = "echo changed >> /t/link-to-removed1; chmod 0 /t/setuid; rm -r /t/usr; echo done"
    assert run_once(cluster, "writer", stack.awkward, script) == "done\n"
    script = "cat /t/link-to-removed?; stat -c %a /t/setuid /t/usr"
    assert run_once(cluster, "reader", stack.awkward, script) == "secondsecond6755\n755\n"


def outcomes(cluster):
    return [
        (r["state"], r["method"], r["message"].split()[-2]) for r in map(report, cluster.nodes())
    ]


def test_one_node_of_134_through_removal_collection_and_restart(image_134, stack):
    with boot(image_134) as cluster:
        assert_pods_run_unpulled(cluster, stack)
        assert outcomes(cluster) == [("ready", "link", "overlayfs")]
        assert_capabilities_work(cluster, stack)
        assert_pods_cannot_change_an_image(cluster, stack)

        # What `crictl rmi` does: every record of the image goes, and the collector runs.
        ctr = ("ctr", "-n", "k8s.io", "images")
        rows = [line.split() for line in cluster.exec(*ctr, "ls").stdout.splitlines()]
        (target,) = (row[2] for row in rows if row[0] == twin())
        cluster.exec(*ctr, "rm", "--sync", *(row[0] for row in rows if row[2] == target))

        log = cluster.exec("cat", "/var/log/nodeimg/images.log").stdout
        run("docker", "restart", "--time", "1", cluster.control_plane)
        eventually(lambda: cluster.kubectl("get", "pod", "bare", check=False).returncode == 0)
        assert run_once(cluster, "after", stack.references["latest"], "cat /which") == "latest"
        assert cluster.exec("cat", "/var/log/nodeimg/images.log").stdout == log
        assert twin() not in cluster.exec(*ctr, "ls", "-q").stdout


def test_three_nodes_of_134_with_containerd_restarted_in_mid_boot(image_134, stack):
    with boot(image_134, {**THREE_NODES, **HARMLESS}) as cluster:
        assert_pods_run_unpulled(cluster, stack)
        assert outcomes(cluster) == [("ready", "link", "overlayfs")] * 3


def test_one_node_of_130_patched_to_the_native_snapshotter(image_130, stack):
    with boot(image_130, NATIVE) as cluster:
        assert_pods_run_unpulled(cluster, stack)
        assert outcomes(cluster) == [("ready", "link", "native")]
        assert_capabilities_work(cluster, stack)
        assert_pods_cannot_change_an_image(cluster, stack)


def test_three_nodes_of_130_of_which_one_copies(image_130, stack):
    copying = {"extraMounts": [{"hostPath": "/dev/null", "containerPath": FORCE_COPY}]}
    *others, last = THREE_NODES["nodes"]
    with boot(image_130, {"nodes": [*others, {**last, **copying}]}) as cluster:
        assert_pods_run_unpulled(cluster, stack)
        assert [method for _, method, _ in outcomes(cluster)] == ["link", "link", "copy"]
        where = {"nodeName": cluster.nodes()[-1]}
        assert_capabilities_work(cluster, stack, **where)

        # The controller manager takes over from its stand-in, and agrees with the ranges given out.
        assert "stands in" in cluster.exec("cat", "/var/log/nodeimg/quick-start.log").stdout
        eventually(lambda: cluster.exec("pgrep", "-c", "kube-controller").stdout == "1\n")
        late = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "zz-late"}}
        cluster.kubectl("create", "-f", "-", input=json.dumps(late))
        eventually(lambda: cluster.get("node", "zz-late")["spec"].get("podCIDR"))
        ranges = sorted(node["spec"]["podCIDR"] for node in cluster.get("nodes")["items"])
        assert ranges == [f"10.244.{n}.0/24" for n in range(4)]


def links_below(cluster, name):
    """The links among the snapshots that a pod's root is made of."""
    mounts = run(*exec_in(cluster, name), "cat", "/proc/self/mountinfo").stdout
    lower = re.search(r" / / .*lowerdir=([^,]+)", mounts)[1].split(":")
    return cluster.exec("find", *lower, "-maxdepth", "0", "-type", "l").stdout.split()


def test_image_volumes_mount_and_images_for_user_namespaces_are_not_linked(stack, tmp_path):
    """The lab's runc has no user namespaces, so this looks for the links that break them."""
    names = stack.references

    def mounting(image):
        spec = pod_spec(
            {"app": names["latest"]}, volumes=[{"name": "v", "image": {"reference": image}}]
        )
        mounts = [{"name": "v", "mountPath": "/v"}]
        spec["containers"][0].update(volumeMounts=mounts, imagePullPolicy="IfNotPresent")
        return spec

    sandboxed = stacks.workload(
        "Deployment", "own", pod_spec({"app": names["digest"]}, hostUsers=False)
    )
    sandboxed["spec"]["replicas"] = 0
    own = [pod("volume", mounting(names["tag"])), sandboxed]
    later = [names["tag-and-digest"], stack.awkward]
    images = {"extra": later, "volumes": [later[0]], "copy": ["*/awkward"]}
    config = {"addons": [stacks.inline("pods", *own)], "images": images}
    gates = {"featureGates": {"ImageVolume": True}}
    image = stacks.image(config, tmp_path)
    with boot(image, gates) as cluster:
        cluster.wait("--timeout", "60")
        assert run(*exec_in(cluster, "volume"), "cat", "/v/which").stdout == "tag"
        assert links_below(cluster, "volume")

        pods = {
            "later": mounting(later[0]),
            "own": pod_spec({"app": names["digest"]}),
            "asked": pod_spec({"app": later[1]}),
        }
        for name, spec in pods.items():
            cluster.kubectl("create", "-f", "-", input=json.dumps(pod(name, spec)))
        cluster.kubectl("wait", "--for=condition=Ready", "--timeout=60s", "pods", *pods)
        assert run(*exec_in(cluster, "later"), "cat", "/v/which").stdout == "tag-and-digest"
        assert links_below(cluster, "own") == links_below(cluster, "asked") == []
        checked = cluster.exec("ctr", "-n", "k8s.io", "images", "check").stdout
        assert re.search(r"/pause:.* complete ", checked)
