"""Every request for a registry that is not on loopback ends at a proxy that is."""

import json

import pytest

from nodeimg.oci.mirrors import VARIABLE, Mirror, named_mirrors
from nodeimg.support.errors import NodeimgError
from tests.support.images import seeded_image
from tests.support.proxy import answer, corrupt_download, proxy
from tests.support.publishing import Project, new_name
from tests.support.pulling import find, pull
from tests.support.registry import docker_config


@pytest.fixture(autouse=True)
def outside(_isolated, plain, monkeypatch):
    """Refuses TLS, and hands plain HTTP for any host to the plain registry."""
    with proxy(plain.host) as server:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, server.host)
        yield server


def test_a_build_pulls_through_a_mirror_and_keeps_the_names(plain, front, outside, tmp_path):
    project = Project(tmp_path, "origin.test", {VARIABLE: f"origin.test={front.host}"})
    flags = ("--push", "--platform=linux/amd64", "--json", f"--tag={plain.host}/{new_name()}")
    built = json.loads(project.nodeimg("build", *flags).stdout)
    assert [image["name"] for image in built["images"]] == ["origin.test/web:1", "origin.test/db:1"]
    lock = (tmp_path / "addons.lock").read_text()
    assert f"origin.test/web:1: {plain.digest('web:1')}" in lock and front.host not in lock
    assert front.seen("/public/base/blobs/") and not outside.log


def test_a_prefix_and_the_mirrors_own_login(with_tokens, ctx, tmp_path, monkeypatch):
    with_tokens.push("hub/library/nginx:1", image := seeded_image("nginx"))
    docker_config(tmp_path / "docker", with_tokens.host)
    monkeypatch.setenv(VARIABLE, f"quay.test=other.test, docker.io={with_tokens.host}/hub/")
    assert str(pull(ctx, "nginx:1").reference) == f"docker.io/library/nginx:1@{image.digest}"


@pytest.mark.parametrize("fault", [answer(404), answer(503), corrupt_download])
def test_a_failing_mirror_is_passed_over(plain, front, ctx, tmp_path, monkeypatch, fault):
    docker_config(tmp_path / "docker", plain.host)
    monkeypatch.setenv(VARIABLE, f"{plain.host}={front.host}")
    front.inject("/v2/web/", fault, times=999)
    assert pull(ctx, f"{plain.host}/web:1").reference.digest == plain.digest("web:1")
    assert front.seen("/v2/web/") and not any("Authorization" in e.headers for e in front.log)


def test_a_failure_names_each_place_tried(plain, front, ctx, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"{plain.host}={front.host}/cache")
    with pytest.raises(NodeimgError, match=rf"(?s){front.host}/cache/no:1.*{plain.host}/no:1"):
        find(ctx, f"{plain.host}/no:1")


def test_a_push_goes_to_no_mirror(plain, front, tmp_path):
    Project(tmp_path, plain.host, {VARIABLE: f"{plain.host}={front.host}"}).publish(
        name := new_name()
    )
    assert plain.digest(name) and not front.seen("^(POST|PUT)|/node-")


def test_the_engines_mirrors(plain, ctx, engine, outside):
    plain.push("library/redis:1", seeded_image("redis"))
    engine.answers["/info"] = {
        "RegistryConfig": {
            "Mirrors": ["http://mirror.test:5000/"],
            "IndexConfigs": {"quay.test": {"Mirrors": [plain.host], "Secure": True}},
        }
    }
    pull(ctx, "redis:1")
    assert {exchange.headers["Host"] for exchange in outside.log} == {"mirror.test:5000"}
    pull(ctx, "quay.test/web:1")


def test_the_engines_insecure_registries(ctx, engine):
    listed = {"lan.test:5000": {"Secure": False}, "strict.test": {"Secure": True}}
    engine.answers["/info"] = {"RegistryConfig": {"IndexConfigs": listed}}
    pull(ctx, "lan.test:5000/web:1")
    with pytest.raises(NodeimgError, match=r"cannot connect to https://strict\.test"):
        find(ctx, "strict.test/web:1")


def test_ways_to_write_a_mirror(monkeypatch):
    entries = ["a.test", "https://a.test:443/v2/", "http://[::1]:5000/v2/x/y", "a.test/v2x"]
    monkeypatch.setenv(VARIABLE, ",".join(f"index.docker.io={entry}" for entry in entries))
    assert list(named_mirrors("docker.io")) == [
        Mirror("a.test"),
        Mirror("a.test:443"),
        Mirror("[::1]:5000", "x/y/", plain_http=True),
        Mirror("a.test", "v2x/"),
    ]


@pytest.mark.parametrize(
    "entry", ["a.test", "=a.test", "b.test=me:s3cret@a.test", "b.test=a.test/X"]
)
def test_a_bad_entry_is_refused_without_showing_it(monkeypatch, entry):
    monkeypatch.setenv(VARIABLE, f"docker.io=a.test,{entry}")
    with pytest.raises(NodeimgError, match=f"entry 2 of {VARIABLE}") as raised:
        list(named_mirrors("docker.io"))
    assert "s3cret" not in str(raised.value)
