"""One addon's tasks.

    define -> install -> admit -> … -> ready

`define` applies Namespaces and CRDs, `install` the rest, and `admit` what waits for the addon's own
webhooks. Each collection is watched by a task of its own, so that any failure shows at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from nodeimg.kube.model import KubeObject
from nodeimg.plan.apply import apply, collection_of, grouped, run_hooks
from nodeimg.plan.cluster import RefuseDefaultNetwork
from nodeimg.plan.model import Addon, Await, Pause, Script, Send, Step, Task, concerning
from nodeimg.plan.readiness import Conditions, check_of, extra_wait, recount, served, watch
from nodeimg.plan.requests import Requests
from nodeimg.plan.stages import Stage, is_crd, needs_pod_network, stage_of
from nodeimg.plan.webhooks import Webhook, activate, subjects

# The API server compiles new admission policies once a second.
_POLICY_DELAY = 1.2


class AddonTasks:
    """Collects `tasks`, and the files that they send in `requests`."""

    def __init__(self, addon: Addon, webhooks: Sequence[Webhook], conditions: Conditions) -> None:
        self._spec = addon.spec
        self._webhooks = webhooks
        self._conditions = conditions
        self._definitions = [o for o in addon.objects if stage_of(o) is Stage.DEFINITIONS]
        self._objects = [o for o in addon.objects if stage_of(o) is not Stage.DEFINITIONS]
        self._before_network: list[str] = []
        self.requests = Requests(addon.spec.name)
        self.tasks: list[Task] = []

    def define(self, needs: Iterable[str]) -> str:
        steps: list[Step] = [RefuseDefaultNetwork()] if self._spec.phase == "network" else []
        steps += apply(self._definitions, self.requests, awaited=False)
        if probes := [probe for obj in self._definitions if is_crd(obj) for probe in served(obj)]:
            steps.append(Send(tuple(probes)))
        return self._add("define", needs, steps)

    def install(self, needs: Iterable[str], built_ins: Iterable[str]) -> None:
        plain = [obj for obj in self._objects if not obj.hooks]
        early, late, bindings = self._split([obj for obj in plain if obj.resource])

        steps: list[Step] = [Await(name) for name in built_ins]
        steps += self._hooks("pre-install")
        steps += apply(early, self.requests, self._spec.wait)
        steps += self._script()
        installed = self._add("install", needs, steps)

        steps = activate(self._webhooks, self._spec.wait, self.requests)
        if bindings:
            steps += [Await("joined"), *apply(bindings, self.requests, awaited=False)]
            steps.append(Pause(_POLICY_DELAY, about=tuple(bindings)))
        steps += apply(late, self.requests, self._spec.wait)
        admitted = self._add("admit", [installed], steps, on_pod_network=True)

        hooks = self._hooks("post-install")
        self._add("hooks", [installed], hooks, on_pod_network=True)
        self._watch(early, installed)
        self._watch(late, admitted, on_pod_network=True)
        for batch in grouped((obj for obj in plain if not obj.resource), collection_of).values():
            steps = [*apply(batch, self.requests, awaited=False), *self._readiness(batch)]
            self._add(f"apply {batch[0].kind}", [admitted], steps, on_pod_network=True)
        for wait in self._spec.extra_waits:
            steps = [extra_wait(wait, self._spec)]
            self._add(f"wait {wait.resource}", [installed], steps, on_pod_network=True)

        everything = [task.id for task in self.tasks]
        self._add("usable", self._before_network if self._spec.phase == "network" else everything)
        self._add("ready", everything)

    def _split(
        self, objects: Sequence[KubeObject]
    ) -> tuple[list[KubeObject], list[KubeObject], list[KubeObject]]:
        """What is applied at once, what waits for the webhooks, and admission policy bindings."""
        subject = {id(obj) for obj in subjects(objects, self._webhooks)}
        own_crds = {obj.name for obj in self._definitions if is_crd(obj) and self._webhooks}

        def part(obj: KubeObject) -> str:
            if obj.kind.endswith("AdmissionPolicyBinding"):
                return "bindings"
            is_own = obj.resource and f"{obj.resource.plural}.{obj.group}" in own_crds
            return "late" if is_own or id(obj) in subject else "early"

        parts = grouped(objects, part)
        return parts.get("early", []), parts.get("late", []), parts.get("bindings", [])

    def _script(self) -> list[Step]:
        if self._spec.script is None:
            return []
        file = self.requests.store("manifests", "script", self._spec.script.encode(), "sh")
        return [Await("joined"), Script(file)]

    def _hooks(self, event: str) -> list[Step]:
        """A hook that changed needs the others again, as they may have been deleted since."""
        hooks = [obj for obj in self._objects if event in obj.hooks]
        return concerning(hooks, run_hooks(hooks, event, self.requests))

    def _watch(
        self, objects: Sequence[KubeObject], applied: str, on_pod_network: bool = False
    ) -> None:
        def key(obj: KubeObject) -> tuple[object, bool]:
            in_network_phase = self._spec.phase == "network"
            return collection_of(obj), in_network_phase and needs_pod_network(obj)

        for (_, late), batch in grouped(objects, key).items():
            if steps := self._readiness(batch):
                self._add(f"watch {batch[0].kind}", [applied], steps, on_pod_network or late)

    def _readiness(self, batch: Sequence[KubeObject]) -> list[Step]:
        check = check_of(batch[0], self._conditions)
        if not self._spec.wait or check is None:
            return []
        steps = watch(batch, check, self.requests)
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
