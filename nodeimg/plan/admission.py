"""Which objects wait for which admission webhooks.

An object waits for a webhook of its own addon that it is listed after and that matches it, unless
the webhook may need that object in order to start.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import dig, walk
from nodeimg.kube.model import Json, KubeObject, is_namespace
from nodeimg.kube.selectors import selects
from nodeimg.plan.model import Addon
from nodeimg.plan.order import Order
from nodeimg.plan.stages import is_built_in_group, is_deleted_on_success, is_workload, pod_template

_CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
# The fields by which a pod spec names what it cannot start without.
_MOUNTS = ("secret", "configMap", "persistentVolumeClaim")
_REFERENCES = (*_MOUNTS, "secretRef", "configMapRef", "secretKeyRef", "configMapKeyRef")

# A namespace and a name.
Place = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Webhook:
    configuration: KubeObject
    entry: Json

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def service(self) -> Place | None:
        service = dig(self.entry, "clientConfig", "service")
        return (service["namespace"], service["name"]) if service else None

    @property
    def rules(self) -> list[Json]:
        return self.entry.get("rules") or []

    @property
    def fails_open(self) -> bool:
        return self.entry.get("failurePolicy") == "Ignore"

    @property
    def is_broad(self) -> bool:
        """Whether it could block kind, or its own pods."""
        return any(_is_core(group) for rule in self.rules for group in rule.get("apiGroups") or ())

    def matches(self, obj: KubeObject, namespaces: Mapping[str, Json]) -> bool:
        """Whether it sees the object, or its pods, created. `namespaces` has the known labels."""
        labels = namespaces.get(obj.namespace)
        if labels is not None and not selects(self.entry.get("namespaceSelector"), labels):
            return False
        targets = [(obj.group, obj.resource.plural if obj.resource else None, obj.body)]
        if is_workload(obj):
            targets.append(("", "pods", pod_template(obj)))
        return any(
            _covers(rule, group, plural)
            and selects(self.entry.get("objectSelector"), dig(body, "metadata", "labels") or {})
            for rule in self.rules
            for group, plural, body in targets
        )


def _is_core(group: str) -> bool:
    return is_built_in_group(group) and group != "networking.k8s.io"


def _covers(rule: Json, group: str, plural: str | None) -> bool:
    def lists(key: str, *values: str) -> bool:
        return bool({"*", *values} & set(rule.get(key) or ()))

    covers_kind = plural is None or lists("resources", plural, "*/*")
    return lists("operations", "CREATE") and lists("apiGroups", group) and covers_kind


def webhooks_of(obj: KubeObject) -> list[Webhook]:
    if obj.group != "admissionregistration.k8s.io" or obj.kind not in _CONFIGURATIONS:
        return []
    return [Webhook(obj, entry) for entry in obj.body.get("webhooks") or ()]


@dataclass(eq=False)
class Gate:
    """An addon's webhooks that call one Service. It opens once they answer and act.

    `held` are first created with no rules. `waiting` has the `id` of each object that waits.
    """

    webhooks: list[Webhook]
    held: list[Webhook] = field(default_factory=list)
    waiting: set[int] = field(default_factory=set)

    @property
    def comes_with_hooks(self) -> bool:
        return any(_is_post_install(webhook.configuration) for webhook in self.webhooks)


@dataclass
class Admission:
    """One addon's `gates`. `held` names all addons' held webhooks, by configuration `id`."""

    gates: list[Gate]
    held: Mapping[int, set[str]]


def assign_webhooks(addons: Sequence[Addon], order: Order) -> dict[str, Admission]:
    """Gives each webhook to the addon that runs it, unless that one is done by then."""
    cluster = _Cluster(addons)
    owned: dict[str, dict[object, list[Webhook]]] = {a.spec.name: {} for a in addons}
    for addon in addons:
        for webhook in (webhook for obj in addon.objects for webhook in webhooks_of(obj)):
            if is_deleted_on_success(webhook.configuration) or cluster.is_dangling(webhook):
                continue
            owner, holder = addon.spec, (cluster.holder(webhook.service) or addon).spec
            is_done = holder.name in order.ancestors[owner.name] and _starts_with(holder, owner)
            if _starts_with(owner, holder) and not is_done:
                owner = holder
            key = webhook.service, _is_post_install(webhook.configuration)
            owned[owner.name].setdefault(key, []).append(webhook)

    held: dict[int, set[str]] = defaultdict(set)
    admissions = {}
    for addon in addons:
        gates = [Gate(webhooks) for webhooks in owned[addon.spec.name].values()]
        if gates:
            _fill_gates(gates, addon, cluster)
        for webhook in (webhook for gate in gates for webhook in gate.held):
            held[id(webhook.configuration)].add(webhook.name)
        admissions[addon.spec.name] = Admission(gates, held)
    return admissions


def _starts_with(addon: AddonSpec, other: AddonSpec) -> bool:
    return addon.start == "boot" or addon.name in (other.needs or ())


def _is_post_install(obj: KubeObject) -> bool:
    return "post-install" in obj.hooks


class _Cluster:
    """What all addons together bring."""

    def __init__(self, addons: Sequence[Addon]) -> None:
        self._addons = {id(obj): addon for addon in addons for obj in addon.objects}
        self.namespaces: dict[str, Json] = {}
        self._services: dict[Place | None, KubeObject] = {}
        self._workloads: dict[str, list[KubeObject]] = defaultdict(list)
        for addon in addons:
            for obj in addon.objects:
                if (obj.group, obj.kind) == ("", "Service"):
                    self._services[obj.namespace, obj.name] = obj
                elif is_workload(obj):
                    self._workloads[obj.namespace].append(obj)
                elif is_namespace(obj):
                    labels = dig(obj.body, "metadata", "labels") or {}
                    self.namespaces[obj.name] = {**labels, "kubernetes.io/metadata.name": obj.name}

    def servers(self, service: Place | None) -> list[KubeObject]:
        """The workloads whose pods a Service selects."""
        found = self._services.get(service)
        selector = dig(found.body, "spec", "selector") if found else None
        return [
            workload
            for workload in (self._workloads[found.namespace] if found and selector else ())
            if dig(workload.body, "spec", "replicas") != 0
            and selects({"matchLabels": selector}, _labels(pod_template(workload)))
        ]

    def holder(self, service: Place | None) -> Addon | None:
        """The addon with a Service's pods, or else with the Service."""
        found = [*self.servers(service), self._services.get(service)]
        return self._addons.get(id(found[0]))

    def is_dangling(self, webhook: Webhook) -> bool:
        """Whether it fails open and no addon serves it. It is then applied as any other object."""
        if not webhook.fails_open or webhook.service is None:
            return False
        service = self._services.get(webhook.service)
        if service is None:
            return True
        return bool(dig(service.body, "spec", "selector")) and not self.servers(webhook.service)


