"""What the addons tell about kinds: the names that kubectl takes for them, and who acts on them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import KubeObject, is_crd

_SHORT_NAMES = {
    "CertificateSigningRequest": "csr",
    "ComponentStatus": "cs",
    "ConfigMap": "cm",
    "CronJob": "cj",
    "CustomResourceDefinition": "crd crds",
    "DaemonSet": "ds",
    "Deployment": "deploy",
    "Endpoints": "ep",
    "Event": "ev",
    "HorizontalPodAutoscaler": "hpa",
    "IPAddress": "ip",
    "Ingress": "ing",
    "LimitRange": "limits",
    "Namespace": "ns",
    "NetworkPolicy": "netpol",
    "Node": "no",
    "PersistentVolume": "pv",
    "PersistentVolumeClaim": "pvc",
    "Pod": "po",
    "PodDisruptionBudget": "pdb",
    "PriorityClass": "pc",
    "ReplicaSet": "rs",
    "ReplicationController": "rc",
    "ResourceQuota": "quota",
    "Service": "svc",
    "ServiceAccount": "sa",
    "StatefulSet": "sts",
    "StorageClass": "sc",
    "VolumeAttributesClass": "vac",
    "ClusterServiceVersion": "csv csvs",
}


@dataclass(frozen=True)
class KindNames:
    group: str
    kind: str
    plural: str
    others: tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        short = _SHORT_NAMES.get(self.kind, "").split()
        return (self.kind.lower(), self.plural, *self.others, *short)

    def is_called(self, written: str) -> bool:
        """`written` is NAME, NAME.GROUP or NAME.VERSION.GROUP, and may cut the group short."""
        word, _, rest = written.lower().partition(".")
        groups = (rest, rest.partition(".")[2]) if rest[1:2].isdigit() else (rest,)
        return word in self.words and any(self.group.startswith(group) for group in groups)


def defined_names(objects: Iterable[KubeObject]) -> dict[tuple[str, str], KindNames]:
    """The kinds that the CRDs among the objects define, by group and kind."""
    found = {}
    for crd in filter(is_crd, objects):
        group, names = str(dig(crd.body, "spec", "group")), dig(crd.body, "spec", "names")
        others = [
            dig(names, "singular"),
            *_texts(names, "shortNames"),
            *_texts(names, "categories"),
        ]
        kind, plural = str(dig(names, "kind")), str(dig(names, "plural"))
        found[group, kind] = KindNames(group, kind, plural, tuple(str(o) for o in others if o))
    return found


def names_of(obj: KubeObject) -> KindNames:
    """The plural of a kind that no addon defines is a guess."""
    word = obj.kind.lower()
    if obj.resource:
        return KindNames(obj.group, obj.kind, obj.resource.plural)
    return KindNames(obj.group, obj.kind, f"{word}s", (f"{word}es", f"{word[:-1]}ies"))


@dataclass(frozen=True)
class Grant:
    """One rule of a role."""

    groups: Collection[str]
    resources: Collection[str]
    verbs: Collection[str]

    def allows_create(self, group: str, plural: str) -> bool:
        return all(
            wanted in granted or "*" in granted
            for wanted, granted in (
                (group, self.groups),
                (plural, self.resources),
                ("create", self.verbs),
            )
        ) or (group in self.groups and plural in self.resources and "patch" in self.verbs)

    @property
    def writes_status(self) -> bool:
        return any(verb in self.verbs for verb in ("update", "patch", "*")) and any(
            resource == "*" or resource.endswith("/status") for resource in self.resources
        )


def grants(objects: Iterable[KubeObject]) -> Iterator[Grant]:
    for obj in objects:
        if obj.group != "rbac.authorization.k8s.io":
            continue
        if dig(obj.body, "roleRef", "name") in ("cluster-admin", "admin", "edit"):
            yield Grant(["*"], ["*"], ["*"])
        for _, rule in items_at(obj.body, "rules"):
            yield Grant(*(_texts(rule, key) for key in ("apiGroups", "resources", "verbs")))


def _texts(value: object, key: str) -> list[str]:
    found = dig(value, key)
    return [str(item) for item in found] if isinstance(found, list) else []
