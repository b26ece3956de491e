"""Clusters of other shapes, and restarts in mid-apply."""

import os

import pytest
import yaml

from tests.support import stacks
from tests.support.cli import run
from tests.support.kind import THREE_NODES, eventually
from tests.support.kind import cluster as boot
from tests.support.stacks import config_map, inline, job, pod_spec, workload

pytestmark = pytest.mark.cluster

SERVICE_MONITOR_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
        ],
    },
}
SERVICE_MONITOR = {
    "apiVersion": "monitoring.coreos.com/v1",
    "kind": "ServiceMonitor",
    "metadata": {"name": "network"},
}


def network_objects(**environment):
    """The base's own network addon, whose image it holds, as an addon of the user's."""
    manifest = "/kind/manifests/default-cni.yaml"
    text = run("docker", "run", "--rm", "--entrypoint=cat", os.environ["LAB_NODE_IMAGE"], manifest)
    objects = list(
        yaml.safe_load_all(text.stdout.replace("{{ .PodSubnet }}", "${cluster.podSubnet}"))
    )
    (daemon_set,) = (obj for obj in objects if obj and obj["kind"] == "DaemonSet")
    container = daemon_set["spec"]["template"]["spec"]["containers"][0]
    container["env"] += [{"name": name, "value": value} for name, value in environment.items()]
    return objects


def assert_ready_when_kind_returns(cluster):
    assert stacks.addons_ready(cluster) == "True"
    assert set(stacks.states(cluster.wait("--json", "--timeout", "3")).values()) == {"ready"}


def test_a_webhook_that_fails_closed_on_everything_lets_three_nodes_join(tmp_path):
    stacks.stack("races", tmp_path)
    # cert-manager's self-signed certificates have no subject, which curl minds and Go does not.
    manifest = tmp_path / "webhook.yaml"
    manifest.write_text(manifest.read_text().replace("-subj /CN=stamp", "-subj /"))
    everything = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["*"],
        "resources": ["*/*"],
    }
    patch = [
        {"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"},
        {"op": "replace", "path": "/webhooks/0/rules", "value": [everything]},
        {"op": "remove", "path": "/webhooks/0/objectSelector"},
    ]
    webhook = {
        "name": "webhook",
        "namespace": "webhook",
        "manifests": ["webhook.yaml"],
        "patches": [{"target": {"kind": "MutatingWebhookConfiguration"}, "patch": patch}],
    }
    agent = inline("agent", workload("DaemonSet", "agent", pod_spec("sleep 999")), needs=[])
    count = "kubectl get ds agent -o jsonpath={.status.numberReady} | grep -x 2"
    addons = [
        agent,
        {"name": "count", "needs": ["agent"], "script": count},
        {**webhook, "needs": []},
        inline("subject", config_map("subject")),
    ]
    image = stacks.image({"addons": addons}, tmp_path, "LAB_NODE_IMAGE_130")
    with boot(image, THREE_NODES) as cluster:
        cluster.wait("--timeout", "2m")
        assert len(cluster.get("nodes")["items"]) == 3
        assert cluster.get("configmap", "subject")["data"] == {"stamped": "yes"}
        (entry,) = cluster.get("mutatingwebhookconfiguration", "stamp")["webhooks"]
        assert (entry["failurePolicy"], entry["rules"][0]["resources"]) == ("Fail", ["*/*"])


