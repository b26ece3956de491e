import shutil
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from nodeimg.oci.model import Platform
from nodeimg.oci.registry import Registries
from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import Http, retry, transport
from tests.support.images import index_of, seeded_image, seeded_index, sha256
from tests.support.proxy import Proxy, answer, cut_download, proxy, redirect
from tests.support.pulling import AMD64, find, pull
from tests.support.registry import docker_config
from tests.support.tokens import serving


@pytest.mark.parametrize("compression", ["gzip", "zstd", None])
def test_takes_one_platform_byte_for_byte(plain, ctx, compression):
    index = seeded_index(1, compression=compression)
    image = pull(ctx, plain.push(f"app:{compression}", index), Platform("arm64"))
    assert (image.index.data, image.manifest.data) == (index.data, index.children[2].data)


def test_variants(plain, ctx):
    def entry(arch, variant):
        image = seeded_image(variant, arch=arch)
        return replace(image, platform={**image.platform, "variant": variant})

    images = [entry("amd64", "v3"), seeded_image(0), entry("arm64", "v8")]
    name = plain.push("variants:1", index_of(images))
    for wanted, made in zip(
        (Platform("amd64", "v3"), AMD64, Platform("arm64")), images, strict=True
    ):
        assert find(ctx, name, wanted).manifest.data == made.data
    with pytest.raises(NodeimgError, match="no image for linux/s390x; it has linux/amd64/v3, "):
        find(ctx, name, Platform("s390x"))


def test_offline_serves_what_was_pulled_and_nothing_else(front, ctx):
    image = pull(ctx, f"{front.host}/web:1")
    front.log.clear()
    offline = replace(ctx, http=Http(offline=True))
    assert pull(offline, f"{front.host}/web:1") == image
    with pytest.raises(NodeimgError, match=r"db:1 is not in the cache, and --offline"):
        pull(offline, f"{front.host}/db:1")
    assert not front.log


def test_a_later_run_resumes_a_download(front, ctx):
    image = find(ctx, f"{front.host}/web:1")
    front.inject("/blobs/", cut_download)
    front.inject("/blobs/", answer(403))
    with pytest.raises(NodeimgError, match="403"):
        Registries(ctx).blob(image, image.layers[0])
    Registries(ctx).blob(image, image.layers[0])
    assert front.log[-1].headers["Range"] == f"bytes={image.layers[0].size // 2}-"


def test_a_server_without_ranges_or_head(front, ctx):
    def ignore_range(handler):
        del handler.exchange.headers["Range"]
        handler.reply(*handler.forward())

    front.inject("^HEAD", answer(405))
    image = find(ctx, f"{front.host}/web:1")
    front.inject("/blobs/", cut_download)
    front.inject("/blobs/", ignore_range)
    assert (
        sha256(Registries(ctx).blob(image, image.layers[0]).read_bytes()) == image.layers[0].digest
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>Sign in</html>", "does not answer as a registry"),
        (b'{"schemaVersion": 1}', "schema 1"),
        (b'{"schemaVersion": 2}', "is not a container image: it has no 'config'"),
        (b'{"schemaVersion": 2, "manifests": 3}', "is not a container image"),
        (b'{"schemaVersion": 2, "config": {"mediaType": "", "digest": "../x"}}', "not a SHA-256"),
    ],
)
def test_what_is_no_image(front, ctx, body, message):
    front.inject("/manifests/", answer(200, body=body), times=2)
    with pytest.raises(NodeimgError, match=message):
        find(ctx, f"{front.host}/web:1")


def test_an_unknown_image_is_named(plain, ctx):
    with pytest.raises(NodeimgError, match=r"cannot pull .*/web:typo: .*404.*manifest unknown"):
        find(ctx, f"{plain.host}/web:typo")


@pytest.mark.parametrize("system", ["Linux", "Darwin"])
def test_a_private_authority_is_trusted_through_certs_d(
    with_password, ctx, tmp_path, monkeypatch, system
):
    monkeypatch.setattr(transport, "platform", SimpleNamespace(system=lambda: system))
    docker_config(tmp_path / "docker", with_password.host)
    with pytest.raises(NodeimgError, match=r"(?s)certificate verify failed.*SSL_CERT_FILE"):
        pull(ctx, f"{with_password.host}/web:1")
    (certs := tmp_path / "docker/certs.d" / with_password.host).mkdir(parents=True)
    shutil.copy(with_password.certificate, certs)
    pull(ctx, f"{with_password.host}/web:1")


