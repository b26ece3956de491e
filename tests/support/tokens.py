"""A token service whose signed tokens a real registry checks."""

import base64
import json
import secrets
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

USER, PASSWORD, IDENTITY_TOKEN = "alice", "pa55:w0rd", "refresh-me"


class TokenService(ThreadingHTTPServer):
    """Anybody may pull from public/*. `expired` is how many next tokens come already expired."""

    def __init__(self, certificate, key):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._certificate, self._key = certificate, key
        self.expired = 0

    @property
    def registry_settings(self):
        return {
            "realm": f"http://127.0.0.1:{self.server_port}/token",
            "service": "test",
            "issuer": "test",
            "rootcertbundle": str(self._certificate),
        }

    def sign(self, scopes, lifetime=600):
        chain = base64.b64encode(ssl.PEM_cert_to_DER_cert(self._certificate.read_text())).decode()
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (scope.split(":") for scope in scopes)
        ]
        now = int(time.time())
        claims = {"iss": "test", "aud": "test", "nbf": now - 9000, "exp": now + lifetime}
        claims |= {"jti": secrets.token_hex(), "access": access}
        parts = {"typ": "JWT", "alg": "RS256", "x5c": [chain]}, claims
        text = b".".join(_encode(json.dumps(part).encode()) for part in parts)
        signature = subprocess.check_output(
            ["openssl", "dgst", "-sha256", "-sign", self._key], input=text
        )
        return (text + b"." + _encode(signature)).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        scopes = parse_qs(urlsplit(self.path).query).get("scope", [])
        given = self.headers.get("Authorization")
        if not given:
            scopes = [s.replace(",push", "") for s in scopes if s.startswith("repository:public/")]
        right = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        self._issue(given in (None, right), "token", scopes)

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        right = (form["grant_type"], form["refresh_token"]) == (["refresh_token"], [IDENTITY_TOKEN])
        self._issue(right, "access_token", form["scope"][0].split())

    def _issue(self, allowed, field, scopes):
        service = self.server
        lifetime = -3600 if service.expired else 600
        service.expired = max(0, service.expired - 1)
        self.send_response(200 if allowed else 401)
        self.end_headers()
        if allowed:
            self.wfile.write(json.dumps({field: service.sign(scopes, lifetime)}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    """Runs an http.server in a thread."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def token_service(certificate, key):
    return serving(TokenService(certificate, key))


def _encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")
