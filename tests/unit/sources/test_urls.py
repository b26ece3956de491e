import shutil
import socket
import threading

import pytest

from nodeimg.support.cache import digest_of
from tests.support.workspace import config_map, names

ONE, TWO = config_map("one"), config_map("two")


def test_a_url_is_downloaded_once(work, site):
    url = site.put("app.yaml", ONE)
    fetched = work.fetch(url)
    assert work.lock["urls"] == {url: digest_of(ONE.encode())}

    site.put("app.yaml", TWO)
    assert work.fetch() == work.fetch(locked=True) == work.fetch(offline=True) == fetched
    assert len(site.requests) == 1
    assert names(work.objects(update=["app"])) == ["two"]
    assert len(site.requests) == 2


def test_with_no_lock_offline_takes_the_last_download(work, site):
    work.fetch(site.put("app.yaml", ONE))
    site.put("app.yaml", TWO)
    for flags, expected in [({"offline": True}, "one"), ({}, "two"), ({"offline": True}, "two")]:
        (work.path / "addons.lock").unlink()
        assert names(work.objects(**flags)) == [expected]


def test_content_changed_under_its_pin_shows_both_hashes(work, site, cache):
    work.fetch(site.put("app.yaml", ONE))
    site.put("app.yaml", TWO)
    shutil.rmtree(cache)
    for _ in range(2):
        message = work.failure()
        assert digest_of(ONE.encode()) in message
        assert digest_of(TWO.encode()) in message
    assert list(work.lock["urls"].values()) == [digest_of(ONE.encode())]


def test_a_checksum_is_enforced_even_by_update(work, site):
    wanted = digest_of(ONE.encode())
    addon = {"url": site.put("app.yaml", TWO), "sha256": wanted[7:].upper()}
    message = work.failure(addon, update=True)
    assert wanted in message
    assert digest_of(TWO.encode()) in message
    site.put("app.yaml", ONE)
    assert names(work.objects(locked=True)) == names(work.objects(offline=True)) == ["one"]


def test_a_damaged_cache_file_is_downloaded_again(work, site, cache):
    digest = work.fetch(site.put("app.yaml", ONE)).origins[0].digest
    next(cache.glob(f"*/blobs/{digest[7:]}")).write_text(TWO)
    assert names(work.objects()) == ["one"]


def test_queries_tell_urls_apart_though_the_lock_holds_none(work, site):
    site.answers["/get"] = lambda request: (200, {}, config_map(request.path[7]).encode())

    def addon(*queries):
        return {"name": "app", "manifests": [site.url(f"get?v={query}") for query in queries]}

    assert names(work.objects(addon("a", "b"))) == ["a", "b"]
    assert list(work.lock["urls"]) == [f"{site.url('get')} (app)", f"{site.url('get')} (app, 2)"]
    assert names(work.objects(addon("a&token=new", "b"), locked=True)) == ["a", "b"]
    assert "has changed" in work.failure(addon("a", "c"))


def test_urls_are_fetched_side_by_side_and_kept_in_order(work, site):
    together = threading.Barrier(3, timeout=20)
    urls = [site.put(f"{name}.yaml", config_map(name)) for name in "cab"]
    site.guard = lambda _: together.wait() is None
    assert names(work.objects({"name": "app", "manifests": urls})) == list("cab")


def test_a_busy_server_is_tried_again(work, site):
    refusals = [(503, {}, b"")]
    site.guard = lambda _: refusals and refusals.pop()
    assert names(work.objects(site.put("app.yaml", ONE))) == ["one"]


@pytest.mark.parametrize("spelling", ["${TOKEN}", "$TOKEN", "${env.TOKEN}"])
def test_a_header_names_an_environment_variable(work, site, monkeypatch, spelling):
    headers = {"Authorization": f"Bearer {spelling}", "X-Plain": "a$b $${c}"}
    addon = {"url": site.put("app.yaml", ONE), "headers": headers}
    monkeypatch.delenv("TOKEN", raising=False)
    assert "TOKEN, which is not set" in work.failure(addon)
    monkeypatch.setenv("TOKEN", "one\nInjected: two")
    assert "line break" in work.failure()

    monkeypatch.setenv("TOKEN", "s3cret\n")
    assert not work.fetch().manifests[0].public
    (sent,) = (request.headers for request in site.requests)
    assert (sent["Authorization"], sent["X-Plain"]) == ("Bearer s3cret", "a$b ${c}")
    monkeypatch.delenv("TOKEN")
    assert names(work.objects()) == ["one"]


def test_every_failure_is_reported_at_its_line(work, site):
    site.answers["/huge.yaml"] = lambda _: (200, {"Content-Length": 65 << 20}, b"a" * 99_999)
    urls = [site.url("gone.yaml"), site.put("page.yaml", "\n<!DOCTYPE html>")]
    urls += [site.url("huge.yaml"), site.put("empty.yaml", "")]
    lines = work.failure({"name": "app", "manifests": urls}).splitlines()
    problems = [line for line in lines if line.startswith("addons.yaml")]
    for number, expected in enumerate(["404", "a web page", "64 MiB", "empty"]):
        assert problems[number].startswith(f"addons.yaml:{number + 5}: ")
        assert expected in problems[number]
    assert not (work.path / "addons.lock").exists()


def test_only_a_url_on_the_internet_is_public(work, site, monkeypatch):
    def is_public(url):
        public = work.fetch(url).manifests[0].public
        assert work.fetch(offline=True).manifests[0].public == public
        return public

    assert not is_public(site.put("app.yaml", ONE))

    # As a proxy, the site answers for every host.
    monkeypatch.setenv("http_proxy", site.url())
    monkeypatch.setenv("no_proxy", "")
    moved = 302, {"Location": "http://files.corp/app.yaml"}, b""
    site.guard = lambda request: moved if "moved" in request.path else (200, {}, ONE.encode())
    assert is_public("http://get.example.com/app.yaml")
    assert not is_public("http://get.example.com/moved.yaml")
    for host in ("localhost", "files", "git.internal.", "nas.LOCAL", "10.1.2.3", "[fd00::1]"):
        assert not is_public(f"http://{host}/app.yaml")


def test_a_public_name_with_a_private_address_is_not_public(work, site, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    monkeypatch.setenv("no_proxy", "*")
    url = site.put("app.yaml", ONE).replace("127.0.0.1", "git.example.com")
    assert not work.fetch(url).manifests[0].public
