"""Scripts, waits, hooks and real addons, as one plan after another in one cluster."""

import csv
import ipaddress

import pytest
import yaml

from tests.support import stacks
from tests.support.kind import cluster as boot
from tests.support.stacks import config_map, inline, job, pod_spec

pytestmark = pytest.mark.cluster

FACTS = (
    "name",
    "apiServerHost",
    "apiServerPort",
    "podSubnet",
    "serviceSubnet",
    "nodeIP",
    "loadBalancerRange",
    "loadBalancerRangeV6",
)
DUAL_STACK = {"networking": {"ipFamily": "dual"}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    facts = config_map("facts", **{name: f"${{cluster.{name}}}" for name in FACTS})
    config = {
        "addons": [inline("facts", facts, needs=["dns"])],
        "images": {"extra": ["${vars.app}"]},
    }
    image = stacks.image(config, tmp_path_factory.mktemp("steps"))
    with boot(image, DUAL_STACK) as made:
        made.wait("--timeout", "2m")
        yield made


@pytest.fixture
def succeed(cluster, tmp_path):
    def run_plan(*addons):
        stacks.replan(cluster, {"addons": addons}, tmp_path)
        cluster.wait("--timeout", "2m")

    return run_plan


def test_cluster_values_are_filled_on_a_dual_stack_cluster(cluster):
    facts = cluster.get("configmap", "facts")["data"]
    addresses = cluster.get("node", cluster.control_plane)["status"]["addresses"]
    v4, v6 = (entry["address"] for entry in addresses if entry["type"] == "InternalIP")
    for name, network in (("loadBalancerRange", f"{v4}/16"), ("loadBalancerRangeV6", f"{v6}/64")):
        first, last = map(ipaddress.ip_address, facts.pop(name).split("-"))
        within = ipaddress.ip_interface(network)
        assert within.ip + 1000 < first < last < within.network.broadcast_address
    assert facts == {
        "name": cluster.name,
        "apiServerHost": cluster.control_plane,
        "apiServerPort": "6443",
        "podSubnet": "10.244.0.0/16,fd00:10:244::/56",
        "serviceSubnet": "10.96.0.0/16,fd00:10:96::/112",
        "nodeIP": v4,
    }


def test_a_script_keeps_its_own_dollars(cluster, succeed):
    script = """
        X=x
        kubectl create configmap script --from-literal "v=${X} $X ${cluster.name}"'$${cluster.name}'
    """
    succeed({"name": "script", "script": script})
    value = cluster.get("configmap", "script")["data"]["v"]
    assert value == f"x x {cluster.name}${{cluster.name}}"


def test_wait_entries_hold_back_the_next_addon(cluster, succeed):
    later = """
        sleep 1; kubectl create configmap later
        sleep 1; kubectl label configmap later state=done
        kubectl run later --image=${vars.app} --image-pull-policy=Never -l wanted=yes -- sleep 999
    """
    waits = [
        {"resource": "configmap/later", "jsonpath": "{.metadata.labels.state}=done"},
        {"resource": "pods", "selector": "wanted=yes", "condition": "Ready"},
    ]
    succeed(
        inline("waiter", config_map("waiter"), wait=waits),
        {"name": "check", "script": "kubectl wait --timeout=0 --for=condition=Ready pod/later"},
        {"name": "maker", "needs": [], "script": later},
    )
    assert cluster.get("configmap", "later")["metadata"]["labels"] == {"state": "done"}


def test_hooks_run_by_weight_around_the_rest(cluster, succeed, tmp_path):
    def hook(name, event, weight, **annotations):
        volume = {"name": "log", "hostPath": {"path": "/tmp"}}
        spec = pod_spec(f"echo {name} >> /host/hooks", volumes=[volume])
        spec["containers"][0]["volumeMounts"] = [{"name": "log", "mountPath": "/host"}]
        annotations |= {"helm.sh/hook": event, "helm.sh/hook-weight": weight}
        return job(name, spec, annotations=annotations)

    objects = [
        hook("after", "post-install", "-9"),
        hook("a-second", "pre-install", "10", **{"helm.sh/hook-delete-policy": "hook-succeeded"}),
        hook("first", "pre-install,pre-upgrade", "9"),
        hook("never", "pre-delete", "0"),
    ]
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: hooks, version: 1.0.0}")
    text = yaml.safe_dump_all(objects).replace("${vars.app}", "'{{ .Values.image }}'")
    (tmp_path / "chart/templates/hooks.yaml").write_text(text)
    succeed({"name": "hooks", "helm": {"chart": "./chart", "values": {"image": "${vars.app}"}}})
    assert cluster.exec("cat", "/tmp/hooks").stdout.split() == ["first", "a-second", "after"]
    assert [item["metadata"]["name"] for item in cluster.get("jobs")["items"]] == ["after", "first"]


def test_an_admission_policy_sees_the_next_addon(cluster, tmp_path):
    def admission(kind, spec):
        version = "admissionregistration.k8s.io/v1"
        return {"apiVersion": version, "kind": kind, "metadata": {"name": "names"}, "spec": spec}

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    policy = admission(
        "ValidatingAdmissionPolicy",
        {
            "matchConstraints": {"resourceRules": [{**rule, "resources": ["configmaps"]}]},
            "validations": [{"expression": "object.metadata.name != 'bad'", "message": "bad name"}],
        },
    )
    binding = admission(
        "ValidatingAdmissionPolicyBinding", {"policyName": "names", "validationActions": ["Deny"]}
    )
    addons = [inline("policy", binding, policy), inline("subject", config_map("bad"))]
    stacks.replan(cluster, {"addons": addons}, tmp_path)
    assert "bad name" in cluster.wait("--timeout", "1m", check=False).stderr


def test_the_api_server_accepts_every_self_contained_addon_of_the_corpus(cluster, succeed, corpus):
    with (corpus / "SOURCES.tsv").open() as table:
        rows = [r for r in csv.DictReader(table, delimiter="\t") if "not self-" not in r["note"]]
    assert len(rows) == 16
    # These addons only need accepting, and their pods would crowd out the API server.
    cluster.kubectl("cordon", cluster.control_plane)
    for row in rows:
        path = corpus / "addons" / row["name"] / row["kustomize_entry"]
        addon = {"name": row["name"], "manifests": [str(path)], "wait": False, "bakeSecrets": True}
        namespace = {"argo-cd": "argocd", "strimzi": "myproject"}.get(row["name"])
        succeed({**addon, "namespace": namespace} if namespace else addon)
        # With no backend, one addon's webhooks would refuse the next addon.
        cluster.kubectl(
            "delete", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "--all"
        )
    assert cluster.get("-n", "monitoring", "prometheus", "k8s")["spec"]["replicas"] == 2
