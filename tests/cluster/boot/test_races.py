"""One cluster with a CI-style kind config and every race in it, then a restart."""

import json

import pytest

from tests.support import stacks
from tests.support.cli import run
from tests.support.kind import cluster as boot
from tests.support.kind import eventually

pytestmark = pytest.mark.cluster

POLICY = "/etc/kubernetes/audit/policy.yaml"
AUDIT = f"""
kind: ClusterConfiguration
apiServer:
  extraArgs: {{audit-log-path: /var/log/audit.log, audit-policy-file: {POLICY}}}
  extraVolumes:
    - {{name: policy, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit}}
    - {{name: log, hostPath: /var/log, mountPath: /var/log}}
"""
KIND_CONFIG = {
    "networking": {"apiServerAddress": "0.0.0.0"},
    "nodes": [
        {
            "role": "control-plane",
            "kubeadmConfigPatches": [AUDIT],
            "extraPortMappings": [{"containerPort": 80, "listenAddress": "127.0.0.1"}],
        }
    ],
}
AUDIT_WRITES = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["create", "patch"], "users": ["kubernetes-admin"]}],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    config = stacks.stack("races", folder)
    (folder / "policy.yaml").write_text(json.dumps(AUDIT_WRITES))
    config["files"] = [{"from": "policy.yaml", "to": POLICY}]
    with stacks.image(config, folder) as image, boot(image, KIND_CONFIG) as made:
        made.kubeconfig.write_text(made.kubeconfig.read_text().replace("0.0.0.0", "localhost"))
        made.wait("--timeout", "2m")
        yield made


def writes(cluster):
    lines = cluster.exec("cat", "/var/log/audit.log").stdout.splitlines()
    return [event["requestURI"] for event in map(json.loads, lines)]


def test_every_race_is_won(cluster):
    stacks.assert_races_won(cluster)
    assert stacks.addons_ready(cluster) == "True"


def test_a_crd_too_large_for_client_side_apply_is_applied(cluster):
    assert len(json.dumps(cluster.get("crd", "widgets.example.com")["spec"])) > 262_144


def test_the_job_gets_its_ttl_and_nothing_of_nodeimg_stays_behind(cluster):
    eventually(lambda: not cluster.get("-n", "webhook", "jobs")["items"])
    found = cluster.get("mutatingwebhookconfigurations")["items"]
    assert [(item["metadata"]["name"], len(item["webhooks"][0]["rules"])) for item in found] == [
        ("stamp", 1)
    ]


def test_the_baked_audit_policy_is_in_force(cluster):
    assert any("/namespaces/fresh/pods/bare" in uri for uri in writes(cluster))


def test_the_gate_in_the_node_gives_the_same_verdict(cluster):
    lines = cluster.exec("/user/addons/bin/wait").stdout.splitlines()
    assert lines[-1] == "All addons are ready."
    assert {line.partition(":")[0] for line in lines[:-1]} == set(
        stacks.states(cluster.wait("--json"))
    )


def test_kind_exports_the_log_and_status(cluster, tmp_path):
    run("kind", "export", "logs", "--name", cluster.name, tmp_path, check=False)
    folder = tmp_path / cluster.control_plane / "nodeimg"
    assert json.loads((folder / "status.json").read_text())["state"] == "ready"
    assert "webhook: ready" in (folder / "addons.log").read_text()


def test_a_restart_after_success_applies_nothing_again(cluster):
    cluster.kubectl("delete", "configmap", "next-addon")
    before = writes(cluster)
    run("docker", "restart", "--time=1", cluster.control_plane)
    cluster.wait("--timeout", "2m")
    assert cluster.exec("systemctl", "start", "nodeimg-addons").returncode == 0
    assert writes(cluster) == before
    names = cluster.exec("kubectl", "get", "configmaps", "-o", "name").stdout
    assert "next-addon" not in names
