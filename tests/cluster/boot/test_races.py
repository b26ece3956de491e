"""One cluster with a CI-style kind config and every race in it, then a restart."""

import json
from datetime import UTC, datetime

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
    image = stacks.image(config, folder)
    with boot(image, KIND_CONFIG) as made:
        made.kubeconfig.write_text(made.kubeconfig.read_text().replace("0.0.0.0", "localhost"))
        made.wait("--timeout", "2m")
        yield made


def writes(cluster):
    lines = cluster.exec("cat", "/var/log/audit.log").stdout.splitlines()
    return [event["requestURI"] for event in map(json.loads, lines)]


def restart(cluster):
    run("docker", "restart", "--time=0", cluster.control_plane)


def assert_works_after_restart(cluster):
    """The webhook fails open and listens late, so only a true verdict gets the object stamped."""
    began = datetime.now(UTC).replace(microsecond=0)
    restart(cluster)
    cluster.wait("--timeout", "3m")
    wanted = {**stacks.config_map("a"), "metadata": {"name": "a", "labels": {"stamp": "wanted"}}}
    create = ("create", "--dry-run=server", "--output=json", "--filename=-")
    made = json.loads(cluster.kubectl(*create, input=json.dumps(wanted)).stdout)
    assert made.get("data") == {"stamped": "yes"}
    for namespace in ("fresh", "operator", "webhook"):
        (pod,) = cluster.get("-n", namespace, "pods", "-l", "!job-name")["items"]
        (container,) = pod["status"]["containerStatuses"]
        assert datetime.fromisoformat(container["state"]["running"]["startedAt"]) >= began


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


def test_after_a_restart_wait_holds_until_all_works_and_nothing_is_applied_again(cluster):
    def own_writes():
        return [uri for uri in writes(cluster) if "/nodes/" not in uri and "dryRun" not in uri]

    cluster.kubectl("delete", "configmap", "next-addon")
    before = own_writes()
    assert_works_after_restart(cluster)
    assert cluster.exec("systemctl", "start", "nodeimg-addons").returncode == 0
    assert own_writes() == before
    assert "next-addon" not in cluster.kubectl("get", "configmaps", "-o", "name").stdout


def test_wait_fails_once_the_deployments_are_deleted(cluster):
    cluster.kubectl("delete", "deployment", "--namespace=operator", "--all", "--wait=false")
    result = cluster.wait("--json", check=False)
    assert (result.returncode, stacks.states(result)["operator"]) == (6, "failed")
    assert "Deployment operator/operator: was deleted" in result.stderr
