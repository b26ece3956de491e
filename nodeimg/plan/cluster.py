"""The tasks and steps that concern the cluster as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from nodeimg.plan.model import Step, Task
from nodeimg.plan.readiness import Watch


@dataclass(frozen=True)
class Announce(Step):
    """Sets the node's condition AddonsReady to false."""

    do = "announce"
    remembered = False


@dataclass(frozen=True)
class AwaitApi(Step):
    """Waits until the condition is set for the first time, which shows that requests are taken."""

    do = "api"


@dataclass(frozen=True)
class AwaitNodes(Step):
    """Waits until each node that kind started passes `check`."""

    do = "nodes"
    check: str


@dataclass(frozen=True)
class AwaitDns(Step):
    do = "dns"
    remembered = False


@dataclass(frozen=True)
class RefuseDefaultNetwork(Step):
    """Fails if kind installed its own pod network."""

    do = "no_default_network"


# The last object that kind itself applies. Anything earlier would race kind and kubeadm.
_KIND_IS_DONE = Watch(
    "ConfigMap",
    "/api/v1/namespaces/local-path-storage/configmaps",
    "exists",
    ("local-path-config",),
)
_DNS_HAS_ENDPOINTS = Watch(
    "Service",
    "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
    "?labelSelector=kubernetes.io/service-name%3Dkube-dns",
    "endpoints",
    ("kube-system/kube-dns",),
)


def cluster_tasks() -> Iterator[Task]:
    """The node runs `dns` only while an addon awaits it."""
    yield Task("announce", steps=(Announce(),))
    yield Task("api", steps=(AwaitApi(),))
    yield Task("kind", needs=("api",), steps=(_KIND_IS_DONE,))
    yield Task("joined", needs=("kind",), steps=(AwaitNodes("joined"),))
    yield Task("nodes", needs=("joined", "announce"), steps=(AwaitNodes("schedulable"),))
    yield Task("dns", needs=("joined",), steps=(_DNS_HAS_ENDPOINTS, AwaitDns()))