def _labels(body: Any) -> Json:
    return dig(body, "metadata", "labels") or {}


def _fill_gates(gates: Sequence[Gate], addon: Addon, cluster: _Cluster) -> None:
    objects = [obj for obj in addon.objects if not obj.hooks]
    position = {id(obj): index for index, obj in enumerate(objects)}
    has_hooks = any(map(_is_post_install, addon.objects))
    matched = {
        webhook: [obj for obj in objects if webhook.matches(obj, cluster.namespaces)]
        for gate in gates
        for webhook in gate.webhooks
    }
    makers = {gate: _makers(gate, objects, cluster) for gate in gates}
    needs = {gate: _infrastructure(gate, objects, cluster) | makers[gate] for gate in gates}
    for gate in gates:
        for webhook in () if gate.comes_with_hooks else gate.webhooks:
            # Post-install hooks come after all objects, and may be what makes the webhook work.
            if not has_hooks or (not webhook.fails_open and _has_certificate(webhook)):
                start = position.get(id(webhook.configuration), -1)
                gate.waiting |= {id(obj) for obj in matched[webhook] if position[id(obj)] > start}
        gate.waiting -= needs[gate]
    # Where something that one gate needs waits at another, the first needs what the second does.
    built_in = {id(obj) for obj in objects if is_built_in_group(obj.group)}
    for _, gate, other in product(gates, repeat=3):
        if needs[gate] & other.waiting:
            makers[gate] |= makers[other]
            needs[gate] |= makers[other] | (needs[other] & built_in)
            gate.waiting -= needs[gate]

    own = {id(obj) for obj in addon.objects}
    for gate in gates:
        for webhook in gate.webhooks:
            is_passed = any(id(obj) not in gate.waiting for obj in matched[webhook])
            is_early = id(webhook.configuration) not in own
            blocks = is_early or (is_passed and not gate.comes_with_hooks)
            if webhook.is_broad or (blocks and not webhook.fails_open):
                gate.held.append(webhook)


