"""One addon's tasks.

    define -> install -> admit -> apply -> hooks -> release -> ready

`define` applies Namespaces and CRDs, and `install` all else that can go at once. An `admit` task
waits for the webhooks behind one Service, and an `apply` task holds objects that need more than
`install`. Each collection is watched by a task of its own, so that any failure shows at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from nodeimg.kube.fields import dig
from nodeimg.kube.model import KubeObject, is_crd
from nodeimg.plan.admission import Admission, Gate
from nodeimg.plan.apply import Applier, collection_of, grouped, locate
from nodeimg.plan.cluster import RefuseDefaultNetwork
from nodeimg.plan.model import Addon, Await, Pause, Script, Step, Task
from nodeimg.plan.readiness import Readiness, extra_wait, recount, served, watch
from nodeimg.plan.requests import Requests
from nodeimg.plan.stages import Stage, needs_pod_network, stage_of
from nodeimg.plan.webhooks import open_gate

# The API server compiles new admission policies once a second.
_POLICY_DELAY = 1.2


class AddonTasks:
    """Collects `tasks`, and the files that they send in `requests`."""

    def __init__(self, addon: Addon, admission: Admission, readiness: Readiness) -> None:
        self._addon = addon
        self._spec = addon.spec
        self._gates = admission.gates
        self._readiness = readiness
        self._definitions = [o for o in addon.objects if stage_of(o) is Stage.DEFINITIONS]
        self._objects = [o for o in addon.objects if stage_of(o) is not Stage.DEFINITIONS]
        self._crds = list(filter(is_crd, self._definitions))
        self._converted = {crd.name for crd in self._crds if _conversion(crd) is not None}
        self._before_network: list[str] = []
        self.requests = Requests(addon.spec.name)
        self._applier = Applier(self.requests, admission.held)
        self.tasks: list[Task] = []

    def define(self, needs: Iterable[str]) -> str:
        steps: list[Step] = [RefuseDefaultNetwork()] if self._spec.phase == "network" else []
        steps += self._applier.apply(self._definitions)
        steps += served([crd for crd in self._crds if not _may_await_injector(crd)])
        return self._add("define", needs, steps)

    def install(self, needs: Iterable[str], built_ins: Iterable[str]) -> None:
        batches = grouped((obj for obj in self._objects if not obj.hooks), self._obstacles)
        early = batches.pop(((), None), [])

        steps: list[Step] = [Await(name) for name in built_ins]
        steps += self._applier.run_hooks(self._objects, "pre-install")
        steps += self._applier.apply(early, self._is_awaited)
        steps += self._script()
        installed = self._add("install", needs, steps)
        self._watch(early, installed)

        opened = {g: self._admit(g, installed) for g in self._gates if not g.comes_with_hooks}
        applied = [
            self._apply_later(batch, [installed, *(opened[gate] for gate in gates)])
            for (gates, _), batch in batches.items()
        ]
        hooks = self._applier.run_hooks(self._objects, "post-install")
        hooked = self._add("hooks", [installed, *applied], hooks, on_pod_network=True)
        for gate in (gate for gate in self._gates if gate.comes_with_hooks):
            self._admit(gate, hooked)
        if self._addon.release is not None:
            steps = [self.requests.release(self._addon.release)]
            self._add("release", [hooked], steps, on_pod_network=True)
        for wait in self._spec.extra_waits:
            steps = [extra_wait(wait, self._spec)]
            self._add(f"wait {wait.resource}", [installed], steps, on_pod_network=True)

        everything = [task.id for task in self.tasks]
        self._add("usable", self._before_network if self._spec.phase == "network" else everything)
        # The injector may be a later addon, so only the verdict waits for these.
        if steps := served(list(filter(_may_await_injector, self._crds))):
            everything.append(self._add("serve", [installed], steps))
        self._add("ready", everything)

    def _obstacles(self, obj: KubeObject) -> tuple[tuple[Gate, ...], object]:
        """The gates that the object waits at, and what else it may have to wait for."""
        gates = tuple(gate for gate in self._gates if id(obj) in gate.waiting)
        if obj.resource is None:
            return gates, collection_of(obj)
        if (crd := f"{obj.resource.plural}.{obj.group}") in self._converted:
            return gates, crd
        return gates, "nodes" if _is_policy_binding(obj) else None

    def _admit(self, gate: Gate, needs: str) -> str:
        probe = self._spec.wait and not all(
            self._readiness.ignores(webhook.configuration, self._spec) for webhook in gate.webhooks
        )
        steps = open_gate(gate, self._gates.index(gate), probe, self._applier)
        return self._add("admit webhooks", [needs], steps, on_pod_network=True)

    def _apply_later(self, batch: Sequence[KubeObject], needs: Iterable[str]) -> str:
        steps = list(self._applier.apply(batch, self._is_awaited))
        if _is_policy_binding(batch[0]):
            # A policy could refuse what kind and kubeadm do until every node has joined.
            steps = [Await("joined"), *steps, Pause(_POLICY_DELAY, about=tuple(batch))]
        applied = self._add(f"apply {batch[0].kind}", needs, steps, on_pod_network=True)
        self._watch(batch, applied, on_pod_network=True)
        return applied

    def _script(self) -> list[Step]:
        if self._spec.script is None:
            return []
        file = self.requests.store("manifests", "script", self._spec.script.encode(), "sh")
        return [Await("joined"), Script(file)]

    def _is_awaited(self, obj: KubeObject) -> bool:
        return self._readiness.check_of(obj, self._spec) is not None

    def _watch(
        self, objects: Sequence[KubeObject], applied: str, on_pod_network: bool = False
    ) -> None:
        def key(obj: KubeObject) -> tuple[object, bool]:
            in_network_phase = self._spec.phase == "network"
            # A finished Job may be gone, so a change to another must not have it watched again.
            alone = obj.name if obj.kind == "Job" else None
            return (collection_of(obj), alone), in_network_phase and needs_pod_network(obj)

        for (_, late), batch in grouped(filter(self._is_awaited, objects), key).items():
            steps = self._watch_steps(batch)
            self._add(f"watch {batch[0].kind}", [applied], steps, on_pod_network or late)

    def _watch_steps(self, batch: Sequence[KubeObject]) -> list[Step]:
        check = str(self._readiness.check_of(batch[0], self._spec))
        steps = [*locate(batch[0]), *watch(batch, check, self.requests)]
        if check != "DaemonSet":
            return steps
        nodes = "nodes" if self._spec.phase == "addons" or needs_pod_network(batch[0]) else "joined"
        return [Await(nodes), recount(batch, self.requests), *steps]

    def _add(
        self,
        name: str,
        needs: Iterable[str],
        steps: Iterable[Step] = (),
        on_pod_network: bool = False,
    ) -> str:
        """`on_pod_network`: the task may need that network, so no network addon waits for it."""
        if " " in name:
            name = f"{name} {len(self.tasks)}"
        task = Task(f"{self._spec.name}/{name}", self._spec.name, tuple(needs), steps=tuple(steps))
        self.tasks.append(task)
        if not on_pod_network:
            self._before_network.append(task.id)
        return task.id


def _conversion(crd: KubeObject) -> object:
    return dig(crd.body, "spec", "conversion", "webhook")


def _may_await_injector(crd: KubeObject) -> bool:
    """The server does not serve a CRD while its caBundle is a stand-in, such as Cg==."""
    return bool(dig(_conversion(crd), "clientConfig", "caBundle"))


def _is_policy_binding(obj: KubeObject) -> bool:
    return obj.kind.endswith("AdmissionPolicyBinding")