def test_phases_bring_up_a_network_and_kind_waits_for_them(tmp_path):
    lookup = job("lookup", pod_spec("nslookup kubernetes.default.svc.cluster.local"))
    relay = workload("Deployment", "relay", pod_spec("sleep 999"))
    addons = [
        inline("lookup", lookup, needs=["dns"]),
        inline("relay", relay, phase="network"),
        inline("network", SERVICE_MONITOR, *network_objects(), phase="network"),
        inline("crds", SERVICE_MONITOR_CRD, phase="pre-network"),
    ]
    config = {"addons": addons, "images": {"skip": ["*kindnetd*"]}}
    networking = {"networking": {"disableDefaultCNI": True, "podSubnet": "10.77.0.0/16"}}
    image = stacks.image(config, tmp_path)
    with boot(image, networking, "--wait=2m") as cluster:
        assert_ready_when_kind_returns(cluster)
        assert cluster.get("job", "lookup")["status"]["succeeded"] == 1
        assert "10.77.0.0/16" in str(cluster.get("-n", "kube-system", "daemonset", "kindnet"))
        assert cluster.get("servicemonitor", "network")


def test_a_network_addon_finds_the_api_server_with_no_kube_proxy(tmp_path):
    objects = network_objects(
        KUBERNETES_SERVICE_HOST="${cluster.apiServerHost}",
        KUBERNETES_SERVICE_PORT="${cluster.apiServerPort}",
    )
    addons = [
        inline("network", *objects, phase="network"),
        inline("app", workload("Deployment", "app", pod_spec("sleep 999"))),
    ]
    config = {"addons": addons, "images": {"skip": ["*kindnetd*"]}}
    networking = {"networking": {"disableDefaultCNI": True, "kubeProxyMode": "none"}}
    image = stacks.image(config, tmp_path)
    with boot(image, networking, "--wait=2m") as cluster:
        assert_ready_when_kind_returns(cluster)
        assert cluster.get("deployment", "app")["status"]["readyReplicas"] == 1


def test_only_the_first_of_several_control_planes_applies(tmp_path):
    script = """
        nodes=$(kubectl get nodes -o name | wc -l)
        kubectl create configmap applied-by-$HOSTNAME --from-literal n=$nodes
    """
    app = job("app", pod_spec("true", tolerations=[{"operator": "Exists"}]))
    addons = [{"name": "mark", "script": script}, inline("app", app)]
    nodes = {"nodes": [{"role": "control-plane"}] * 2}
    image = stacks.image({"addons": addons}, tmp_path)
    with boot(image, nodes) as cluster:
        cluster.wait("--timeout", "2m")
        marks = {
            item["metadata"]["name"]: item["data"]
            for item in cluster.get("configmaps")["items"]
            if item["metadata"]["name"].startswith("applied-by-")
        }
        assert marks == {f"applied-by-{cluster.control_plane}": {"n": "2"}}
        second = cluster.exec("ls", "/var/log/nodeimg", node=f"{cluster.control_plane}2")
        assert "addons.log" not in second.stdout


def test_a_killed_api_server_and_a_restart_in_mid_apply_end_ready(tmp_path):
    def gate(name):
        return {
            "name": name,
            "script": f"touch /at-{name}; until [ -e /{name} ]; do sleep 0.1; done",
        }

    addons = [
        {"name": "once", "script": "kubectl create configmap once"},
        gate("kill"),
        inline("between", config_map("between"), job("between", pod_spec("true"))),
        gate("restart"),
        inline("last", config_map("last"), job("last", pod_spec("true"))),
    ]
    image = stacks.image({"addons": addons}, tmp_path)
    with boot(image) as cluster:

        def reach(name):
            eventually(lambda: not cluster.exec("ls", f"/at-{name}", check=False).returncode, 120)

        reach("kill")
        cluster.exec("sh", "-c", "kill -9 $(pgrep -x kube-apiserver); touch /kill")
        reach("restart")
        cluster.kubectl("delete", "configmap", "between")
        run("docker", "restart", "--time=1", cluster.control_plane)
        cluster.exec("touch", "/restart")
        cluster.wait("--timeout", "3m")
        names = {item["metadata"]["name"] for item in cluster.get("configmaps")["items"]}
        assert names == {"kube-root-ca.crt", "once", "last"}
        assert cluster.get("job", "last")["status"]["succeeded"] == 1
        assert stacks.addons_ready(cluster) == "True"
