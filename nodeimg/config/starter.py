"""The text of the files that a new project starts from."""

from __future__ import annotations

from collections.abc import Sequence

from nodeimg.config import catalog
from nodeimg.config.model import AddonSpec

_ADDONS = """\
# yaml-language-server: $schema=./{schema}

# The node image to build on. Without this line: the version in the -t tag, else the newest.
# kubernetes: "1.34"

addons:
{addons}\
  # - cert-manager                  # built in: `nodeimg catalog` lists them
  # - manifests/                    # a file, folder or glob
  # - https://example.com/app.yaml
  # - name: shop
  #   namespace: shop
  #   helm: {{chart: charts/shop, values: {{replicas: 1}}}}

# The images that the addons run are preloaded on every node. To preload more:
# images:
#   extra: [busybox:1.37]
"""

_EXAMPLE = """\
  - hello.yaml: |                   # written in place
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: hello}
      data: {greeting: "Hello from ${cluster.name}"}
"""

_KIND = """\
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
{networking}\
nodes:
  - role: control-plane
{ports}\
  # - role: worker

# Starts sooner. Remove the leader-elect lines if you add a second control plane.
kubeadmConfigPatches:
  # With no apiVersion, kind applies this to kubeadm's v1beta3 and v1beta4 alike.
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        leader-elect: "false"
        kube-api-qps: "200"
        kube-api-burst: "400"
    scheduler:
      extraArgs:
        leader-elect: "false"
"""


def addons_yaml(names: Sequence[str], schema: str) -> str:
    """`names` are catalog entries; with none, the file holds a small example."""
    for name in names:
        catalog.entry(name, None, None)
    catalog.refuse_rivals((name, None) for name in names)
    by_entry = {name.partition("@")[0]: name for name in names}
    listed = "".join(f"  - {name}\n" for name in by_entry.values())
    return _ADDONS.format(schema=schema, addons=listed or _EXAMPLE)


def kind_yaml(addons: Sequence[AddonSpec]) -> str:
    return _KIND.format(networking=_networking(addons), ports=_port_mappings(addons))


def needs_kind_config(addons: Sequence[AddonSpec]) -> bool:
    return bool(_networking(addons) or _port_mappings(addons))


def _networking(addons: Sequence[AddonSpec]) -> str:
    networks = [addon.name for addon in addons if addon.phase == "network"]
    if not networks:
        return ""
    return f"networking:\n  disableDefaultCNI: true  # {networks[0]} is the pod network\n"


def _port_mappings(addons: Sequence[AddonSpec]) -> str:
    names = (addon.catalog.partition("@")[0] for addon in addons if addon.catalog)
    ports = sorted({port for name in names for port in catalog.listing(name).ports})
    if not ports:
        return ""
    return "    extraPortMappings:  # the ingress, on localhost\n" + "".join(
        f"      - {{containerPort: {port}, hostPort: {port}, listenAddress: 127.0.0.1}}\n"
        for port in ports
    )
