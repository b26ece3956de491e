"""One cluster with addons that could wait for ever, and with charts for Helm to take over."""

from pathlib import Path

import pytest

from tests.support import stacks
from tests.support.charts import HELMS, Helm, chart, hook
from tests.support.kind import cluster as boot
from tests.support.stacks import config_map, inline, job, pod_spec, workload
from tests.support.validation import crd, obj, write

pytestmark = pytest.mark.cluster

PROGRAM = Path(__file__).with_name("in_a_pod.py").read_text()
TOOLS = "${vars.tools}"


def running(verb, name, image=TOOLS):
    container = {"name": "c", "image": image, "command": ["python3", "-c", PROGRAM, verb, name]}
    spec = {"terminationGracePeriodSeconds": 0, "containers": [container]}
    if verb == "mounted":
        container["volumeMounts"] = [{"name": "tls", "mountPath": "/tls"}]
        spec["volumes"] = [{"name": "tls", "secret": {"secretName": name}}]
    return spec


def webhook(verb, name, namespace, resource, image=TOOLS):
    rule = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "operations": ["CREATE"]}
    entry = {
        "name": f"{name}.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": name}, "caBundle": "Cg=="},
        "rules": [{**rule, "resources": [resource]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    ports = [{"port": 443, "targetPort": 8443}]
    return [
        workload("Deployment", name, running(verb, name, image)),
        obj("Service", name, spec={"selector": {"app": name}, "ports": ports}),
        obj(
            "MutatingWebhookConfiguration",
            name,
            "admissionregistration.k8s.io/v1",
            webhooks=[entry],
        ),
    ]


def admin(namespace):
    group = "rbac.authorization.k8s.io"
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"}
    account = {"kind": "ServiceAccount", "name": "default", "namespace": namespace}
    return obj("ClusterRoleBinding", namespace, f"{group}/v1", roleRef=role, subjects=[account])


def custom(kind, name, **spec):
    definition = crd({"x-kubernetes-preserve-unknown-fields": True}, kind)
    return definition, obj(kind, name, "example.com/v1", spec=spec)


def site_chart():
    """Each hook Job adds its event to a file in the node."""

    def in_chart(command):
        spec = pod_spec(command, volumes=[{"name": "log", "hostPath": {"path": "/tmp"}}])
        spec["containers"][0] |= {
            "image": "{{ .Values.image }}",
            "volumeMounts": [{"name": "log", "mountPath": "/host"}],
            "env": [
                {"name": "MODE", "value": value} for value in ("default", "{{ .Values.mode }}")
            ],
        }
        return spec

    events = ("post-install", "pre-upgrade", "post-rollback", "pre-delete")
    command = "echo {}:$MODE >> /host/{{{{ .Release.Name }}}}"
    hooks = [hook(job(event, in_chart(command.format(event))), event) for event in events]
    # Helm 4 always applies a delete hook server-side, which refuses a repeat.
    del hooks[-1]["spec"]["template"]["spec"]["containers"][0]["env"][0]
    return chart("site", workload("Deployment", "site", in_chart("sleep 9999")), *hooks)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def cluster(folder):
    operators = inline(
        "operators",
        admin("operators"),
        *webhook("self-signed", "issuer", "operators", "certs"),
        job("issue", running("issue", "")),
        *webhook("mounted", "operator", "operators", "widgets"),
        *custom("Cert", "c", secretName="operator"),
        *custom("Widget", "w"),
        namespace="operators",
    )
    definition, gadget = custom("Gadget", "g")
    hooked = chart(
        "hooked",
        *(admin("hooked"), gadget, config_map("settings")),
        *webhook("mounted", "hooked", "hooked", "gadgets", "{{ .Values.image }}"),
        hook(job("certify", running("hook", "hooked", "{{ .Values.image }}")), "post-install"),
        crds=[definition],
    )
    write(folder, hooked | site_chart())

    def charted(name, path, **values):
        return {"name": name, "namespace": name, "helm": {"chart": path, "values": values}}

    addons = [operators, charted("hooked", "./hooked", image=TOOLS)]
    addons += [
        charted(name, "./site", image="${vars.app}", mode="${cluster.name}") for name in HELMS
    ]
    config = {"addons": [{**addon, "needs": [], "timeout": "100s"} for addon in addons]}
    image = stacks.image(config, folder)
    with boot(image) as made:
        made.wait("--timeout", "2m")
        yield made


def test_each_resource_passed_the_webhook_that_matches_it(cluster):
    found = cluster.get("-n", "operators", "certs,widgets")["items"]
    assert [item["spec"]["admittedBy"] for item in found] == ["issuer", "operator"]


def test_a_post_install_hook_saw_the_charts_resource_and_its_ca_stays(cluster):
    assert cluster.get("-n", "hooked", "job", "certify")["status"]["succeeded"] == 1
    manifest = "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: later}, spec: {}}"
    cluster.kubectl("create", "-f", "-", input=f"---\n{manifest}")
    assert cluster.get("gadget", "later")["spec"] == {"admittedBy": "hooked"}


@pytest.mark.parametrize("program", HELMS)
def test_helm_upgrades_rolls_back_and_uninstalls_with_hooks(cluster, folder, program):
    helm, name = Helm(program, cluster.kubeconfig, program), cluster.name

    assert [(found["name"], found["status"]) for found in helm.json("list")] == [
        (program, "deployed")
    ]
    assert helm.json("get", "values", program)["mode"] == name
    assert [body["kind"] for body in helm.manifest(program)] == ["Deployment"]
    helm("upgrade", program, folder / "site", "--reuse-values", "--set=extra=1")
    helm("rollback", program)
    helm("uninstall", program)

    events = ("post-install", "pre-upgrade", "post-rollback", "pre-delete")
    assert cluster.exec("cat", f"/tmp/{program}").stdout.split() == [f"{e}:{name}" for e in events]
    assert cluster.get("-n", program, "deployments,secrets")["items"] == []
