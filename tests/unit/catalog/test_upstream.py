"""The entries that the corpus holds, against their upstream files and a real API server."""

import json
import shutil

import pytest

from nodeimg.config import catalog
from tests.support.apiserver import api_server
from tests.support.cli import run
from tests.support.upstream import FACTS, bundle_of, mirror, objects_of, refusals

RAW_FILES = {
    "argo-cd@3.5.1": "argo-cd/install.yaml",
    "calico@3.32.1": "calico/calico.yaml",
    "flannel@0.28.9": "flannel/kube-flannel.yml",
    "gatekeeper@3.23.0": "gatekeeper/gatekeeper.yaml",
    "ingress-nginx@1.15.1": "ingress-nginx/deploy.yaml",
    "metallb@0.16.1": "metallb/metallb-native.yaml",
}
GATEWAY_API, METRICS_SERVER = "gateway-api@1.6.1", "metrics-server@0.9.0"


@pytest.fixture(scope="module")
def build(corpus, tools, tmp_path_factory):
    folder, addons = tmp_path_factory.mktemp("upstream"), corpus / "addons"

    def place(name):
        source = catalog.entry(name, None, None).addon["manifests"][0]
        path = folder / (source if isinstance(source, str) else source["url"]).removeprefix(
            "https://"
        )
        path.parent.mkdir(parents=True)
        return path

    for name, file in RAW_FILES.items():
        shutil.copy(addons / file, place(name))
    # These two are release assets, made here as upstream makes them.
    crds = sorted((addons / "gateway-api").iterdir())
    place(GATEWAY_API).write_bytes(b"\n---\n".join(path.read_bytes() for path in crds))
    overlay = addons / "metrics-server" / "overlays" / "release"
    place(METRICS_SERVER).write_text(run("kustomize", "build", overlay).stdout)

    def objects(name):
        (folder / "addons.yaml").write_text(f"{{kubernetes: '1.34', addons: [{name}]}}")
        bundle = bundle_of(folder / "addons.yaml", http)
        assert [str(problem) for problem in bundle.problems if problem.severity != "note"] == []
        return objects_of(bundle)

    with mirror(folder) as http:
        yield objects


@pytest.fixture(scope="module")
def server(tools):
    with api_server() as running:
        yield running


def find(objects, kind, name):
    [found] = [o for o in objects if (o["kind"], o["metadata"]["name"]) == (kind, name)]
    return found


def pod(objects, kind, name):
    return find(objects, kind, name)["spec"]["template"]["spec"]


@pytest.mark.parametrize("name", [*RAW_FILES, GATEWAY_API, METRICS_SERVER])
def test_it_validates_and_the_api_server_accepts_it(build, server, name):
    objects = build(name)
    assert len(objects) >= 6
    assert refusals(server, objects) == []


def test_metrics_server_accepts_the_kubelets_certificates(build):
    [container] = pod(build(METRICS_SERVER), "Deployment", "metrics-server")["containers"]
    assert {"--kubelet-insecure-tls", "--secure-port=10250"} <= set(container["args"])
    flags = dict(arg.partition("=")[::2] for arg in container["args"])
    assert (flags["--metric-resolution"], flags["--kubelet-request-timeout"]) == ("10s", "9s")
    assert container["readinessProbe"]["initialDelaySeconds"] == 0
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_metallb_announces_the_free_range_from_any_node(build):
    objects = build("metallb@0.16.1")
    assert find(objects, "IPAddressPool", "kind")["spec"]["addresses"] == [
        FACTS["loadBalancerRanges"]
    ]
    assert find(objects, "L2Advertisement", "kind")
    assert "--ignore-exclude-lb" in pod(objects, "DaemonSet", "speaker")["containers"][0]["args"]


def test_ingress_nginx_runs_where_the_ports_are_mapped(build):
    spec = pod(build("ingress-nginx@1.15.1"), "Deployment", "ingress-nginx-controller")
    assert spec["nodeSelector"] == {
        "kubernetes.io/os": "linux",
        "node-role.kubernetes.io/control-plane": "",
    }
    ports = {port.get("hostPort") for port in spec["containers"][0]["ports"]}
    assert set(catalog.listing("ingress-nginx").ports) <= ports


def test_gatekeepers_audit_waits_for_the_certificate_that_its_webhook_makes(build):
    objects = build("gatekeeper@3.23.0")

    def certificate(name):
        volumes = pod(objects, "Deployment", name)["volumes"]
        return next(volume["secret"] for volume in volumes if volume["name"] == "cert")

    audit = certificate("gatekeeper-audit")
    assert {item["key"] for item in audit["items"]} >= {"tls.crt", "tls.key"}
    assert not find(objects, "Secret", audit["secretName"]).get("data")
    assert "items" not in certificate("gatekeeper-controller-manager")


def test_a_local_copy_gives_the_objects_of_the_download(build, corpus):
    copy = corpus / "addons" / RAW_FILES["metallb@0.16.1"]
    assert build(f"{{catalog: metallb@0.16.1, manifests: [{copy}]}}") == build("metallb@0.16.1")


def test_calico_takes_the_pod_subnet(build):
    [container] = pod(build("calico@3.32.1"), "DaemonSet", "calico-node")["containers"]
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert (env["CALICO_IPV4POOL_CIDR"], env["IP"]) == (FACTS["podSubnet"], "autodetect")


def test_flannel_takes_the_pod_subnet_and_a_plugin_that_kind_has(build):
    data = find(build("flannel@0.28.9"), "ConfigMap", "kube-flannel-cfg")["data"]
    assert json.loads(data["net-conf.json"])["Network"] == FACTS["podSubnet"]
    assert json.loads(data["cni-conf.json"])["plugins"][0]["delegate"] == {"type": "ptp"}


def test_argo_cd_is_in_the_namespace_that_its_bindings_name(build):
    objects = build("argo-cd@3.5.1")
    [subject] = find(objects, "ClusterRoleBinding", "argocd-server")["subjects"]
    assert find(objects, "Namespace", subject["namespace"])
    assert find(objects, "ServiceAccount", "argocd-server")["metadata"]["namespace"] == "argocd"
