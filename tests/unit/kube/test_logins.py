"""Logins and keys in `files`."""

import base64
import json
import time

import pytest

from nodeimg.validate.credentials import MAX_TEXT_BYTES, holds_login, holds_private_key
from tests.support.cli import run
from tests.support.validation import obj, write

VALUE = "hunter2hunter"
BASIC = base64.b64encode(f"ci:{VALUE}".encode()).decode()
HOST = 'server = "https://r.test"\n[host."https://r.test"]\n  capabilities = ["pull"]\n'

LOGINS = [
    ("config.json", json.dumps({"auths": {"r.test": {"auth": BASIC}}}, indent=1)),
    ("auth.json", json.dumps({"auths": {"r.test": {"username": "ci", "password": VALUE}}})),
    ("config.json", json.dumps({"auths": {"r.test": {"identitytoken": VALUE}}})),
    (".dockercfg", json.dumps({"r.test": {"auth": BASIC}})),
    ("hosts.toml", f'{HOST}[host."https://r.test".header]\n  authorization = "Basic {BASIC}"\n'),
    ("hosts.toml", f"{HOST}  header = {{Authorization = [\n'Bearer {VALUE}']}}\n"),
    ("config.toml", f'[plugins.cri.registry.configs."r.test".auth]\n  password = "#{VALUE}"\n'),
    (".env", f"DATABASE={VALUE}\n"),
    (".env.local", f"export A='{VALUE}'\n"),
    ("app.env", f"LEVEL=debug\nGITHUB_TOKEN={VALUE}\n"),
    (".netrc", f"machine r.test\n  login ci\n  password {VALUE}\n"),
    (".git-credentials", f"https://ci:{VALUE}@git.test\n"),
    (".npmrc", f"//r.test/:_authToken={VALUE}\n"),
    (".npmrc", f"_auth={BASIC}\n"),
    (".pypirc", f"[private]\nusername = ci\npassword = {VALUE}\n"),
    (".pgpass", f"db:5432:*:ci:{VALUE}\n"),
    ("credentials", f"[default]\naws_secret_access_key = {VALUE}\n"),
    ("kubeconfig", f"users:\n- name: ci\n  user:\n    token: {VALUE}\n"),
    ("azure.json", json.dumps({"aadClientSecret": VALUE})),
    ("settings.xml", f"<server><password>{VALUE}</password></server>"),
    ("proxy.conf", f'[Service]\nEnvironment="HTTPS_PROXY=http://ci:{VALUE}@proxy.test:3128"\n'),
    ("known_tokens.csv", f"{VALUE},ci,1\n"),
    ("encryption.yaml", f"kind: EncryptionConfiguration\nkeys:\n- secret: {BASIC}\n"),
    ("seed.yaml", f"apiVersion: v1\nkind: Secret\nstringData: {{a: {VALUE}}}\n"),
    ("login.sh", f"docker login --password={VALUE} r.test\n"),
]
HARMLESS = [
    ("config.json", json.dumps({"auths": {"r.test": {}}, "credsStore": "pass"})),
    ("config.json", json.dumps({"auths": {"r.test": {"auth": "", "password": ""}}})),
    ("hosts.toml", f'{HOST}# authorization = "Basic {BASIC}"\n'),
    (".env", "# Set these:\nTOKEN=\n"),
    (".env.example", "TOKEN=change-me\n"),
    ("kubelet.env", "KUBELET_EXTRA_ARGS=--authorization-mode=Webhook\n"),
    ("kubeconfig", "user:\n  tokenFile: /var/run/token\n  token: /var/run/token\n"),
    ("audit.yaml", "rules:\n- level: Metadata\n  resources: [{resources: [secrets]}]\n"),
    ("kubelet.yaml", "authorization:\n  mode: Webhook\nautomountServiceAccountToken: false\n"),
    ("pod.yaml", "imagePullSecret: registry\nsecret: name\nauth: oidc\npassword: '{{ .x }}'\n"),
    ("get.sh", 'TOKEN=$(cat token)\ncurl -H "Authorization: Bearer $TOKEN" http://u:${P}@a.test\n'),
    ("get.py", "token = read()\n"),
    ("program", b"\x7fELF\0password=%d"),
]


def baking(project, folder, name, content, **entry):
    write(folder, {f"etc/{name}": content})
    return project({}, files=[{"from": "etc", "to": "/etc/app", **entry}])


@pytest.mark.parametrize(("name", "text"), LOGINS)
def test_a_file_of_logins_is_refused_however_it_was_saved(project, tmp_path, name, text):
    windows = text.replace("\n", "\r\n")
    for content in (text.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")):
        error = baking(project, tmp_path, name, content).error
        assert f"etc/{name} holds " in error and "extraMounts" in error
        assert VALUE not in error
    assert baking(project, tmp_path, name, text, bakeSecrets=True).errors == []


@pytest.mark.parametrize(("name", "text"), HARMLESS)
def test_a_file_that_only_speaks_of_logins_passes(project, tmp_path, name, text):
    assert baking(project, tmp_path, name, text).errors == []


def test_a_file_is_also_known_by_its_name_on_the_node(project, tmp_path):
    write(tmp_path, {"ci.example": f"DATABASE={VALUE}"})
    assert project({}, files=[{"from": "ci.example", "to": "/app/.env"}]).error


def test_a_large_file_is_searched_again_when_it_changes(project, tmp_path, key):
    assert baking(project, tmp_path, "big", bytes(MAX_TEXT_BYTES + 1)).errors == []
    assert baking(project, tmp_path, "big", bytes(MAX_TEXT_BYTES) + key.encode()).error


@pytest.fixture(scope="module")
def key():
    return run("openssl", "genpkey", "-algorithm", "ed25519").stdout


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode])
@pytest.mark.parametrize("shift", range(3))
def test_a_private_key_is_found_inside_base64_json(check, project, tmp_path, key, encode, shift):
    account = json.dumps({"id": "a" * shift, "private_key": key}).encode()
    kubeconfig = b"#" * shift + b"\nclient-key-data: " + base64.b64encode(key.encode())
    for content in (account, kubeconfig):
        text = encode(content).decode()
        assert "a private key would be baked" in check(obj(data={"a": text})).error
        assert "a private key" in baking(project, tmp_path, "a", json.dumps(["\n" + text])).error
    certificate = encode(account.replace(b"PRIVATE KEY", b"CERTIFICATE")).decode()
    assert check(obj(data={"a": certificate})).baked()


@pytest.mark.parametrize(
    "piece", ["a", "a=", "a: ", " ", "\n", "://a", "auth=", "a>", "A" * 59 + " "]
)
def test_the_search_takes_time_in_step_with_the_text(piece):
    text = piece * (200_000 // len(piece))
    started = time.process_time()
    assert not holds_login(text) and not holds_private_key(text.encode())
    assert time.process_time() - started < 3
