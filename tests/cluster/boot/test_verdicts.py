"""States that look ready and are not. One cluster of two nodes, which later runs other plans."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from nodeimg.support.errors import ExitCode
from tests.support import stacks
from tests.support.cli import run
from tests.support.custom_resources import crd, custom
from tests.support.kind import cluster as boot
from tests.support.kind import eventually
from tests.support.stacks import inline, pod_spec, workload

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    two_nodes = {"nodes": [{"role": "control-plane"}, {"role": "worker"}]}
    image = stacks.image(stacks.stack("verdicts", folder), folder)
    with boot(image, two_nodes) as made:
        yield made


def log(cluster):
    return cluster.exec("cat", "/var/log/nodeimg/addons.log").stdout


def until_reported(cluster, *phrases):
    """The result of the first look whose report has all the phrases."""

    def look():
        result = cluster.wait("--json", "--timeout", "0", check=False)
        return all(words in result.stderr for words in phrases) and result

    return eventually(look)


def test_a_secret_that_is_filled_late_reaches_its_pod_at_once(cluster):
    cluster.wait("--timeout", "2m")
    assert "nodeimg/refreshed" in cluster.get("pod", "late-secret")["metadata"]["annotations"]


def test_the_metrics_api_lists_every_node(cluster):
    assert f"has no metrics yet for {cluster.name}-worker" in log(cluster)
    listed = cluster.kubectl("get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes").stdout
    assert [item["metadata"]["name"] for item in json.loads(listed)["items"]] == cluster.nodes()


def test_a_stateful_set_waits_its_min_ready_seconds(cluster):
    conditions = cluster.get("pod", "patient-0")["status"]["conditions"]
    (since,) = (c["lastTransitionTime"] for c in conditions if c["type"] == "Ready")
    (line,) = (line for line in log(cluster).splitlines() if " patient: ready" in line)
    ready = datetime.fromisoformat(f"{since[:11]}{line[:12]}Z")
    assert 4 <= (ready - datetime.fromisoformat(since)).total_seconds() % 86400 < 3600


def test_a_release_is_judged_as_helm_left_it(cluster):
    def helm(*argv):
        run("helm", *argv, "--namespace=chart", "--kubeconfig", cluster.kubeconfig)

    upgrade = ("upgrade", "chart", stacks.STACKS / "verdicts/chart", "--reuse-values", "--set")
    helm(*upgrade, "name=second")
    assert "chart/first: is gone since Helm" in cluster.wait("--timeout", "1m").stdout
    assert cluster.get("-n", "chart", "deployment", "second")["status"]["availableReplicas"] == 1

    helm("uninstall", "chart")
    result = cluster.wait(check=False)
    assert result.returncode == ExitCode.ADDON_FAILED
    assert "is gone with its Helm release chart" in result.stderr


@pytest.mark.parametrize("number", range(int(os.environ.get("ROUNDS", "1"))))
def test_a_container_that_exits_at_once_is_never_ready(cluster, tmp_path, number):
    """On each node, as the first is asked in another way than the rest."""
    nodes = {f"exits-{number}-{i}": node for i, node in enumerate(cluster.nodes())}
    addons = [
        inline(name, workload("Deployment", name, pod_spec("exit 9", nodeName=node)), needs=[])
        for name, node in nodes.items()
    ]
    stacks.replan(cluster, {"addons": addons}, tmp_path)

    def have_restarted():
        pods = cluster.get("pods", "-l", f"app in ({','.join(nodes)})")["items"]
        found = [c for pod in pods for c in pod["status"].get("containerStatuses", ())]
        return sum(container["restartCount"] > 0 for container in found) == len(nodes)

    eventually(have_restarted)
    result = cluster.wait("--json", "--timeout", "0", check=False)
    cluster.kubectl("delete", "deployment", *nodes, "--wait=false")
    assert stacks.states(result) == dict.fromkeys(nodes, "running")
    assert result.returncode == ExitCode.TIMEOUT
    assert "status 9" in result.stderr


def test_the_final_pass_finds_what_no_addon_waited_for(cluster, tmp_path):
    groups = gateways, olm, own = "gateway.networking.k8s.io", "operators.coreos.com", "a.example"
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "controller"},
        "rules": [{"apiGroups": list(groups), "resources": ["*"], "verbs": ["update"]}],
    }
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {
            "storageClassName": "absent",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Mi"}},
        },
    }
    front = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "front"},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    }
    fragile = pod_spec(
        "until [ -e /flag/crash ]; do sleep 0.2; done; exit 4",
        nodeName=cluster.control_plane,
        volumes=[{"name": "flag", "hostPath": {"path": "/tmp"}}],
    )
    fragile["containers"][0]["volumeMounts"] = [{"name": "flag", "mountPath": "/flag"}]

    def with_crd(group, kind, **details):
        return crd(group, kind, **details), custom(group, kind, "a")

    addons = [
        inline("fragile", role, workload("Deployment", "fragile", fragile)),
        inline("claim", claim),
        inline("front", front, *with_crd("metallb.io", "IPAddressPool")),
        inline("gateway", *with_crd(gateways, "Gateway")),
        inline("operator", *with_crd(olm, "ClusterServiceVersion")),
        inline("thing", *with_crd(own, "Thing", conditions="One of them is Ready.")),
        inline("lazy", *with_crd(own, "Lazy", printed=True), wait=[{"ignore": "lazy/a"}]),
        {"name": "later", "script": "touch /tmp/crash; sleep 1"},
    ]
    stacks.replan(cluster, {"addons": addons}, tmp_path)
    result = until_reported(
        cluster,
        "status 4",
        "its StorageClass absent does not exist",
        "Service default/front: has no address",
        "Gateway default/a: is not Programmed",
        "ClusterServiceVersion default/a: is Pending",
        "Thing default/a: is not Ready",
    )
    states = stacks.states(result)
    assert [name for name in states if states[name] == "ready"] == ["lazy", "later"]
    assert stacks.addons_ready(cluster) == "False"


def test_a_paused_node_does_not_outlast_the_timeout_and_a_deleted_one_is_named(cluster):
    def waiting(*flags):
        future = pool.submit(cluster.wait, *flags, check=False)
        eventually(lambda: is_waiting() or future.done())
        return future

    def is_waiting():
        return cluster.exec("pgrep", "-f", "bin/wait --json", check=False).returncode == 0

    with ThreadPoolExecutor() as pool:
        future, began = waiting("--timeout", "3"), time.monotonic()
        run("docker", "pause", cluster.control_plane)
        try:
            result = future.result(30)
        finally:
            run("docker", "unpause", cluster.control_plane)
        assert time.monotonic() - began < 15
        assert (result.returncode, "docker unpause" in result.stderr) == (ExitCode.TIMEOUT, True)
        eventually(lambda: not is_waiting(), 10)

        future = waiting("--timeout", "1m")
        run("kind", "delete", "cluster", "--name", cluster.name, "--kubeconfig", cluster.kubeconfig)
        result = future.result()
    assert result.returncode == ExitCode.NO_CLUSTER
    assert ("was deleted" in result.stderr, "docker start" in result.stderr) == (True, False)
