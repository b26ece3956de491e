import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.oci.credentials import Logins
from nodeimg.oci.registry import Registries
from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import Reference
from tests.support.proxy import answer, proxy
from tests.support.pulling import find, pull
from tests.support.registry import docker_config
from tests.support.tokens import IDENTITY_TOKEN, PASSWORD, USER


def configure(folder, **config):
    (folder / "docker").mkdir(exist_ok=True)
    (folder / "docker/config.json").write_text(json.dumps(config))


def test_anonymous_tokens_open_public_images_only(with_tokens, ctx):
    pull(ctx, f"{with_tokens.host}/public/base:v1.34.0")
    with pytest.raises(NodeimgError, match=r"No login for \S+ was found.*docker login"):
        pull(ctx, f"{with_tokens.host}/web:1")


def test_an_identity_token(with_tokens, ctx, tmp_path):
    configure(tmp_path, auths={with_tokens.host: {"auth": "", "identitytoken": IDENTITY_TOKEN}})
    pull(ctx, f"{with_tokens.host}/web:1")


def test_podmans_login(with_tokens, ctx, tmp_path, monkeypatch):
    docker_config(tmp_path / "podman", with_tokens.host)
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "podman/config.json"))
    pull(ctx, f"{with_tokens.host}/web:1")


@pytest.mark.parametrize("key", ["credsStore", "credHelpers"])
def test_a_credential_helper(with_tokens, ctx, tmp_path, monkeypatch, key):
    helper, login = tmp_path / "docker-credential-test", {"Username": USER, "Secret": PASSWORD}
    helper.write_text(f"#!/bin/sh\n[ $(cat) = {with_tokens.host} ] && echo '{json.dumps(login)}'")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    configure(tmp_path, **{key: "test" if key == "credsStore" else {with_tokens.host: "test"}})
    pull(ctx, f"{with_tokens.host}/web:1")


def test_a_missing_helper_does_not_stop_a_public_pull(with_tokens, ctx, tmp_path):
    configure(tmp_path, credsStore="gone")
    find(ctx, f"{with_tokens.host}/public/base:v1.34.0")
    assert "docker-credential-gone" in ctx.progress.warnings[0]


def encoded(password):
    return {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}


def test_a_user_name_and_password_in_plain(with_tokens, ctx, tmp_path):
    configure(tmp_path, auths={with_tokens.host: {"username": USER, "password": PASSWORD}})
    pull(ctx, f"{with_tokens.host}/web:1")


def test_docker_auth_config_comes_first(with_tokens, ctx, tmp_path, monkeypatch):
    configure(tmp_path, auths={with_tokens.host: encoded("stale")})
    inline = {"auths": {f"https://{with_tokens.host}/v2/": encoded(PASSWORD)}}
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", json.dumps(inline))
    pull(ctx, f"{with_tokens.host}/web:1")


def test_a_registry_token(with_tokens, ctx, tmp_path):
    token = with_tokens.tokens.sign(["repository:web:pull"])
    configure(tmp_path, auths={with_tokens.host: {"registrytoken": token}})
    pull(ctx, f"{with_tokens.host}/web:1")


@pytest.mark.parametrize(
    ("registry", "repository", "password"),
    [
        ("quay.test", "red/app", "red"),
        ("quay.test", "red/deep/app", "deep"),
        ("quay.test", "red/deep", "deep"),
        ("quay.test", "redder/app", None),
        ("quay.test", "blue/app", None),
        ("both.test", "red/app", "part"),
        ("both.test", "blue/app", "whole"),
        ("both.test:5000", "blue/app", None),
        ("docker.io", "library/app", "hub"),
        ("docker.io", "red/app", "hub part"),
    ],
)
def test_a_login_goes_only_where_its_key_says(tmp_path, registry, repository, password):
    keys = {
        "quay.test/red": "red",
        "quay.test/red/deep": "deep",
        "both.test": "whole",
        "both.test/red": "part",
        "https://index.docker.io/v1/": "hub",
        "docker.io/red": "hub part",
    }
    configure(tmp_path, auths={key: encoded(value) for key, value in keys.items()})
    login = Logins(registry, pytest.fail).of(repository)
    assert (login and login.password) == password


def test_one_organisations_password_is_not_sent_for_another(with_tokens, ctx, tmp_path):
    host = with_tokens.host
    configure(tmp_path, auths={f"{host}/web": encoded(PASSWORD), f"{host}/other": encoded("no")})
    registries = Registries(ctx)
    assert registries.resolve(Reference.parse(f"{host}/web:1")) == with_tokens.digest("web:1")
    with pytest.raises(NodeimgError, match="No login"):
        registries.resolve(Reference.parse(f"{host}/db:1"))


@pytest.mark.parametrize("scheme", ["Basic", "Bearer"])
def test_a_wrong_password_is_tried_once(ctx, tmp_path, scheme):
    with proxy() as server:
        challenge = {"WWW-Authenticate": f'{scheme} realm="http://{server.host}/token"'}
        words = b'{"details": "incorrect username or password"}'
        server.inject("", answer(401, challenge, words), times=999)
        configure(tmp_path, auths={server.host: encoded("wrong")})
        registries = Registries(ctx)
        names = [Reference.parse(f"{server.host}/app{number}:1") for number in range(8)]
        with ThreadPoolExecutor(4) as pool:
            errors = [pool.submit(registries.resolve, name) for name in names]
    assert len([exchange for exchange in server.log if "Authorization" in exchange.headers]) == 1
    (message,) = {str(error.exception()) for error in errors}
    assert "config.json: 401 Unauthorized (incorrect username or password)" in message


def install_helper(folder, monkeypatch, script):
    (helper := folder / "docker-credential-test").write_text(f"#!/bin/sh\n{script}\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_a_keychain_is_asked_once_and_may_have_nothing(tmp_path, monkeypatch):
    script = f"cat >>{tmp_path}/asked; echo credentials not found in native keychain; exit 1"
    install_helper(tmp_path, monkeypatch, script)
    configure(tmp_path, credsStore="test", auths={"https://index.docker.io/v1/": {}})
    logins = Logins("docker.io", pytest.fail)
    assert [logins.of("library/a"), logins.of("library/b")] == [None, None]
    assert (tmp_path / "asked").read_text() == "https://index.docker.io/v1/"


def test_a_locked_keychain_warns_in_its_own_words(tmp_path, monkeypatch):
    install_helper(tmp_path, monkeypatch, "echo keychain cannot be accessed; exit 1")
    configure(tmp_path, credsStore="test")
    warnings = []
    assert Logins("quay.test", warnings.append).of("app") is None
    assert len(warnings) == 1 and warnings[0].endswith(": keychain cannot be accessed")


@pytest.mark.parametrize(
    "text", ["s3cret", '["s3cret"]', '{"auths": {"a.test": {"auth": "s3cret"}}}']
)
def test_a_malformed_login_warns_once_and_is_not_shown(monkeypatch, text):
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", text)
    warnings = []
    logins = Logins("a.test", warnings.append)
    assert [logins.of("one"), logins.of("two")] == [None, None]
    assert len(warnings) == 1 and "s3cret" not in warnings[0]
