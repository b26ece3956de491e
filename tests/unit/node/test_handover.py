"""Helm 3, Helm 4 and kubectl carry on from what the node's real scripts installed."""

import base64
import json
import random

import pytest

from tests.support.charts import HELMS, Helm, chart, hook
from tests.support.validation import checked_project, crd, obj

SETTINGS = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      own: '${cluster.name}'
      {{- range $key, $value := .Values.data }}
      {{ $key }}: {{ $value | quote }}
      {{- end }}
"""
GROUP = "handover.example.com"
ODD_TEXT = 'a "b": \\ \' #\n- c\u2028 é ${cluster.name}'


@pytest.fixture
def install(node, tmp_path, monkeypatch, namespace):
    """Runs the plan of one addon, `app`. A second call is what `nodeimg apply` does."""
    monkeypatch.chdir(tmp_path)

    def install(files, addon, **top):
        addons = [{"name": "app", "namespace": namespace, "wait": False, **addon}]
        checked = checked_project(tmp_path, files, addons, **top)
        assert checked.errors == []
        assert node.run(checked.bundle.files)["state"] == "ready", node.log()[-3000:]
        return checked

    return install


@pytest.fixture
def get(server, namespace):
    def get(kind, name, api_version="v1"):
        path = server.path(obj(kind, name, api_version, metadata={"namespace": namespace}))
        answer = server.http.get(path)
        return answer.json() if answer.is_success else None

    return get


def deployment(*env, **spec):
    container = {"name": "c", "image": "app", "env": [{"name": n, "value": v} for n, v in env]}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template, **spec}
    return obj("Deployment", "web", "apps/v1", spec=spec)


def container(found):
    return found["spec"]["template"]["spec"]["containers"][0]


def app_chart(**data):
    return {"helm": {"chart": "./app", "values": {"data": data}}}


@pytest.mark.parametrize("program", HELMS)
def test_helm_carries_on_from_a_chart(program, server, install, get, namespace):
    events = ("pre-upgrade", "post-rollback", "pre-delete")
    hooks = [hook(obj(name=e, data={"of": "{{ .Values.data.cluster }}"}), e) for e in events]
    files = chart("app", SETTINGS, deployment(("A", "1")), *hooks, values={"data": {"a": "0"}})
    install(files, app_chart(cluster="${cluster.name}", b="1"))
    helm = Helm(program, server.kubeconfig, namespace)
    first = {"own": "${cluster.name}", "a": "0", "b": "1", "cluster": "loop"}

    (release,) = helm.json("list")
    assert [release[key] for key in ("name", "revision", "status", "chart")] == [
        *("app", "1", "deployed", "app-1.0.0")
    ]
    assert helm.json("get", "values", "app") == {"data": {"cluster": "loop", "b": "1"}}
    assert helm.manifest("app")[0]["data"] == get("ConfigMap", "settings")["data"] == first
    assert [get("ConfigMap", event) for event in events] == [None] * 3

    helm("upgrade", "app", "./app", "--reuse-values", "--set=data.c=2")
    assert get("ConfigMap", "settings")["data"] == {**first, "c": "2"}
    assert get("ConfigMap", "pre-upgrade")["data"] == {"of": "loop"}
    assert container(get("Deployment", "web", "apps/v1"))["imagePullPolicy"] == "IfNotPresent"

    helm("upgrade", "app", "./app", "--set=data.cluster=other")
    assert get("ConfigMap", "settings")["data"].keys() == {"own", "a", "cluster"}

    helm("rollback", "app", "1")
    assert get("ConfigMap", "settings")["data"] == first
    assert get("ConfigMap", "post-rollback")["data"] == {"of": "loop"}

    helm("uninstall", "app")
    assert get("ConfigMap", "pre-delete")["data"] == {"of": "loop"}
    assert [get("ConfigMap", "settings"), get("Deployment", "web", "apps/v1")] == [None, None]
    assert helm.json("list") == []


def test_the_record_has_patches_and_any_text_of_an_input(server, node, install, get, namespace):
    node.path("/etc/nodeimg/inputs").mkdir(parents=True)
    node.path("/etc/nodeimg/inputs/text").write_text(ODD_TEXT)
    words = {"y": "on", "1e3": "0x10", "list": "- a\n- b\n", "empty": ""}
    patches = [
        {"patch": json.dumps(obj(name="settings", data=words))},
        {"patch": json.dumps({**obj(name="gone"), "$patch": "delete"})},
    ]
    files = chart("app", SETTINGS, obj(name="gone"))
    checked = install(
        files, {**app_chart(text="${input.text}"), "patches": patches}, inputs={"text": {}}
    )
    helm = Helm("helm3", server.kubeconfig, namespace)
    wanted = {"own": "${cluster.name}", "text": ODD_TEXT, **words}

    assert [body["data"] for body in helm.manifest("app")] == [wanted]
    assert helm.json("get", "values", "app") == {"data": {"text": ODD_TEXT}}
    helm("upgrade", "app", "./app", "--set=data.text=x")
    helm("rollback", "app")
    assert (get("ConfigMap", "settings")["data"], get("ConfigMap", "gone")) == (wanted, None)
    assert not any(b"first_deployed" in data for data in checked.bundle.files.values())


def test_a_rollback_restores_the_inputs_in_a_secret(server, node, install, get, namespace):
    node.path("/etc/nodeimg/inputs").mkdir(parents=True)
    node.path("/etc/nodeimg/inputs/text").write_text(ODD_TEXT)
    data = {"a": "{{ .Values.data.a | b64enc }}", "b": "{{ .Values.data.b }}"}
    addon = {**app_chart(a="${input.text}", b="${input.text}"), "bakeSecrets": True}
    install(chart("app", obj("Secret", data=data)), addon, inputs={"text": {}})
    helm = Helm("helm3", server.kubeconfig, namespace)
    helm("upgrade", "app", "./app", "--set=data.a=x,data.b=eA==")
    helm("rollback", "app")
    encoded = base64.b64encode(ODD_TEXT.encode()).decode()
    assert get("Secret", "a")["data"] == {"a": encoded, "b": encoded}


def test_a_rewritten_manifest_reads_back_as_the_object(server, install, get, namespace):
    rng = random.Random(1)
    words = [
        "y",
        "No",
        "null",
        "~",
        "1e3",
        "0x1",
        "a: b",
        "a:",
        "- a",
        "#",
        "",
        " a",
        "a\n",
        "é\x85",
    ]
    scalars = [*words, "${cluster.name}", "${cluster.podSubnet}: x", 0, -1.5, 2**40, True]

    def value(depth):
        size, shape = rng.randrange(4), rng.choice("slm" if depth else "s")
        if shape == "l":
            return [value(depth - 1) for _ in range(size)]
        return (
            {rng.choice(words): value(depth - 1) for _ in range(size)}
            if shape == "m"
            else rng.choice(scalars)
        )

    spec = {f"k{n}": value(4) for n in range(80)}
    definition = crd({"x-kubernetes-preserve-unknown-fields": True}, group=GROUP)
    patch = {
        "target": {"kind": "Widget"},
        "patch": json.dumps([{"op": "add", "path": "/spec", "value": spec}]),
    }
    install(chart("app", widget(), crds=[definition]), {**app_chart(), "patches": [patch]})

    text = Helm("helm3", server.kubeconfig, namespace)("get", "manifest", "app").stdout
    read = server.kubectl("create", "--dry-run=client", "-ojson", "-f", "-", input=text).stdout
    assert json.loads(read)["spec"] == get("Widget", "w", f"{GROUP}/v1")["spec"]


def test_a_changed_chart_is_the_next_revision_and_an_unchanged_one_is_not(
    server, node, install, get, namespace
):
    helm = Helm("helm", server.kubeconfig, namespace)
    install(chart("app", SETTINGS), app_chart(a="1", b="1"))
    install({}, app_chart(a="2"))
    for record in ("finished", "steps/app"):
        node.path(f"/var/lib/nodeimg/addons/{record}").unlink()
    install({}, app_chart(a="2"))

    history = [(entry["revision"], entry["status"]) for entry in helm.json("history", "app")]
    assert history == [(1, "superseded"), (2, "deployed")]
    assert get("ConfigMap", "settings")["data"] == {"own": "${cluster.name}", "a": "2"}
    helm("rollback", "app")
    assert get("ConfigMap", "settings")["data"] == {"own": "${cluster.name}", "a": "1", "b": "1"}


def test_only_the_last_ten_revisions_are_kept(server, install, get, namespace):
    install(chart("app", SETTINGS), app_chart(a="1"))
    first = get("Secret", "sh.helm.release.v1.app.v1")
    for number in (2, 10):
        labels = {**first["metadata"]["labels"], "version": str(number), "status": "failed"}
        metadata = {"name": f"sh.helm.release.v1.app.v{number}", "namespace": namespace}
        assert server.apply({**first, "metadata": {**metadata, "labels": labels}}) is None
    install({}, app_chart(a="2"))
    kept = [n for n in (1, 2, 10, 11) if get("Secret", f"sh.helm.release.v1.app.v{n}")]
    assert kept == [2, 10, 11]


def test_a_chart_too_large_for_a_release_is_installed_with_a_warning(
    server, install, get, namespace
):
    noise = [base64.b64encode(random.Random(n).randbytes(450_000)).decode() for n in range(2)]
    large = [obj(name=f"large-{n}", data={"a": text}) for n, text in enumerate(noise)]
    checked = install(chart("app", *large), app_chart())
    assert "too large for a Helm release, so it is installed without one" in checked.warning
    assert get("ConfigMap", "large-1")["data"]["a"] == noise[1]
    assert Helm("helm3", server.kubeconfig, namespace).json("list") == []


@pytest.mark.parametrize("program", HELMS)
def test_the_record_is_the_same_on_a_cold_cache(program, tools, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/helm").symlink_to(tools / program)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    test = hook(obj(name="test-{{ randAlpha 9 | lower }}"), "test")
    files = chart("app", SETTINGS, hook(obj(), "pre-install"), hook(obj(name="b"), "test"), test)
    files["app/templates/NOTES.txt"] = "Installed at {{ now }}"

    def build(folder):
        monkeypatch.setenv("NODEIMG_CACHE_DIR", str(tmp_path / f"{folder}-cache"))
        return checked_project(tmp_path / folder, files, [{"name": "app", **app_chart(a="1")}])

    first, second = build("one"), build("two")

    assert first.bundle.files == second.bundle.files
    record = json.loads(first.bundle.files["steps/app/release.json"])
    assert sorted(entry["name"] for entry in record["hooks"]) == ["a", "b"]
    assert "app/templates/003.yaml, app/templates/NOTES.txt" in first.said("note")[0]


def widget(**spec):
    return obj("Widget", "w", f"{GROUP}/v1", spec=spec)


def webhooks(*resources):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    entry = {
        "name": "hook.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "rules": [{**rule, "resources": list(resources)}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    return obj(kind, "hook", "admissionregistration.k8s.io/v1", webhooks=[entry])


@pytest.mark.parametrize("tool", ["client-side", "server-side", "nodeimg"])
@pytest.mark.parametrize("repeats", [[], [("R", "0"), ("R", "1")]], ids=["plain", "repeats"])
def test_an_edited_manifest_applies_with_no_conflict_and_removed_fields_go(
    tool, repeats, server, install, get, namespace
):
    definition = crd({"x-kubernetes-preserve-unknown-fields": True}, group=GROUP)
    before = [
        deployment(*repeats, ("A", "1"), ("B", "1"), replicas=2, minReadySeconds=5),
        obj(data={"a": "1", "b": "1"}, metadata={"labels": {"old": "x"}}),
        *(definition, widget(a=1, b=1), webhooks("pods")),
    ]
    after = [deployment(("A", "2"), replicas=3), obj(data={"a": "2"})]
    after += [definition, widget(a=2), webhooks("secrets")]
    install({"app.yaml": before}, {"manifests": ["app.yaml"]})

    if tool == "nodeimg":
        install({"app.yaml": after}, {"manifests": ["app.yaml"]})
    else:
        flags = ["--server-side"] if tool == "server-side" else []
        text = "\n".join(map(json.dumps, after))
        assert not server.kubectl("apply", "-n", namespace, *flags, "-f", "-", input=text).stderr

    web, settings = get("Deployment", "web", "apps/v1"), get("ConfigMap", "a")
    assert (web["spec"]["replicas"], web["spec"].get("minReadySeconds")) == (3, None)
    assert container(web)["env"] == [{"name": "A", "value": "2"}]
    assert (settings["data"], settings["metadata"].get("labels")) == ({"a": "2"}, None)
    assert get("Widget", "w", f"{GROUP}/v1")["spec"] == {"a": 2}
    (entry,) = server.http.get(server.path(webhooks())).json()["webhooks"]
    server.http.delete(server.path(webhooks()))
    assert entry["rules"][0]["resources"] == ["secrets"]


def test_an_object_that_keeps_its_repeats_is_updated_too(install, get):
    env = [("A", "0"), ("A", "1")]
    install(chart("app", deployment(*env, ("B", "1"), minReadySeconds=5)), app_chart())
    install(chart("app", deployment(*env)), app_chart())
    web = get("Deployment", "web", "apps/v1")
    assert [tuple(item.values()) for item in container(web)["env"]] == env
    assert "minReadySeconds" not in web["spec"]
