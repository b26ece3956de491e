import base64
import json
import os
import random
import re
import shutil

import pytest
import yaml

from nodeimg.sources.model import ApiKind
from nodeimg.support.cache import digest_of
from tests.support.cli import run
from tests.support.published import TEMPLATE, package_chart, publish_charts, write_chart
from tests.support.registry import running_registry
from tests.support.tokens import PASSWORD, USER
from tests.support.workspace import config_map

pytestmark = pytest.mark.usefixtures("tools")

CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.example.test}
"""


def local(values=None, **more):
    return {"name": "web", "helm": {"chart": "chart", "values": values, **more}}


def test_a_folder_is_rendered_with_its_crds_namespace_and_capabilities(work, each_helm):
    write_chart(work.path / "chart")
    work.write("chart/crds/cart.yaml", CRD)
    addon = {**local(), "namespace": "store"}

    crd, made = work.objects(addon, kinds=[ApiKind("example.test/v1", "Monitor", "monitors", True)])

    assert crd["kind"] == "CustomResourceDefinition"
    assert made["metadata"]["name"] == "web"
    assert made["data"] == {
        "version": "1.0.0",
        "namespace": "store",
        "kubernetes": "v1.30.13",
        "monitored": "true",
        "values": "{}",
    }
    assert work.objects(addon)[1]["data"]["monitored"] == "false"
    files = [manifest.at.file for manifest in work.fetch().manifests]
    assert files[-1] == "shop/templates/main.yaml (rendered)"


def test_the_users_own_namespace_does_not_reach_the_chart(work, monkeypatch):
    monkeypatch.setenv("HELM_NAMESPACE", "mine")
    write_chart(work.path / "chart")
    assert work.objects(local())[0]["data"]["namespace"] == "default"


def test_values_merge_and_stay_data(work, each_helm):
    write_chart(work.path / "chart")
    work.write("chart/values.yaml", "dropped: 1\nkept: 1\n")
    work.write("one.yaml", "a: {x: 1, z: 1}\nhost: ${vars.host}\n".encode("utf-16"))
    work.write("two.yaml", "a: {z: 2, w: 2}\ndropped: null\n")
    odd = 'y, "q": {{ b }}\n- \U0001f680 \x85 \u2028'
    addon = local({"a": {"w": 3}, "odd": odd, "no": "no"}, valuesFiles=["one.yaml", "two.yaml"])

    (made,) = work.objects(addon, sets=["host=a: b"])

    assert json.loads(made["data"]["values"]) == {
        "a": {"x": 1, "z": 2, "w": 3},
        "host": "a: b",
        "kept": 1,
        "no": "no",
        "odd": odd,
    }


def test_generated_keys_stay_until_an_input_changes(work, only_tools):
    template = config_map("key", key="{{ randAlphaNum 32 }}")
    write_chart(work.path / "chart", template=template)
    first = work.fetch(local())
    work.write("chart/templates/main.yaml", template + "# edited\n")
    second = work.objects()
    assert second[0]["data"]["key"].encode() not in first.manifests[0].data

    only_tools()
    assert work.objects() == second
    message = work.failure(local({"another": "value"}))
    assert "addons.yaml:5: this needs helm" in message
    assert "https://helm.sh" in message


def test_a_range_in_a_repository_is_pinned_until_updated(work, site, cache, each_helm):
    repo = publish_charts(site, "1.9.0", "1.10.0", "1.11.0-rc.1", "2.0.0")
    addon = {"helm": {"repo": repo, "chart": "shop", "version": "^1.2"}}
    assert work.objects(addon)[0]["data"]["version"] == "1.10.0"
    digest = digest_of((site.root / "charts/shop-1.10.0.tgz").read_bytes())
    assert work.lock["charts"] == {f"{repo}/shop ^1.2": f"1.10.0@{digest}"}

    publish_charts(site, "1.12.0")
    site.requests.clear()
    assert work.fetch(locked=True) == work.fetch(offline=True)
    assert site.requests == []

    shutil.rmtree(cache)
    assert "--offline" in work.failure(offline=True)
    assert site.requests == []
    assert work.objects(locked=True)[0]["data"]["version"] == "1.10.0"
    assert work.objects(update=["shop"])[0]["data"]["version"] == "1.12.0"


def test_an_unquoted_version_keeps_its_zero(work, site):
    repo = publish_charts(site, "1.1.0", "1.10.2", "2.0.0")
    work.write("addons.yaml", f"addons: [{{helm: {{repo: '{repo}', chart: shop, version: 1.10}}}}]")
    assert work.objects()[0]["data"]["version"] == "1.10.2"
    assert work.objects({"helm": {"repo": repo, "chart": "shop"}})[0]["data"]["version"] == "2.0.0"


def test_a_chart_replaced_under_its_pin_shows_both_hashes(work, site, cache):
    repo = publish_charts(site, "1.0.0")
    old = work.fetch({"helm": {"repo": repo, "chart": "shop"}}).origins[0].digest
    publish_charts(site, "1.0.0", template=TEMPLATE + "  more: x\n")
    shutil.rmtree(cache)
    lock = work.lock

    message = work.failure()

    assert old in message
    assert digest_of((site.root / "charts/shop-1.0.0.tgz").read_bytes()) in message
    assert "nodeimg lock --update shop" in message
    assert work.lock == lock


def test_a_wrong_name_version_or_repository_is_explained(work, site):
    repo = publish_charts(site, "1.0.0")
    site.put("page/index.yaml", "<html>")
    for helm, expected in [
        ({"repo": repo, "chart": "shopp"}, "Did you mean shop?"),
        ({"repo": repo, "chart": "shop", "version": "3.0.0"}, "lists 1.0.0"),
        ({"repo": repo, "chart": "shop", "version": "latest"}, "cannot use version latest"),
        ({"repo": site.url("none"), "chart": "shop"}, "404"),
        ({"repo": site.url("page"), "chart": "shop"}, "not the index of a chart repository"),
        ({"chart": "stable/shop"}, "give its repository's URL in `repo`"),
        ({"chart": "."}, "has no Chart.yaml"),
        ({"chart": "addons.yaml"}, "is no chart"),
    ]:
        assert expected in work.failure({"helm": helm})


def test_an_archive_comes_from_disk_or_a_url(work, site):
    archive = package_chart(work.path)
    for chart in (archive.name, site.put(archive.name, archive.read_bytes())):
        fetched = work.fetch({"helm": {"chart": chart}})
        assert b"name: shop" in fetched.manifests[0].data
        assert (fetched.origins[0].location, fetched.origins[0].version) == (chart, "1.0.0")
    assert "not 2.0.0" in work.failure({"helm": {"chart": archive.name, "version": "2.0.0"}})


def test_a_registry_chart_is_pinned_by_version_and_hash(work, registry, cache, tmp_path, each_helm):
    repo = f"oci://{registry.host}/{tmp_path.name.lower().replace('_', '')}"

    def push(version, template=TEMPLATE):
        archive = package_chart(tmp_path / "packed", version, template)
        run("helm", "push", archive, repo, "--plain-http")
        return digest_of(archive.read_bytes())

    old = push("1.0.0")
    assert work.objects({"helm": {"chart": f"{repo}/shop"}})[0]["data"]["version"] == "1.0.0"
    assert work.lock["charts"] == {f"{repo}/shop": f"1.0.0@{old}"}
    push("1.1.0")
    new = push("1.0.0", TEMPLATE + "  more: x\n")
    assert work.fetch(offline=True).origins[0].digest == old

    shutil.rmtree(cache)
    message = work.failure()
    assert old in message
    assert new in message
    ranged = {"helm": {"repo": repo, "chart": "shop", "version": "1.x"}}
    assert work.objects(ranged)[0]["data"]["version"] == "1.1.0"
    assert f"cannot fetch {repo}/none" in work.failure({"helm": {"chart": f"{repo}/none"}})


def test_a_registry_login_comes_from_docker_or_the_url(work, tmp_path, monkeypatch, each_helm):
    with running_registry(tmp_path / "registry", "password") as registry:
        run("helm", "push", package_chart(tmp_path), f"oci://{registry.host}", env=registry.env)
        monkeypatch.setenv("SSL_CERT_FILE", registry.env["SSL_CERT_FILE"])
        chart = f"oci://{registry.host}/shop"
        with_login = chart.replace("//", f"//{USER}:{PASSWORD}@")

        assert "not-this" not in work.failure(local(chart=with_login.replace(PASSWORD, "not-this")))
        assert work.fetch(local(chart=with_login)).origins[0].location == chart
        assert list(work.lock["charts"]) == [chart]
        monkeypatch.setenv("DOCKER_CONFIG", registry.env["DOCKER_CONFIG"])
        assert work.fetch(local(chart=chart), update=True).origins[0].version == "1.0.0"


@pytest.mark.parametrize(
    ("second", "values", "refusal"),
    [
        (".Values.b", {"b": "x-${cluster.name}"}, None),
        (".Values.a | sha256sum", {}, None),
        (".Values.b | b64enc", {"b": "$${cluster.nodeIP}", "a": "-"}, None),
        (".Values.a | b64enc", {}, "encodes ${cluster.name}"),
        ('print "x" .Values.a | b64enc', {}, "encodes"),
        ('print "xy" .Values.a | b64enc', {}, "encodes"),
        (".Values.a | trunc 12", {}, "changes ${cluster.name}"),
        (".Values.a | upper", {}, "changes ${cluster.name}"),
        (".Values.b | int", {"b": "${cluster.apiServerPort}"}, "changes ${cluster.apiServerPort}"),
        (".Values.b | int", {"b": "${cluster.name}"}, "drops or changes ${cluster.name}"),
    ],
)
def test_a_cluster_fact_must_come_through_whole(work, second, values, refusal):
    template = config_map("c", a="{{ .Values.a }}", b=f"{{{{ {second} }}}}")
    write_chart(work.path / "chart", template=template)
    addon = local({"a": "${cluster.name}", **values})
    if refusal:
        assert refusal in work.failure(addon)
    else:
        assert work.objects(addon)[0]["data"]["a"] == addon["helm"]["values"]["a"]


def test_helms_complaint_is_passed_on(work, each_helm):
    write_chart(work.path / "chart", template='{{ required "give a host" .Values.host }}')
    assert "give a host" in work.failure(local())
    with (work.path / "chart/Chart.yaml").open("a") as file:
        file.write("dependencies: [{name: db, version: 1.0.0}]\n")
    assert "db, which is not in its charts/" in work.failure()


def test_a_charts_own_text_is_escaped_and_the_users_is_not(work, each_helm):
    own = "${cluster.name} $${cluster.name} ${input.token} ${vars.a}"
    template = config_map(
        "c", own=own, default="{{ .Values.default }}", given="{{ .Values.given }}"
    )
    write_chart(work.path / "chart", template=template)
    work.write("chart/values.yaml", "default: ${cluster.nodeIP}")
    given = "${cluster.name} $${cluster.nodeIP}"

    fetched = work.fetch(local({"given": given}))

    assert yaml.safe_load(fetched.manifests[0].data)["data"] == {
        "own": "$${cluster.name} $$${cluster.name} $${input.token} ${vars.a}",
        "default": "$${cluster.nodeIP}",
        "given": given,
    }
    record = json.loads(fetched.release.record)
    assert record["config"] == {"given": given}
    assert record["chart"]["values"] == {"default": "$${cluster.nodeIP}"}
    assert record["manifest"].endswith(fetched.manifests[0].data.decode())


def test_a_placeholder_that_a_secret_encodes_moves_to_string_data(work):
    data = "data:\n  url: {{ print `https://` .Values.host | b64enc }}\n  fixed: YQ==\n"
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
    write_chart(work.path / "chart", template=head + data)
    (secret,) = work.objects(local({"host": "${cluster.nodeIP}"}))
    assert secret["data"] == {"fixed": "YQ=="}
    assert secret["stringData"] == {"url": "https://${cluster.nodeIP}"}


def test_whole_numbers_stay_whole_under_any_key(work, each_helm):
    chance = random.Random(1)

    def value(depth):
        if depth == 0:
            return chance.choice([1, -1]) * chance.randrange(10 ** chance.randrange(1, 19))
        if depth < 4 and chance.random() < 0.4:
            return [value(depth - 1) for _ in range(3)]
        keys = ("".join(chance.choices("a.,=[]\\ {é/0", k=3)) for _ in range(3))
        return {key: value(depth - 1) for key in keys}

    values = {"tree": value(4), "tag": "${vars.tag}", "small": 2}
    shown = {"tag": "{{ .Values.tag }}", "float": "{{ gt .Values.small 1.5 }}"}
    shown["printed"] = "{{ .Values.tree }}"
    write_chart(
        work.path / "chart",
        template=f"{TEMPLATE}---\n{config_map('z', **shown)}".replace(
            "tree }}", "tree | toString | b64enc }}"
        ),
    )

    whole, printed = (body["data"] for body in work.objects(local(values), sets=["tag=20240115"]))

    assert json.loads(whole["values"])["tree"] == values["tree"]
    assert (printed["tag"], printed["float"]) == ("20240115", "true")
    assert b"e+" not in base64.b64decode(printed["printed"])


def test_each_helm_renders_for_itself_and_both_give_one_release(work, only_tools):
    hook = "metadata: {name: h, annotations: {helm.sh/hook: pre-delete}}\n"
    write_chart(work.path / "chart", template=f"{TEMPLATE}---\napiVersion: v1\nkind: Pod\n{hook}")
    work.write(
        "chart/templates/NOTES.txt", "Helm {{ .Capabilities.HelmVersion.Version | trunc 2 }}"
    )
    work.write("chart/README.md", "Hello")
    records = []
    for helm in ("helm3", "helm"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", os.environ["PATH"])
            only_tools(helm=helm)
            records.append(json.loads(work.fetch(local({"a": 1})).release.record))

    assert [record.pop("info") for record in records] == [
        {"notes": "Helm v3"},
        {"notes": "Helm v4"},
    ]
    three, four = records
    assert three["chart"] == four["chart"]
    assert three["chart"]["files"] == [{"name": "README.md", "data": "SGVsbG8="}]
    assert [hook["events"] for hook in four["hooks"]] == [["pre-delete"]]
    assert (four["name"], four["namespace"], four["config"]) == ("web", "default", {"a": 1})


def test_the_users_own_cluster_is_never_asked(work, site, monkeypatch):
    monkeypatch.setenv("HELM_KUBEAPISERVER", site.url())
    monkeypatch.setenv("KUBERNETES_MASTER", site.url())
    write_chart(work.path / "chart")
    assert work.fetch(local()).release
    assert site.requests == []


@pytest.mark.parametrize(
    "template",
    [
        '{{ fail (printf "bad password %q" .Values.password) }}',
        "{{ fail (b64enc .Values.password) }}",
        "a: { {{ toJson .Values }}: 1}",
        "{{ fail (toString .Values.pin) }}",
    ],
)
def test_no_failure_quotes_a_value(work, template):
    write_chart(work.path / "chart", template=template)
    message = work.failure(local({"password": 'hunter"2 <marker>', "pin": 4711, "name": "shop"}))
    assert "shop/templates/main.yaml" in message
    assert not re.search("hunter|marker|aHVudGVy|4711", message)
