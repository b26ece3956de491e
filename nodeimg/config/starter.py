"""The text of the files that a new project starts from."""

from __future__ import annotations

from collections.abc import Sequence

from nodeimg.config import catalog
from nodeimg.config.model import AddonSpec

_ADDONS = """\
# yaml-language-server: $schema=./{schema}

# `nodeimg up` makes a cluster from this file. Run it again after a change to apply that change.

# Without this line, `up` takes the Kubernetes that your kind does, and addons.lock keeps it.
# kubernetes: "1.34"

addons:
{addons}\
  # - cert-manager                  # built in: `nodeimg catalog` lists them
  # - manifests/                    # a file, folder or glob
  # - https://example.com/app.yaml
  # - name: shop
  #   namespace: shop
  #   helm: {{chart: charts/shop, values: {{replicas: 1}}}}
  #   start: manual                 # only with `nodeimg up --with shop`

# Secrets stay out of the image: write ${{input.token}}, and give it with `--input token=VALUE`.
# inputs:
#   token: {{}}

# The images that the addons run are preloaded on every node.
# images:
#   local: ["myorg/*:dev"]          # your own builds, from Docker
#   extra: [busybox:1.37]           # though no manifest names it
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
