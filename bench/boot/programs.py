"""Real programs: Traefik in front of Prometheus, and PostgreSQL, under default probes."""

from __future__ import annotations

import json
import os
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from bench.boot.cluster import NAME, PATIENCE
from bench.boot.stacks import Addons, Json, workload
from bench.measure import run
from tests.lab.images import oci, rootfs
from tests.lab.packages import CONDA, DEBIAN
from tests.lab.steps import Step, assemble

_WEB_PORT, _DATABASE_PORT = 30080, 30432
_ROUTES = {
    "http": {
        "routers": {"all": {"rule": "PathPrefix(`/`)", "service": "prometheus"}},
        "services": {
            "prometheus": {"loadBalancer": {"servers": [{"url": "http://prometheus:9090"}]}}
        },
    }
}
_SCRAPES = {
    "scrape_configs": [{"job_name": "traefik", "static_configs": [{"targets": ["traefik:8080"]}]}]
}
_POSTGRES = """
    PATH=/usr/lib/postgresql/17/bin:$PATH
    initdb --locale=C --auth=trust --pgdata=/tmp/data
    echo 'host all all all trust' >> /tmp/data/pg_hba.conf
    exec postgres -D /tmp/data -k /tmp -h '*'
"""


def stack() -> Addons:
    images = {
        "traefik": _publish(_conda_layer("traefik", _ROUTES)),
        "prometheus": _publish(_conda_layer("prometheus", _SCRAPES)),
        "postgres": _publish(oci.layer("postgres", _fill_postgres, DEBIAN["database"])),
    }

    def deployment(name: str, command: str, probe: Json, **container: Any) -> Json:
        argv = ("sh", "-ec", command)
        return workload("Deployment", name, images[name], argv, readinessProbe=probe, **container)

    objects = (
        deployment(
            "traefik",
            "exec traefik --ping --metrics.prometheus --entrypoints.web.address=:8000"
            " --providers.file.filename=/etc/traefik.yaml --global.checknewversion=false",
            {"httpGet": {"path": "/ping", "port": 8080}},
        ),
        deployment(
            "prometheus",
            "exec prometheus --config.file=/etc/prometheus.yaml --storage.tsdb.path=/tmp/data",
            {"httpGet": {"path": "/-/ready", "port": 9090}},
        ),
        deployment(
            "postgres",
            _POSTGRES,
            {"exec": {"command": ["/usr/lib/postgresql/17/bin/pg_isready", "-h", "127.0.0.1"]}},
            securityContext={"runAsUser": 65534},
        ),
        _service("traefik", {"port": 8000, "nodePort": _WEB_PORT}, {"port": 8080}),
        _service("prometheus", {"port": 9090}),
        _service("postgres", {"port": 5432, "nodePort": _DATABASE_PORT}),
    )
    return Addons("real", tuple(images.values()), (objects,))


def await_answers() -> None:
    """Until a query gets through Traefik to Prometheus, and PostgreSQL accepts a session."""
    template = "{{.NetworkSettings.Networks.kind.IPAddress}}"
    address = run("docker", "inspect", "--format", template, f"{NAME}-control-plane").strip()
    deadline = time.monotonic() + PATIENCE
    for ask in (_prometheus_answers, _postgres_answers):
        while not _tried(ask, address):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{ask.__name__} stayed false")
            time.sleep(0.1)


def _tried(ask: Callable[[str], bool], address: str) -> bool:
    with suppress(OSError, HTTPException):
        return ask(address)
    return False


def _prometheus_answers(address: str) -> bool:
    connection = HTTPConnection(address, _WEB_PORT, timeout=0.5)
    connection.request("GET", "/api/v1/query?query=1")
    with connection.getresponse() as answer:
        return b'"status":"success"' in answer.read()


def _postgres_answers(address: str) -> bool:
    startup = struct.pack("!I", 3 << 16) + b"user\0nobody\0database\0postgres\0\0"
    with socket.create_connection((address, _DATABASE_PORT), timeout=0.5) as connection:
        connection.sendall(struct.pack("!I", len(startup) + 4) + startup)
        return connection.recv(9) == b"R" + struct.pack("!II", 8, 0)


def _service(name: str, *ports: Json) -> Json:
    spec = {
        "type": "NodePort" if "nodePort" in ports[0] else "ClusterIP",
        "selector": {"app": name},
        "ports": [{"name": f"port{port['port']}", **port} for port in ports],
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def _conda_layer(name: str, settings: Json) -> Step:
    def fill(root: Path) -> None:
        rootfs.add_program(root, f"usr/bin/{name}", CONDA[name].path / name, DEBIAN["node"].path)
        rootfs.write(root, f"etc/{name}.yaml", json.dumps(settings))

    return oci.layer(name, fill, CONDA[name], DEBIAN["node"])


def _fill_postgres(root: Path) -> None:
    (root / "usr").mkdir()
    for name in ("lib", "lib64", "share"):
        run("cp", "--archive", "--link", DEBIAN["database"].path / "usr" / name, root / "usr")


def _publish(layer: Step) -> str:
    """The layer on top of busybox. The same one has the same digest, so nothing is sent twice."""
    layer.make()
    reference = f"{os.environ['LAB_REGISTRY']}/bench/{layer.name}:1"
    base = ("--base", os.environ["LAB_APP_IMAGE"])
    run("crane", "append", "--insecure", *base, "-t", reference, "-f", layer.path / "blob")
    return reference


if __name__ == "__main__":
    # The lab has no network, so the programs are downloaded outside it.
    assemble([CONDA["traefik"], CONDA["prometheus"], DEBIAN["database"]])
