import base64
import json

import pytest

from tests.support.cli import nodeimg, run
from tests.support.site import running_site
from tests.support.validation import crd, obj, widget, write

VALUE = "hunter2hunter"
SECRET = obj("Secret", "login", stringData={"password": VALUE})
OPEN = {"x-kubernetes-preserve-unknown-fields": True}
HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"


@pytest.fixture(scope="module")
def key():
    return run("openssl", "genpkey", "-algorithm", "ed25519").stdout


@pytest.fixture
def site(tmp_path, monkeypatch):
    """On loopback, and as the proxy also for any host on the internet."""
    with running_site(tmp_path / "site") as running:
        monkeypatch.setenv("http_proxy", running.url())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield running


def test_a_secret_with_data_needs_to_be_named(check):
    refused = check(SECRET)
    assert "add `bakeSecrets: [login]` to the addon app" in refused.error
    assert "under `inputs`" in refused.error
    assert refused.bundle.files == {}
    for allowed in (["login"], ["default/login"], True):
        assert check(SECRET, {"bakeSecrets": allowed}).baked()[0]["stringData"]["password"] == VALUE
    misspelled = check(SECRET, {"bakeSecrets": ["logn"]})
    assert misspelled.error and "Did you mean login?" in misspelled.warnings[0]


def test_a_secret_with_no_values_passes(check):
    assert check(obj("Secret", data={"token": "", "other": None})).baked()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_a_secret_of_inputs_alone_passes(check):
    def errors(**fields):
        return check(obj("Secret", **fields), inputs={"a": {}, "b": {}}).errors

    assert errors(stringData={"a": "${input.a}", "b": "${input.b}${cluster.name}\n"}) == []
    assert errors(data={"a": encoded("${input.a}")}) == []
    for mixed in (
        {"stringData": {"a": "${input.a}", "b": VALUE}},
        {"stringData": {"a": VALUE + "${input.a}"}},
        {"stringData": {"a": "$${input.a}"}},
        {"data": {"a": encoded(VALUE + "${input.a}")}},
    ):
        assert "its data would be baked" in errors(**mixed)[0]


def test_a_secret_is_seen_in_a_list_and_in_kubectls_copy_of_it(check):
    assert "would be baked" in check({"apiVersion": "v1", "kind": "List", "items": [SECRET]}).error
    for separators in ((",", ":"), None):
        copy = json.dumps(SECRET, separators=separators)
        notes = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": copy}}
        assert "would be baked" in check(obj("Secret", metadata=notes)).error


@pytest.mark.parametrize(
    "spec",
    [
        {"secretTemplate": {"stringData": {"password": VALUE}}},
        {"forProvider": {"manifest": SECRET}},
        {"resources": [{"base": obj("Secret", data={"password": "aHVudGVy"})}]},
        {"generate": {**obj("Secret"), "data": {"type": "Opaque", "stringData": {"a": VALUE}}}},
        {"manifests": f"kind: Namespace\n---\n{HEAD}stringData: {{password: {VALUE}}}"},
    ],
)
def test_a_secret_is_seen_inside_a_custom_resource(check, spec):
    objects = [crd(OPEN), widget(**spec)]
    error = check(objects).error
    assert "Widget default/w: spec: a Secret inside it would be baked" in error
    assert VALUE not in error
    assert check(objects, {"bakeSecrets": ["w"]}).baked()


@pytest.mark.parametrize(
    "spec",
    [
        {"secretTemplate": {"stringData": {"url": "db://{{ .user }}:{{ .password }}@db"}}},
        {"source": {"kind": "Secret", "name": "login"}},
        {"generate": {**obj("Secret"), "data": {"type": "Opaque", "data": {"a": "{{ x.y }}"}}}},
        {"other": obj("Secret", api_version="vault.test/v1", data={"path": "kv/app"})},
        {"help": "Make an object of kind: Secret, with data: {like: this"},
    ],
)
def test_a_custom_resource_may_refer_to_a_secret_or_hold_its_template(check, spec):
    assert check([crd(OPEN), widget(**spec)]).baked()


def script(project, text):
    addons = [{"name": "s", "script": text}]
    return project({}, addons, vars={"a": VALUE, "ns": "shop"}, inputs={"a": {}})


@pytest.mark.parametrize(
    "text",
    [
        "kubectl create secret generic a --from-literal=a=${vars.a}",
        "A='${vars.a}'\nkubectl -n x create \\\n  secret generic a --from-literal=a=\"$A\"",
        "echo ${vars.a} | kubectl create secret generic a --from-file=a=/dev/stdin",
        'kubectl patch secret a -p \'{"stringData": {"a": "${vars.a}"}}\'',
        f"kubectl apply -f - <<EOF\n{HEAD}stringData:\n  a: ${{vars.a}}\nEOF",
        f"kubectl apply -f - <<EOF\n{HEAD}stringData:\n  a: {VALUE}\nEOF",
        f"kubectl create secret generic a --from-literal=password={VALUE}",
        f"kubectl create secret docker-registry a --docker-password {VALUE}",
        "curl -H 'Authorization: Bearer ${vars.a}' https://example.test",
    ],
)
def test_a_script_may_not_bake_a_secrets_value(project, text):
    error = script(project, text).error
    assert "the script of s " in error and "under `inputs`" in error
    assert VALUE not in error


