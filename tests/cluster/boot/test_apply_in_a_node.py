"""Inputs, `start` and `apply` under systemd and a kubelet, in a cluster with an unusual config."""

import base64
import os

import pytest

from nodeimg.cluster.apply import Changes, apply_plan
from nodeimg.cluster.apply_session import session
from nodeimg.cluster.node import Node
from nodeimg.support.node_paths import INPUTS, START
from tests.support import stacks
from tests.support.cli import run
from tests.support.kind import cluster as boot
from tests.support.kind import eventually
from tests.support.node import plan_files
from tests.support.stacks import config_map, inline, job, pod_spec, workload

pytestmark = pytest.mark.cluster

TOKEN = "a \"b\" '$c' é\n\n"
PATCHES = [
    "kind: ClusterConfiguration\napiServer: {certSANs: [127.0.0.1, example.test]}",
    "kind: InitConfiguration\nnodeRegistration: {name: renamed}",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, inputs = tmp_path_factory.mktemp("apply"), tmp_path_factory.mktemp("inputs")
    (inputs / "token").write_bytes(TOKEN.encode())
    secret = {**config_map("token"), "kind": "Secret", "stringData": {"v": "${input.token}"}}
    agent = workload("DaemonSet", "agent", pod_spec("sleep 999"))
    addons = [inline("secret", secret), inline("agent", agent, start="manual")]
    mount = {"hostPath": str(inputs), "containerPath": INPUTS, "readOnly": True}
    config = {
        "kubeadmConfigPatches": PATCHES,
        "nodes": [{"role": "control-plane", "extraMounts": [mount]}],
    }
    image = stacks.image({"addons": addons, "inputs": {"token": {}}}, folder)
    with boot(image, config) as made:
        made.wait("--timeout", "2m")
        yield made


def apply(cluster, folder, *addons, stale_images=()):
    with session(Node("docker", cluster.control_plane)) as link:
        changes = apply_plan(
            link,
            plan_files(folder, *addons, vars={"app": os.environ["LAB_APP_IMAGE"]}),
            project="test",
            owns_baked=False,
            only=(),
            start=(),
            inputs={},
            stale_images=stale_images,
            send_images=lambda: None,
            dry_run=False,
        )
    cluster.wait("--timeout", "2m")
    return changes


def addons_ready(cluster):
    conditions = cluster.get("node", "renamed")["status"]["conditions"]
    return next(entry for entry in conditions if entry["type"] == "AddonsReady")


def test_a_renamed_node_with_no_localhost_in_its_certificate_gets_a_mounted_input(cluster):
    assert base64.b64decode(cluster.get("secret", "token")["data"]["v"]).decode() == TOKEN
    assert eventually(lambda: addons_ready(cluster)["status"] == "True")


def test_a_manual_addon_starts_with_no_python(cluster):
    assert not cluster.get("daemonsets")["items"]
    cluster.exec(START, "agent", "--timeout", "1m")
    assert cluster.get("daemonset", "agent")["status"]["numberReady"] == 1


def test_what_is_applied_gets_new_pods_and_outlives_a_restart(cluster, tmp_path):
    def app(value, *more):
        web = workload("Deployment", "web", pod_spec("sleep 999"))
        seed = job("seed", pod_spec(f"echo {value}"))
        return inline("app", web, seed, config_map("settings", v=value), *more)

    def pods():
        found = (pod["metadata"] for pod in cluster.get("pods", "-l", "app=web")["items"])
        return {pod["uid"] for pod in found if "deletionTimestamp" not in pod}

    apply(cluster, tmp_path, app("1", config_map("gone")))
    before = pods()
    changes = apply(cluster, tmp_path, app("2"), stale_images=[os.environ["LAB_APP_IMAGE"]])
    assert changes == Changes(
        changed=("Job default/seed", "ConfigMap default/settings"),
        removed=("ConfigMap default/gone",),
        restarted=("Deployment default/web",),
    )
    assert len(pods()) == 1 and pods() != before
    assert cluster.kubectl("logs", "job/seed").stdout == "2\n"

    was_ready = eventually(lambda: (now := addons_ready(cluster))["status"] == "True" and now)
    run("docker", "restart", "--time=1", cluster.control_plane)
    cluster.wait("--timeout", "2m")
    assert addons_ready(cluster)["lastTransitionTime"] > was_ready["lastTransitionTime"]
    assert cluster.get("configmap", "settings")["data"] == {"v": "2"}
    assert apply(cluster, tmp_path, app("2")) == Changes()
