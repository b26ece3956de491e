"""A real registry on loopback: plain, with TLS and a password, or with token auth.

`running_registry` needs the `tools` fixture. `Registry(host)` wraps one that already runs.
"""

import base64
import json
import os
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import httpx

from tests.support.cli import run
from tests.support.images import sha256
from tests.support.kind import eventually
from tests.support.tokens import PASSWORD, USER, TokenService, token_service

# bcrypt of PASSWORD at the lowest cost.
_HTPASSWD = f"{USER}:$2b$04$abcdefghijklmnopqrstuuRi5H5jfD7kP4b8W2mzaFLgQJJQYQbWK\n"
_ACCEPT = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)


@dataclass
class Registry:
    """`env` holds what a client needs to trust the registry and log in to it."""

    host: str
    env: dict = field(default_factory=dict)
    certificate: Path | None = None
    tokens: TokenService | None = None

    def push(self, name, image):
        """Pushes a `Made` image as repository:tag, and gives its full reference."""
        repository, _, tag = name.partition(":")
        self._put(repository, tag or "latest", image)
        return f"{self.host}/{name}"

    def digest(self, name):
        """The digest of repository:tag, or None if there is no such tag."""
        repository, _, tag = name.removeprefix(f"{self.host}/").partition(":")
        response = self.request("GET", repository, f"manifests/{tag}")
        assert response.status_code in (200, 404), response.text
        return sha256(response.content) if response.status_code == 200 else None

    def json(self, repository, path):
        """A document, such as manifests/TAG or blobs/DIGEST."""
        return self.request("GET", repository, path).raise_for_status().json()

    def request(self, method, repository, path, headers=None, **options):
        headers = {"Accept": _ACCEPT, **(headers or {})}
        if self.tokens:
            token = self.tokens.sign([f"repository:{repository}:pull,push"])
            headers["Authorization"] = f"Bearer {token}"
        root = f"{'https' if self.certificate else 'http'}://{self.host}/v2/{repository}/"
        return self._client.request(method, httpx.URL(root).join(path), headers=headers, **options)

    @cached_property
    def _client(self):
        tls = self.certificate and ssl.create_default_context(cafile=self.certificate)
        auth = (USER, PASSWORD) if self.certificate else None
        return httpx.Client(verify=tls or False, auth=auth, trust_env=False, timeout=120)

    def _put(self, repository, tag, image):
        for child in image.children:
            self._put(repository, child.digest, child)
        for blob in image.blobs:
            location = self.request("POST", repository, "blobs/uploads/").headers["location"]
            url = f"{location}&digest={sha256(blob)}"
            self.request("PUT", repository, url, content=blob).raise_for_status()
        headers = {"Content-Type": image.media_type}
        path = f"manifests/{tag}"
        self.request("PUT", repository, path, headers, content=image.data).raise_for_status()


def docker_config(folder, *hosts, password=PASSWORD):
    """Writes a Docker config with a login for the hosts, and gives the variable that names it."""
    auth = base64.b64encode(f"{USER}:{password}".encode()).decode()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"auths": {h: {"auth": auth} for h in hosts}}))
    return {"DOCKER_CONFIG": str(folder)}


@contextmanager
def running_registry(folder, auth=None):
    """`auth` is None, "password" (over TLS) or "token"."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    registry = Registry("{}:{}".format(*address))
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": registry.host, "secret": "test"},
    }
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if auth:
            certificate, key = _self_signed(folder)
            registry.env = docker_config(folder / "docker", registry.host)
        if auth == "password":
            (folder / "htpasswd").write_text(_HTPASSWD)
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
            config["http"]["tls"] = {"certificate": str(certificate), "key": str(key)}
            registry.certificate = certificate
            registry.env["SSL_CERT_FILE"] = str(certificate)
        if auth == "token":
            registry.tokens = stack.enter_context(token_service(certificate, key))
            config["auth"] = {"token": registry.tokens.registry_settings}
        (folder / "config.json").write_text(json.dumps(config))
        process = subprocess.Popen(
            ["registry", "serve", folder / "config.json"],
            env={"PATH": os.environ["PATH"], "OTEL_TRACES_EXPORTER": "none"},
            stdout=stack.enter_context((folder / "log").open("w")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        eventually(lambda: process.poll() is not None or _listening(address))
        assert process.poll() is None, (folder / "log").read_text()
        yield registry


def _listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def _self_signed(folder):
    certificate, key = folder / "ca.crt", folder / "ca.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
        *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", key, "-out", certificate),
    )
    return certificate, key
