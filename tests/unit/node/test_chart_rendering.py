"""Charts against the real API server: what they are told of it, and what it then stores."""

import json

from tests.support.cli import run
from tests.support.published import write_chart
from tests.support.workspace import config_map


def stored(server, namespace):
    return server.http.get(f"/api/v1/namespaces/{namespace}/configmaps/c").json()["data"]


def test_a_chart_is_told_of_the_same_built_in_apis_as_by_the_server(server, plan, tmp_path):
    apis = "{{ .Capabilities.APIVersions | sortAlpha | join ` ` }}"
    chart = write_chart(tmp_path / "chart", template=config_map("c", apis=apis))
    flags = ("--dry-run=server", "--output=json", f"--kubeconfig={server.kubeconfig}")
    real = run("helm3", "install", "c", chart, *flags, env={"KUBECACHEDIR": str(tmp_path / "kube")})
    by_server = (
        json.loads(real.stdout)["manifest"].partition("apis: '")[2].partition("'")[0].split()
    )
    # Other tests add to this server.
    added = server.http.get("/apis/apiregistration.k8s.io/v1/apiservices").json()["items"]
    managed = "kube-aggregator.kubernetes.io/automanaged"
    built_in = {"apiregistration.k8s.io/v1"} | {
        f"{api['spec'].get('group', '')}/{api['spec']['version']}".lstrip("/")
        for api in added
        if api["metadata"].get("labels", {}).get(managed) == "onstart"
    }

    files = plan({"name": "c", "helm": {"chart": str(chart)}}, kubernetes=server.version)

    bodies = (json.loads(data) for path, data in files.items() if path.startswith("manifests/"))
    (told,) = (body["data"]["apis"].split() for body in bodies if body["kind"] == "ConfigMap")
    assert told == [api for api in by_server if {api, api.rpartition("/")[0]} & built_in]
    assert "apps/v1/Deployment" in told


def test_only_the_users_placeholders_are_filled(server, node, plan, namespace, tmp_path):
    own = "${path.logs}/${cluster.name}.log $${cluster.name} ${cluster.other} ${input.token}"
    chart = write_chart(tmp_path / "chart", template=config_map("c", own=own, v="{{ .Values.v }}"))
    helm = {"chart": str(chart), "values": {"v": "${cluster.name} ${input.token} $${cluster.name}"}}
    addon = {"name": "c", "namespace": namespace, "helm": helm}

    node.run(plan(addon, inputs={"token": {"default": "given"}}))

    assert stored(server, namespace) == {"own": own, "v": "loop given ${cluster.name}"}
