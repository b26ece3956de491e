"""A real etcd and kube-apiserver on loopback, with no nodes and no controllers."""

import base64
import json
import secrets
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import httpx
import yaml

from tests.support.cli import run
from tests.support.kind import eventually


@dataclass(frozen=True)
class ApiServer:
    url: str
    token: str
    kubeconfig: Path
    http: httpx.Client
    admin_conf: str
    _resources: dict = field(default_factory=dict)

    @property
    def version(self):
        """Such as "1.34"."""
        return "{major}.{minor}".format(**self.http.get("/version").json())

    def kubectl(self, *argv, **options):
        cache = self.kubeconfig.with_name("kubectl-cache")
        return run(
            "kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", cache, *argv, **options
        )

    def resources(self, api_version):
        """What discovery says of each kind of an apiVersion."""
        answer = self.http.get(_prefix(api_version))
        found = answer.json()["resources"] if answer.is_success else []
        return {entry["kind"]: entry for entry in found if "/" not in entry["name"]}

    def path(self, body):
        """Where the object lives; None if its kind is not served."""
        api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
        if kind not in self._resources.get(api_version, ()):
            self._resources[api_version] = self.resources(api_version)
        if not (resource := self._resources[api_version].get(kind)):
            return None
        namespace = metadata.get("namespace") or "default"
        scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
        return f"{_prefix(api_version)}{scope}/{resource['name']}/{quote(metadata['name'])}"

    def apply(self, body, *, dry_run=False):
        """Strict server-side apply, as at boot. Gives the server's refusal, or None."""
        if not (path := self.path(body)):
            return f"{body['apiVersion']} {body['kind']} is not served"
        query = {"fieldManager": "test", "force": "true", "fieldValidation": "Strict"}
        answer = self.http.patch(
            path,
            params={**query, "dryRun": "All"} if dry_run else query,
            headers={"Content-Type": "application/apply-patch+yaml"},
            content=json.dumps(body, ensure_ascii=False),
        )
        return None if answer.is_success else answer.text

    def define(self, crd):
        """Applies a CRD and waits until it is served. Gives the server's refusal, or None."""
        if refusal := self.apply(crd):
            return refusal
        spec = crd["spec"]
        for version in (version["name"] for version in spec["versions"] if version["served"]):
            path = f"/apis/{spec['group']}/{version}"
            eventually(lambda path=path: f'"{spec["names"]["plural"]}"' in self.http.get(path).text)
        return None


@contextmanager
def api_server(*flags):
    """Needs etcd and kube-apiserver on PATH, which the fixture `tools` sees to."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client, peer, secure = _free_ports(3)
        url, token = f"https://127.0.0.1:{secure}", secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-out", folder / "sa.key")
        _make_client_certificate(folder)
        etcd = _start(
            stack,
            folder,
            "etcd",
            f"--data-dir={folder}/etcd-data",
            f"--listen-client-urls=http://127.0.0.1:{client}",
            f"--advertise-client-urls=http://127.0.0.1:{client}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            "--unsafe-no-fsync",
        )
        server = _start(
            stack,
            folder,
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{client}",
            f"--cert-dir={folder}",
            f"--secure-port={secure}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--token-auth-file={folder}/tokens.csv",
            f"--client-ca-file={folder}/admin.crt",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder}/sa.key",
            f"--service-account-signing-key-file={folder}/sa.key",
            "--allow-privileged",
            # No controller makes service accounts here, and no webhook has a pod to answer it.
            "--disable-admission-plugins="
            "ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
            *flags,
        )

        def listens():
            for name, process in (("etcd", etcd), ("kube-apiserver", server)):
                assert process.poll() is None, (folder / f"{name}.log").read_text()[-3000:]
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", secure)) == 0

        eventually(listens)
        eventually(lambda: (folder / "apiserver.key").exists())
        http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=folder / "apiserver.crt"),
            trust_env=False,
            timeout=60,
        )
        stack.enter_context(http)
        eventually(lambda: http.get("/readyz").is_success)
        eventually(lambda: http.get("/api/v1/namespaces/default").is_success)
        yield ApiServer(
            url, token, _write_kubeconfig(folder, url, token), http, _admin_conf(folder, url)
        )


def _prefix(api_version):
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


def _free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _start(stack, folder, program, *flags):
    with (folder / f"{program}.log").open("wb") as log:
        process = stack.enter_context(subprocess.Popen([program, *flags], stdout=log, stderr=log))
    stack.callback(process.kill)
    return process


def _make_client_certificate(folder):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes")
    files = ("-keyout", folder / "admin.key", "-out", folder / "admin.crt")
    run("openssl", "req", "-x509", "-subj", "/O=system:masters/CN=admin", *key, *files)


def _admin_conf(folder, url):
    """A kubeconfig in the form that kubeadm writes."""

    def data(name):
        return base64.b64encode((folder / name).read_bytes()).decode()

    cluster = {"server": url, "certificate-authority-data": data("apiserver.crt")}
    user = {"client-certificate-data": data("admin.crt"), "client-key-data": data("admin.key")}
    return yaml.safe_dump(_kubeconfig(cluster, user))


def _write_kubeconfig(folder, url, token):
    cluster = {"server": url, "certificate-authority": str(folder / "apiserver.crt")}
    (folder / "kubeconfig").write_text(json.dumps(_kubeconfig(cluster, {"token": token})))
    return folder / "kubeconfig"


def _kubeconfig(cluster, user):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
