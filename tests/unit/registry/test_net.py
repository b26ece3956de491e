import gzip
import time
from email.utils import formatdate

import httpx
import pytest

from nodeimg.support.errors import NodeimgError
from nodeimg.support.net import Http, client, redact
from nodeimg.support.net.retry import retry_after
from nodeimg.support.net.transport import _proxy_for
from tests.support.proxy import answer, cut_download, proxy, redirect


@pytest.fixture
def server():
    with proxy() as running:
        yield running


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:s3cret@a.test:8443/x?token=s3cret#s3cret", "https://a.test:8443/x"),
        ("https://s3cret@a.test/x", "https://a.test/x"),
        ("https://me:s3@cret@a.test/x", "https://a.test/x"),
        ("https://me:s3/cr?et@a.test/x", "https://a.test/x"),
        ("https://a.test:8443/pkg@1.2/x", "https://a.test:8443/pkg@1.2/x"),
        ("http://[::1]:80/pkg@1/x?mail=a@b", "http://[::1]:80/pkg@1/x"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == shown


def test_credentials_stay_at_their_origin(server):
    with proxy() as other:
        server.inject(
            "/a", answer(302, {"Location": f"http://{server.host}/b", "Set-Cookie": "a=b"})
        )
        server.inject("/b", redirect(other.host))
        other.inject("/b", answer(302, {"Location": f"http://{server.host}/c"}))
        assert Http().get(f"http://me:p%40ss@{server.host}/a", {"X-Key": "k"}).body == b"ok"
    for exchange in server.log[:2]:
        assert (exchange.headers["Authorization"], exchange.headers["X-Key"]) == (
            "Basic bWU6cEBzcw==",
            "k",
        )
    for exchange in (*other.log, server.log[2]):
        assert not {"Authorization", "X-Key", "Cookie"} & set(exchange.headers)


def test_retries_what_time_cures_and_nothing_else(server):
    for fault in (answer(503), answer(429), cut_download):
        server.inject("/flaky", fault)
    assert Http().get(f"http://{server.host}/flaky").body == b"ok"
    for status, tries in ((404, 1), (500, 6)):
        server.inject(f"/{status}", answer(status), times=99)
        with pytest.raises(NodeimgError, match=f"/{status}: the server answered {status}"):
            Http().get(f"http://{server.host}/{status}?key=s3cret")
        assert len(server.seen(f"/{status}")) == tries


def test_retry_after():
    assert [retry_after(text) for text in ("7", "", "soon", "-1", "²")] == [7, 0, 0, 0, 0]
    assert 500 < retry_after(formatdate(time.time() + 600, usegmt=True)) <= 600


def test_the_limit_counts_unpacked_bytes(server):
    server.inject("", answer(200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(3 << 20))))
    with pytest.raises(NodeimgError, match="larger than the limit of 1 MiB"):
        Http().get(f"http://{server.host}/", limit=1 << 20)


@pytest.mark.parametrize(
    ("location", "message"),
    [("/", "more than 10 redirects"), ("file:///x", "no http"), ("http://[", "no http")],
)
def test_bad_redirects(server, location, message):
    server.inject("", answer(302, {"Location": location}), times=99)
    with pytest.raises(NodeimgError, match=message):
        Http().get(f"http://{server.host}/")


def test_a_bad_header_is_refused_without_showing_it(server):
    with pytest.raises(NodeimgError, match="line breaks") as raised:
        Http().get(f"http://{server.host}/", {"X-Key": "s3cret\r\nX-Other: 1"})
    assert "s3cret" not in str(raised.value) and not server.log


def test_proxies_and_the_ranges_in_no_proxy(server, monkeypatch):
    with proxy() as corporate:
        monkeypatch.setenv("HTTP_PROXY", f"http://{corporate.host}")
        monkeypatch.setenv("NO_PROXY", "fc00::/7, 127.0.0.0/8,.svc")
        Http().get("http://addons.test/a.yaml")
        Http().get(f"http://{server.host}/b.yaml")
    assert [exchange.path for exchange in corporate.log] == ["http://addons.test/a.yaml"]
    assert [exchange.path for exchange in server.log] == ["/b.yaml"]


@pytest.mark.parametrize(
    ("exceptions", "url", "direct"),
    [
        ("*.corp.test", "https://hub.corp.test/", True),
        (".corp.test", "https://a.b.corp.test:5000/", True),
        ("a.test CORP.test", "https://corp.test/", True),
        ("corp.test", "https://notcorp.test/", False),
        ("hub.test:443", "https://hub.test/", True),
        ("hub.test:443", "http://hub.test/", False),
        ("hub.test:5000", "https://hub.test:5000/", True),
        ("hub.test:5000", "https://hub.test:5001/", False),
        ("[fd00::1]:443", "https://[fd00::1]/", True),
        ("localhost,*", "https://hub.test/", True),
        (",.", "https://hub.test/", False),
    ],
)
def test_no_proxy(monkeypatch, exceptions, url, direct):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert (_proxy_for(httpx.URL(url)) is None) == direct


def test_a_dripping_download_ends(server, monkeypatch):
    def drip(handler):
        handler.reply(200, {"Content-Length": 100_000}, b"")
        for _ in range(100_000):
            handler.wfile.write(b"x")
            time.sleep(0.01)

    monkeypatch.setattr(client, "_PERIOD_SECONDS", 0.1)
    server.inject("", drip, times=9)
    with pytest.raises(NodeimgError, match="under 64 KiB arrived"):
        Http().get(f"http://{server.host}/")
    assert len(server.log) == 1


def test_an_encoding_can_be_left_in_place(server):
    server.inject("", answer(200, {"Content-Encoding": "gzip"}, packed := gzip.compress(b"chart")))
    reply = Http().get(f"http://{server.host}/", decode=False)
    assert (reply.body, reply.address) == (packed, "127.0.0.1")
