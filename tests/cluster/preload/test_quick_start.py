"""`boot: quick` and `boot: stock`, held against a cluster of the plain base."""

import json
import os
from contextlib import contextmanager

import pytest

from tests.support import stacks
from tests.support.cli import run
from tests.support.kind import cluster as boot
from tests.support.kind import eventually
from tests.support.observed import observe
from tests.support.preloaded import shell

pytestmark = pytest.mark.cluster

LOG = "/var/log/nodeimg/quick-start.log"
COMMAND = 'Pod kube-system/{}-NAME-control-plane .spec.containers.command="--{}"'
# What docs/quick-start-up.md lists.
FLAGS = {
    *(COMMAND.format("etcd", f) for f in ("election-timeout=200", "heartbeat-interval=40")),
    *(
        COMMAND.format("kube-controller-manager", f)
        for f in ("kube-api-qps=500", "kube-api-burst=1000")
    ),
}
ECDSA = [
    *(f"pki/apiserver{name}.key" for name in ("", "-etcd-client", "-kubelet-client")),
    *(f"pki/front-proxy-{name}.key" for name in ("ca", "client")),
    *(f"pki/etcd/{name}.key" for name in ("ca", "healthcheck-client", "peer", "server")),
    *(f"{name}.conf" for name in ("controller-manager", "scheduler", "super-admin")),
    "/var/lib/kubelet/pki/kubelet.key",
]


def pods_of(cluster):
    return cluster.get("pods", "--all-namespaces")["items"]


def settled(cluster):
    """Waits for what every cluster comes to: nine pods, those of controllers ready."""

    def is_settled():
        owned = [
            p for p in pods_of(cluster) if p["metadata"]["ownerReferences"][0]["kind"] != "Node"
        ]
        ready = [s["ready"] for pod in owned for s in pod["status"].get("containerStatuses", ())]
        tainted = cluster.get("node", cluster.control_plane)["spec"].get("taints")
        return len(pods_of(cluster)) == 9 and ready == [True] * 5 and not tainted

    eventually(is_settled, 120)
    return cluster


def assert_no_pod_restarted(cluster):
    statuses = [s for pod in pods_of(cluster) for s in pod["status"].get("containerStatuses", ())]
    assert statuses and [s["name"] for s in statuses if s["restartCount"]] == []


@pytest.fixture(scope="module")
def plain():
    with boot(os.environ["LAB_NODE_IMAGE"]) as cluster:
        return observe(settled(cluster))


@contextmanager
def booted(config, folder, kind_config=None):
    image = stacks.image(config, folder)
    with boot(image, kind_config) as cluster:
        cluster.wait("--timeout", "3m")
        yield cluster


@pytest.mark.parametrize("setting", ["quick", "stock"])
def test_a_cluster_differs_from_a_plain_one_only_as_documented(plain, setting, tmp_path):
    quick = setting == "quick"
    with booted({"boot": setting}, tmp_path) as cluster:
        seen = observe(settled(cluster))
        assert len(seen) > 3000
        assert sorted(plain - seen) == sorted(f"key {key} RSA" for key in ECDSA if quick)
        added = {*FLAGS, *(f"key {key} ECDSA" for key in ECDSA)} if quick else set()
        assert sorted(seen - plain) == sorted(added)
        assert_no_pod_restarted(cluster)
        node = cluster.control_plane
        megabytes = int(shell(node, "du -sm /var/lib/containerd/*.content").split()[0])
        assert (megabytes < 10) == quick
        assert (b"/usr/local/" in shell(node, "command -v kubeadm kubectl")) == quick
        assert b"kind-is-installing" not in shell(node, "find /run/nodeimg")
        assert_usual_commands_work(cluster, tmp_path)


def assert_usual_commands_work(cluster, folder):
    # This image has the same layer as one of the base's, whose blob a quick start has emptied.
    image = os.environ["LAB_NETWORK_IMAGE"]
    run("docker", "pull", image)
    try:
        run("kind", "load", "docker-image", "--name", cluster.name, image)
    finally:
        run("docker", "rmi", image)
    cluster.exec("ctr", "-n", "k8s.io", "images", "export", "/tmp/whole.tar", image)

    run("kind", "export", "logs", "--name", cluster.name, folder / "logs")
    assert (folder / "logs" / cluster.control_plane / "kubelet.log").stat().st_size

    assert cluster.exec("kubeadm", "certs", "renew", "all").stdout.count(" renewed") >= 10
    run("docker", "restart", "--time=1", cluster.control_plane)
    overrides = json.dumps({"spec": {"nodeName": cluster.control_plane}})
    argv = ("run", "after", f"--image={image}", "--restart=Never", f"--overrides={overrides}")
    eventually(
        lambda: not cluster.kubectl(*argv, "--command", "echo", "ran", check=False).returncode
    )
    eventually(lambda: cluster.kubectl("logs", "after", check=False).stdout == "ran\n")


def test_the_users_settings_win_and_pods_reach_across_nodes_in_both_families(tmp_path):
    patch = """
        kind: ClusterConfiguration
        featureGates: {PublicKeysECDSA: false}
        controllerManager: {extraArgs: {kube-api-qps: "300"}}
        etcd: {local: {extraArgs: {election-timeout: "900"}}}
    """
    kind_config = {
        "nodes": [{"role": "control-plane"}, {"role": "worker"}],
        "networking": {"ipFamily": "dual"},
        "kubeadmConfigPatches": [patch],
    }
    spec = stacks.pod_spec("sleep 999", tolerations=[{"operator": "Exists"}])
    addon = stacks.inline("peers", stacks.workload("DaemonSet", "peer", spec))
    with booted({"addons": [addon]}, tmp_path, kind_config) as cluster:
        one, other = cluster.get("pods", "-l", "app=peer")["items"]
        addresses = other["status"]["podIPs"]
        assert len(addresses) == 2
        for address in addresses:
            cluster.kubectl(
                "exec", one["metadata"]["name"], "--", "ping", "-c1", "-w5", address["ip"]
            )
        seen = observe(cluster)
        tuned = {line for line in seen if line in FLAGS or line.endswith(".key ECDSA")}
        assert tuned == {"key /var/lib/kubelet/pki/kubelet.key ECDSA"}
        assert COMMAND.format("kube-controller-manager", "kube-api-qps=300") in seen
        assert "init has finished" in cluster.exec("cat", LOG).stdout
        for node in cluster.nodes():
            assert "network is up" in cluster.exec("cat", LOG, node=node).stdout
        assert_no_pod_restarted(cluster)


def test_ipv6_alone(tmp_path):
    addon = stacks.inline("app", stacks.job("app", stacks.pod_spec("true")))
    with booted({"addons": [addon]}, tmp_path, {"networking": {"ipFamily": "ipv6"}}) as cluster:
        assert_no_pod_restarted(cluster)
        log = cluster.exec("cat", LOG).stdout
        assert "init has finished" in log and "network is up" in log