def _has_certificate(webhook: Webhook) -> bool:
    """Whether the configuration has its CA, or names the injector that will put it there."""
    annotations = dig(webhook.configuration.body, "metadata", "annotations") or {}
    bundle = str(dig(webhook.entry, "clientConfig", "caBundle") or "")
    # "-----BEGIN" in base64, as opposed to a stand-in such as Cg==.
    is_given = bundle.startswith("LS0tLS1CRUdJT") or webhook.service is None
    return is_given or any("inject-ca" in key for key in annotations)


def _infrastructure(gate: Gate, objects: Sequence[KubeObject], cluster: _Cluster) -> set[int]:
    """The `id` of each object that the gate's pods may depend on: most of what lies beside them."""
    service = gate.webhooks[0].service
    if service is None:
        return set()
    servers = cluster.servers(service)
    beside = [obj for obj in objects if obj.namespace == service[0] and is_workload(obj)]
    mentioned = _strings([dig(pod_template(workload), "spec") for workload in beside])
    named_groups = {
        group
        for webhook in gate.webhooks
        for rule in webhook.rules
        for group in rule.get("apiGroups") or ()
        if not _is_core(group)
    }

    def is_infrastructure(obj: KubeObject) -> bool:
        if obj.group == "rbac.authorization.k8s.io":
            return True
        if obj.group in named_groups or obj.namespace not in ("", service[0]):
            return False
        if obj.kind == "Pod":
            return any(obj is server for server in servers)
        return obj.kind not in ("ConfigMap", "Secret") or obj.name in mentioned

    return {id(obj) for obj in objects if is_infrastructure(obj)}


def _makers(gate: Gate, objects: Sequence[KubeObject], cluster: _Cluster) -> set[int]:
    """The `id` of each custom resource that may make what the gate's pods mount, or its CA.

    Such a resource names that Secret, as a Certificate does. What it names in turn counts too.
    """
    servers = cluster.servers(gate.webhooks[0].service)
    pod_specs = [dig(pod_template(server), "spec") for server in servers]
    lacking = {
        name
        for path, value in walk(pod_specs)
        if path and path[-1] in _REFERENCES
        for key in ("name", "secretName", "claimName")
        if isinstance(name := dig(value, key), str)
    } - {obj.name for obj in objects if obj.kind in ("Secret", "ConfigMap")}
    annotations = [
        dig(w.configuration.body, "metadata", "annotations") or {} for w in gate.webhooks
    ]
    names = {
        str(value).rpartition("/")[2]
        for found in annotations
        for key, value in found.items()
        if "inject" in key
    }
    custom = [obj for obj in objects if not is_built_in_group(obj.group)]
    said = {id(obj): _strings(obj.body.get("spec")) for obj in custom}
    found = [o for o in custom if o.name in names | lacking or said[id(o)] & (names | lacking)]
    makers: set[int] = set()
    while found:
        makers.update(map(id, found))
        names = set().union(*(said[id(obj)] for obj in found))
        # An Issuer names the Secret of its CA, which another Certificate makes.
        secrets = {name for obj in found for name in _secret_names(obj)}
        found = [
            obj
            for obj in custom
            if id(obj) not in makers and (obj.name in names or _secret_names(obj) & secrets)
        ]
    return makers


def _secret_names(obj: KubeObject) -> set[str]:
    return {str(value) for path, value in walk(obj.body) if path[-1:] == ("secretName",)}


def _strings(value: Iterable[Any] | None) -> set[str]:
    return {found for _, found in walk(value) if isinstance(found, str)}
