"""Failures that a healthy engine cannot be made to show."""

import json
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from nodeimg.oci.engine import Engine
from nodeimg.oci.model import Platform
from nodeimg.support.errors import Unavailable


class Answers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer([{"ApiVersion": "1.44"}])

    def do_POST(self):
        while self.rfile.readline() != b"0\r\n":
            pass
        self.rfile.readline()
        self.answer(self.server.events)

    def answer(self, events):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for event in events:
            if event == "hang up":
                return
            data = event if isinstance(event, bytes) else json.dumps(event).encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/engine", Answers) as running,
    ):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/engine")
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([{"errorDetail": {"message": "no space left on device"}}], "docker system df"),
        ([{"aux": {"ID": "sha256:1"}}, {"error": "too late"}], "build the image: too late"),
        ([{"stream": "Step 1/3"}], "stopped before the end"),
        ([{"stream": "Step 1/3"}, "hang up"], "failed to build"),
        ([b"<html>"], "failed to build"),
    ],
)
def test_a_build_that_fails_under_http_200_is_an_error(server, events, message):
    server.events = events
    with pytest.raises(Unavailable, match=message):
        Engine().build(iter([b"tar"]), Platform("amd64"))


def test_a_load_that_could_not_unpack_is_an_error(server):
    lines = ["Loaded image ID: sha256:1\n", "Error unpacking image sha256:1: bad layer\n"]
    server.events = [{"stream": line} for line in lines]
    with pytest.raises(Unavailable, match="bad layer"):
        Engine().load(iter([b"tar"]))


def test_no_engine_is_one_line_and_a_remedy(project):
    result = project.run("build", "-t", "mine:1", check=False)
    assert result.returncode == 3
    assert result.stderr.splitlines()[-2:] == [
        f"error: cannot reach the Docker engine at {project.env['DOCKER_HOST']}:"
        " No such file or directory",
        "  Start Docker or set DOCKER_HOST. With --push or -o, a build needs no engine.",
    ]
