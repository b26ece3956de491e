"""What `wait` and the final pass look at, as node/lib/look.jq reads it.

Unlike an addon's steps, these checks run when every addon has been applied. So they can ask for
what a later addon brings, such as an address or a storage class.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import orjson

from nodeimg.config.model import AddonSpec
from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import Json, KubeObject, is_crd
from nodeimg.plan.admission import Admission
from nodeimg.plan.kinds import grants
from nodeimg.plan.model import Addon
from nodeimg.plan.paths import group_path
from nodeimg.plan.readiness import Readiness, extra_wait
from nodeimg.plan.stages import is_built_in_group, is_workload, pod_template

_LOAD_BALANCERS = "load balancers"
_ADDRESS_POOLS = {
    ("metallb.io", "IPAddressPool"),
    ("cilium.io", "CiliumLoadBalancerIPPool"),
    ("purelb.io", "ServiceGroup"),
    ("network.kubesphere.io", "Eip"),
}
_ADDRESS_IMAGES = re.compile(r"kube-vip-cloud-provider|kube-loxilb|cloud-provider-kind")
_NO_CONTROLLER = "no addon brings its controller"
_RULES = {
    ("", "PersistentVolumeClaim"): "PersistentVolumeClaim",
    ("apiregistration.k8s.io", "APIService"): "APIService",
    ("gateway.networking.k8s.io", "Gateway"): "Gateway",
    ("gateway.networking.k8s.io", "GatewayClass"): "Accepted",
    ("operators.coreos.com", "ClusterServiceVersion"): "ClusterServiceVersion",
    ("operators.coreos.com", "Subscription"): "Subscription",
}
# A `wait` entry for something that has run its course, which may since have been removed.
_ONE_OFF = re.compile(r"^jobs?\b|=(Succeeded|Completed?)$", re.IGNORECASE)
_DNS = {
    "kind": "Service",
    "api": "/api/v1",
    "plural": "services",
    "namespace": "kube-system",
    "name": "kube-dns",
    "check": "dns",
}


def checks_of(addons: Sequence[Addon], admissions: Mapping[str, Admission]) -> Mapping[str, Json]:
    """Each addon's checks, by its name."""
    maker = _Checks(addons)
    return {addon.spec.name: maker.of(addon, admissions[addon.spec.name]) for addon in addons}


def unwatched(files: Mapping[str, bytes]) -> list[tuple[str, str, str]]:
    """Each as addon, object and reason. In a cluster, an object's status may add a check."""
    addons = [orjson.loads(data) for path, data in files.items() if path.startswith("checks/")]
    provided = {name for addon in addons for name in addon["checks"]["provides"]}
    found = []
    for addon in addons:
        name, checks = addon["name"], addon["checks"]
        found += [(name, e["object"], e["unwatched"]) for e in checks["unwatched"]]
        for check in checks["objects"]:
            lacks = "requires" in check and check["requires"] not in provided
            if lacks or (check["check"] == "conditions" and check["plural"]):
                path = "/".join(filter(None, (check["namespace"], check["name"])))
                found.append((name, f"{check['kind']} {path}", check["otherwise"]))
    return found