@pytest.mark.parametrize(
    "text",
    [
        "kubectl -n ${vars.ns} create secret generic ${vars.ns}-a --from-literal=token=$(date +%N)",
        "kubectl create ns ${vars.ns}; kubectl create secret generic a --from-file=/mnt/a",
        'kubectl create secret generic a --from-literal=user=admin --from-literal=password="$A"',
        f"kubectl apply -f - <<EOF\n{HEAD}stringData:\n  a: $RANDOM\nEOF",
        "kubectl create secret generic a --from-literal=password=${input.a}",
        "kubectl create configmap a --from-literal=a=${vars.a}; kubectl get secret a",
    ],
)
def test_a_script_may_make_a_secret_from_what_it_finds_at_boot(project, text):
    assert script(project, text).errors == []


def test_only_what_an_anonymous_url_serves_is_public(project, site):
    url, variable = "http://get.example.com", obj("Secret", stringData={"a": "${vars.a}"})
    site.guard = lambda r: (
        200,
        {},
        json.dumps(variable if "v.yaml" in r.path else SECRET).encode(),
    )

    def errors(source, **addon):
        return project({}, [{"name": "s", "manifests": [source], **addon}]).errors

    assert errors(f"{url}/s.yaml") == []
    assert "would be baked" in errors(site.url("s.yaml"))[0]
    assert errors(f"{url}/s.yaml?token=abc")
    assert errors(f"{url}/v.yaml", vars={"a": VALUE})
    patch = obj("Secret", "login", stringData={"password": "mine"})
    assert errors(f"{url}/s.yaml", patches=[{"patch": patch}])


def test_a_private_key_is_refused_wherever_it_would_be_baked(check, project, tmp_path, key):
    assert "a private key would be baked" in check(obj(data={"key": key})).error
    assert check(obj(data={"help": "Paste from -----BEGIN PRIVATE KEY----- on. " * 5})).baked()
    assert "holds a private key" in project({}, [{"name": "s", "script": f"echo '{key}'"}]).error

    encoded = base64.b64encode(key.encode()).decode()
    padded = b"\0" * 100_000 + key.encode()
    for content in (key, json.dumps({"key": key}), f"client-key-data: {encoded}", padded):
        write(tmp_path, {"data": content})
        entry = {"from": "data", "to": "/etc/data"}
        assert "data holds a private key" in project({}, files=[entry]).error
        assert project({}, files=[{**entry, "bakeSecrets": True}]).errors == []
    write(tmp_path, {"data": b""})
    assert project({}, files=[entry]).errors == []


@pytest.mark.parametrize(
    "rest",
    [
        f"data: {{password: {VALUE}}}",
        f"data: {VALUE}",
        f"data: [{VALUE}]",
        f"stringData: {{password:{VALUE}: ''}}",
        f"stringData: {{password: [{VALUE}]}}",
        f"stringData: {{password: *{VALUE}}}",
        f"stringData: {{password: !!int {VALUE}}}",
        f"stringData: {{password: !{VALUE}!x y}}",
        f"stringData: {{password: '{VALUE}}}",
        f"stringData:\n  password: {VALUE}: x",
        f"stringData:\n  password: @{VALUE}",
        f"password: {VALUE}",
        f"password={VALUE}: x",
        f"---\n{VALUE}",
    ],
)
def test_no_message_prints_a_secrets_value(check, rest):
    checked = check(HEAD + rest, {"bakeSecrets": True})
    assert checked.errors
    assert VALUE not in repr(checked.bundle.problems)


def test_a_secret_defined_twice_is_reported_without_its_values(check):
    twice = f"{HEAD}stringData: {{a: {VALUE}}}\n---\n{HEAD}stringData: {{a: other}}"
    assert VALUE not in check(twice, {"bakeSecrets": True}).warning


def test_a_value_that_a_slip_turned_into_a_key_is_neither_baked_nor_printed(check):
    checked = check(f"{HEAD}stringData: {{password:{VALUE}}}")
    assert VALUE not in f"{checked.bundle.problems} {checked.bundle.files}"


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "test", "path": "/stringData/password", "value": "other"},
        {"op": "add", "path": "/stringData/a/b", "value": VALUE},
        {"op": "add", "path": "/stringData/password/b", "value": VALUE},
        {"path": "/stringData/a", "value": VALUE},
    ],
)
def test_no_failed_patch_prints_a_secrets_value(check, operation):
    patches = [{"target": {"kind": "Secret"}, "patch": [operation]}]
    assert VALUE not in check(SECRET, {"bakeSecrets": True, "patches": patches}).error


def test_a_key_that_a_chart_generates_stops_the_build_until_it_is_named(tools, tmp_path):
    template = f'{HEAD}data:\n  tls.key: {{{{ genPrivateKey "ecdsa" | b64enc }}}}\n'
    chart = {"apiVersion": "v2", "name": "keys", "version": "1.0.0"}
    addon = {"name": "keys", "helm": {"chart": "./chart"}}
    config = {"kubernetes": "1.34", "addons": [addon]}
    write(tmp_path, {"chart/Chart.yaml": chart, "chart/templates/key.yaml": template})
    write(tmp_path, {"addons.yaml": config})

    stopped = nodeimg("build", "-t", "a:1", "-o", "a.tar", "--offline", cwd=tmp_path, check=False)

    assert stopped.returncode == 1
    assert "keys/templates/key.yaml (rendered):4: Secret default/login" in stopped.stderr
    assert "bakeSecrets: [login]" in stopped.stderr
    assert "LS0t" not in stopped.stdout + stopped.stderr
    assert not (tmp_path / "a.tar").exists()
    write(tmp_path, {"addons.yaml": {**config, "addons": [{**addon, "bakeSecrets": ["login"]}]}})
    assert "1 object in 1 addon" in nodeimg("validate", cwd=tmp_path).stdout