def test_a_challenge_behind_a_redirect_gets_no_login(front, ctx, tmp_path):
    docker_config(tmp_path / "docker", front.host)
    with proxy() as other:
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{other.host}/token"'}
        other.inject("", answer(401, challenge), times=9)
        front.inject("/manifests/", redirect(other.host), times=9)
        with pytest.raises(NodeimgError, match="401"):
            find(ctx, f"{front.host}/web:1")
    assert other.seen("/token") and not any("Authorization" in e.headers for e in other.log)


def test_a_gateway_that_redirects_to_a_registry_with_tokens(with_tokens, ctx):
    def forward(handler):
        location = f"http://{with_tokens.host}{handler.path.replace('/vanity/', '/public/base/')}"
        answer(307, {"Location": location})(handler)

    with proxy() as gateway:
        gateway.inject("/vanity/", forward, times=99)
        pull(ctx, f"{gateway.host}/vanity:v1.34.0")
    assert not any("Authorization" in exchange.headers for exchange in gateway.log)


def test_plain_http_off_loopback_must_be_named(front, ctx, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", front.host)
    monkeypatch.setenv("HTTPS_PROXY", front.host)
    with pytest.raises(NodeimgError, match=r"cannot connect to https://registry\.test:5000"):
        find(ctx, "registry.test:5000/web:1")
    assert not front.log
    monkeypatch.setenv("NODEIMG_HTTP_REGISTRIES", "other.test, registry.test:5000")
    pull(ctx, "registry.test:5000/web:1")


def test_loopback_registries_bypass_the_proxy(plain, front, ctx, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", front.host)
    pull(ctx, f"{plain.host}/web:1")
    assert not front.log


def test_a_client_certificate(plain, with_password, ctx, tmp_path):
    certificate, key = with_password.certificate, with_password.certificate.with_suffix(".key")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    server = Proxy(plain.host)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    (certs := tmp_path / "docker/certs.d" / server.host).mkdir(parents=True)
    for name, source in {"ca.crt": certificate, "me.cert": certificate, "me.key": key}.items():
        shutil.copy(source, certs / name)
    with serving(server):
        pull(ctx, f"{server.host}/web:1")


@pytest.mark.parametrize("host", ["127.0.0.1:99999", "[abc]:1"])
def test_an_impossible_host(ctx, host):
    with pytest.raises(NodeimgError, match="is not a valid"):
        find(ctx, f"{host}/web:1")


def test_nested_indexes(plain, ctx):
    amd, arm = seeded_index("inner", ["amd64"]), seeded_image("arm", arch="arm64")
    name = plain.push("nested:1", outer := index_of([index_of([amd]), index_of([arm])]))
    assert pull(ctx, name).manifest.data == amd.children[1].data
    image = pull(ctx, name, Platform("arm64"))
    assert (image.reference.digest, image.manifest.data) == (outer.digest, arm.data)
    with pytest.raises(NodeimgError, match=r"it has linux/amd64, linux/arm64\n"):
        find(ctx, name, Platform("s390x"))


@pytest.mark.parametrize("name", ["web:1", "public/base:v1.34.0"])
@pytest.mark.parametrize("lost", ["manifests", "blobs"])
def test_a_dropped_digest_says_how_to_move_its_pin(front, project, name, lost):
    project.nodeimg("lock")
    shutil.rmtree(project.cache)
    gone = answer(404, body=b'{"errors": [{"message": "unknown"}]}')
    front.inject(f"/v2/{name.partition(':')[0]}/{lost}/sha256", gone, times=99)
    result = project.build("node:1", "-o", "node.tar", check=False)
    assert f"`nodeimg lock --update {front.host}/{name}`" in result.stderr


def test_a_limit_of_one_pull_at_a_time_is_waited_out(front, ctx, monkeypatch):
    """As ECR Public limits anonymous pulls, 20 times faster, and with no Retry-After."""
    monkeypatch.setattr(retry, "_FIRST_PAUSE", 0.2 / 20)
    allowed, lock = [0], threading.Lock()

    def limit(handler):
        with lock:
            if passes := time.monotonic() - allowed[-1] >= 0.05:
                allowed.append(time.monotonic())
        handler.reply(*handler.forward()) if passes else answer(429)(handler)

    front.inject("/manifests/", limit, times=9999)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: find(ctx, f"{front.host}/web:1"), range(8)))
    assert len(set(found)) == 1
    assert len(front.seen("/manifests/")) < 3 * len(allowed)


def test_a_lasting_limit_ends_in_the_servers_words(front, ctx, monkeypatch):
    monkeypatch.setattr(retry, "_PATIENCE_SECONDS", 0.3)
    words = b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your limit"}]}'
    front.inject("^HEAD", answer(404))
    front.inject("/manifests/", answer(429, body=words), times=9999)
    with pytest.raises(NodeimgError, match=r"(?s)reached your limit.*docker login"):
        find(ctx, f"{front.host}/web:1")