class _Checks:
    def __init__(self, addons: Sequence[Addon]) -> None:
        self._readiness = Readiness(obj for addon in addons for obj in addon.objects)
        self._names = {addon.spec.name for addon in addons}
        self._statuses: dict[tuple[str, str], object] = {}
        for crd in (obj for addon in addons for obj in addon.objects if is_crd(obj)):
            group, kind = dig(crd.body, "spec", "group"), dig(crd.body, "spec", "names", "kind")
            for _, version in items_at(crd.body, "spec", "versions"):
                status = dig(version, "schema", "openAPIV3Schema", "properties", "status")
                self._statuses.setdefault((f"{group}/{version['name']}", kind), status)

    def of(self, addon: Addon, admission: Admission) -> Json:
        spec, objects, left_out = addon.spec, [], []
        lasting = [obj for obj in addon.objects if not obj.hooks]
        for obj in lasting:
            rules = list(self._rules(obj))
            if self._readiness.ignores(obj, spec):
                left_out.append({"object": str(obj), "unwatched": "`ignore` exempts it"})
            elif not spec.wait and (rules or is_workload(obj)):
                left_out.append({"object": str(obj), "unwatched": "its addon has `wait: false`"})
            elif not rules and not is_built_in_group(obj.group):
                left_out.append({"object": str(obj), "unwatched": "its kind has no status"})
            else:
                objects += [_entry(obj) | rule for rule in rules]
        objects += self._webhooks(spec, admission)
        if "dns" in (spec.needs or ()) and "dns" not in self._names:
            objects.append(_DNS)
        waits = (extra_wait(wait, spec) for wait in spec.extra_waits)
        return {
            "objects": objects,
            "releases": list(_releases(lasting)) if spec.wait else [],
            "waits": [
                {key: getattr(wait, key) for key in ("resource", "namespace", "selector", "goal")}
                for wait in waits
                if not _ONE_OFF.search(f"{wait.resource} {wait.goal}")
            ],
            "provides": sorted(set(_provided(addon))),
            "unwatched": left_out,
        }

    def _rules(self, obj: KubeObject) -> Iterator[Json]:
        """`requires` names what an addon must provide; without it, `otherwise` is reported."""
        kind = (obj.group, obj.kind)
        if kind == ("batch", "Job"):
            return
        if kind == ("", "Pod"):
            ends = dig(obj.body, "spec", "restartPolicy") in ("Never", "OnFailure")
            yield {"check": "Pod", "optional": ends}
        elif is_workload(obj):
            yield {"check": obj.kind}
        elif kind == ("", "Service") and dig(obj.body, "spec", "type") == "LoadBalancer":
            otherwise = "no addon gives it an address"
            wanted = dig(obj.body, "spec", "loadBalancerClass") or _LOAD_BALANCERS
            yield {"check": "LoadBalancer", "requires": wanted, "otherwise": otherwise}
        elif is_built_in_group(obj.group):
            yield from ({"check": _RULES[kind]},) if kind in _RULES else ()
        elif kind in _RULES:
            yield {"check": _RULES[kind], "requires": obj.group, "otherwise": _NO_CONTROLLER}
        elif printed := self._readiness.printed_condition(obj):
            yield {"check": printed}
        else:
            yield from self._condition_rules(obj)

    def _condition_rules(self, obj: KubeObject) -> Iterator[Json]:
        status = self._statuses.get((obj.api_version, obj.kind))
        conditions = dig(status, "properties", "conditions")
        if re.search(rb"\bReady\b", orjson.dumps(conditions)):
            yield {"check": "Ready", "requires": obj.group, "otherwise": _NO_CONTROLLER}
            return
        # Such an object may be a one-off, which its controller removes.
        rule = {"check": "conditions", "optional": True, "otherwise": "it has no Ready condition"}
        if conditions:
            yield rule | {"requires": obj.group}
        elif status or not obj.resource:
            yield rule

    def _webhooks(self, spec: AddonSpec, admission: Admission) -> Iterator[Json]:
        """One for each Service that a configuration calls."""
        for gate in admission.gates if spec.wait else ():
            for webhook in {id(w.configuration): w for w in gate.webhooks if w.service}.values():
                if not self._readiness.ignores(webhook.configuration, spec):
                    yield _entry(webhook.configuration) | {
                        "check": "webhook",
                        "webhook": webhook.name,
                    }


def _entry(obj: KubeObject) -> Json:
    entry = {
        "kind": obj.kind,
        "api": group_path(obj.api_version),
        "plural": obj.resource and obj.resource.plural,
        "namespace": obj.namespace,
        "name": obj.name,
    }
    return entry | {"release": asdict(release)} if (release := _release_of(obj)) else entry


@dataclass(frozen=True)
class _Release:
    name: str
    namespace: str


def _release_of(obj: KubeObject) -> _Release | None:
    name, namespace = (
        dig(obj.body, "metadata", "annotations", f"meta.helm.sh/release-{key}")
        for key in ("name", "namespace")
    )
    return _Release(name, namespace) if obj.from_chart and name and namespace else None


def _releases(objects: Sequence[KubeObject]) -> Iterator[Json]:
    for release in dict.fromkeys(filter(None, map(_release_of, objects))):
        yield asdict(release) | {"workloads": [str(obj) for obj in objects if is_workload(obj)]}


def _provided(addon: Addon) -> Iterator[str]:
    """Addresses, and the API groups whose status one of the addon's workloads may write."""
    workloads = [obj for obj in addon.objects if is_workload(obj) and obj.kind != "Job"]
    containers = (
        c for obj in workloads for _, c in items_at(pod_template(obj), "spec", "containers")
    )
    if any(_ADDRESS_IMAGES.search(str(container.get("image"))) for container in containers) or any(
        (obj.group, obj.kind) in _ADDRESS_POOLS and dig(obj.body, "spec", "autoAssign") is not False
        for obj in addon.objects
    ):
        yield _LOAD_BALANCERS
    if not workloads:
        return
    for grant in grants(addon.objects):
        if not grant.writes_status:
            continue
        yield from (group for group in grant.groups if not is_built_in_group(group))
        # Argo CD may write anything, and is the controller of only the kinds that it brings.
        if "*" in grant.groups:
            yield from (dig(obj.body, "spec", "group") for obj in addon.objects if is_crd(obj))
