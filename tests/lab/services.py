"""The registry and the container engines. Each is started when it does not answer."""

import json
import time
from pathlib import Path
from typing import NamedTuple

from . import rest
from .host import CACHE, LabError, say, tail
from .sandbox import NEXT_PATH, RUN, Sandbox

REGISTRY = "127.0.0.1:5000"
_START_SECONDS = 90
_KIND_NETWORK = [
    {"Subnet": "172.18.0.0/16", "Gateway": "172.18.0.1"},
    {"Subnet": "fc00:f853:ccd:e793::/64", "Gateway": "fc00:f853:ccd:e793::1"},
]


class Service(NamedTuple):
    name: str
    address: str | Path
    ping: str
    command: tuple[str, ...]
    path: str | None = None

    def answers(self) -> bool:
        try:
            return rest.request(self.address, "GET", self.ping).status == 200
        except LabError:
            return False

    def start(self, sandbox: Sandbox) -> None:
        say(f"starting {self.name}")
        log = CACHE / "logs" / f"{self.name}.log"
        sandbox.spawn(self.command, log, self.path)
        deadline = time.monotonic() + _START_SECONDS
        while not self.answers():
            if time.monotonic() > deadline:
                raise LabError(f"{self.name} did not start. From {log}:\n{tail(log.read_text())}")
            time.sleep(0.05)


def _engine(name: str, *command: str, path: str | None = None) -> Service:
    return Service(name, RUN / f"{name}.sock", "/_ping", command, path)


_REGISTRY = Service(
    "registry", REGISTRY, "/v2/", ("docker-registry", "serve", "/etc/lab/registry.yml")
)
ENGINES = {
    engine.name: engine
    for engine in (
        _engine("docker", "dockerd", "--config-file=/etc/lab/docker.json"),
        _engine("containerd", "dockerd", "--config-file=/etc/lab/containerd.json", path=NEXT_PATH),
        _engine(
            "podman",
            "podman",
            "system",
            "service",
            "--time=0",
            "unix:///run/lab/sockets/podman.sock",
        ),
    )
}
DOCKER = ENGINES["docker"]


def ensure(sandbox: Sandbox, engine: Service) -> None:
    """Bring up the registry, the main engine and `engine`. Call it from the lab's network."""
    if not _REGISTRY.answers():
        _REGISTRY.start(sandbox)
    for service in dict.fromkeys((DOCKER, engine)):
        if not service.answers():
            if service.name == "containerd":
                _ensure_second_bridge(sandbox)
            service.start(sandbox)
            _remove_containers(service)
    _ensure_kind_network()


def _ensure_second_bridge(sandbox: Sandbox) -> None:
    """Docker makes only docker0 by itself.

    This engine must not have `default-address-pools`: from its second start on, it would delete
    docker0, which belongs to the main engine.
    """
    if "docker1" not in sandbox.call("ip", "-brief", "link"):
        sandbox.call("ip", "link", "add", "docker1", "up", "type", "bridge")
    sandbox.call("ip", "address", "replace", "10.200.0.1/24", "dev", "docker1")


def _remove_containers(engine: Service) -> None:
    """Remove what an earlier life of the engine left, which a restart policy would revive."""
    listing = rest.request(engine.address, "GET", "/containers/json?all=1").expect(200)
    for container in json.loads(listing.body):
        rest.request(engine.address, "DELETE", f"/containers/{container['Id']}?force=1&v=1")


def _ensure_kind_network() -> None:
    """Make the network that kind would, so that its gateway has a known address."""
    if rest.request(DOCKER.address, "GET", "/networks/kind").status == 404:
        ipv6 = Path("/proc/sys/net/ipv6").exists()
        ranges = _KIND_NETWORK if ipv6 else _KIND_NETWORK[:1]
        network = {"Name": "kind", "EnableIPv6": ipv6, "IPAM": {"Config": ranges}}
        body = json.dumps(network).encode()
        rest.request(DOCKER.address, "POST", "/networks/create", body).expect(201)
