"""A web server on loopback: static files, git's own http-backend, and answers on demand."""

import os
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@dataclass
class Site:
    """`answers` maps a path to a function of the request that gives (status, headers, body).

    If it gives None, or there is none, the file under `root` is served. `guard` is asked first.
    """

    root: Path
    host: str = ""
    requests: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)
    guard: object = None

    def url(self, path="", login=None):
        return f"http://{f'{login}@' if login else ''}{self.host}/{path}"

    def put(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.url(path)

    def answer(self, request):
        self.requests.append(request)
        path, _, query = request.path.partition("?")
        for hook in (self.guard, self.answers.get(path)):
            if hook and (answer := hook(request)):
                return answer
        if ".git/" in path or path.endswith(("/info/refs", "/git-upload-pack")):
            return self._git(request, path, query)
        file = self.root / path.lstrip("/")
        return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")

    def _git(self, request, path, query):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        sent = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        backend = subprocess.run(["git", "http-backend"], input=sent, env=env, capture_output=True)
        head, _, body = backend.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body


@contextmanager
def running_site(root):
    site = Site(root)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = site.answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
