"""Tasks as JSON, with the key under which the node remembers each step and each API call.

A key is a digest of content. It ends in `+${given.NAME}` for each input that it depends on, which
the node fills with a digest of the value that it was given.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import orjson

from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import ApiCall, Send, Step, Task
from nodeimg.support.placeholders import inputs_in


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else orjson.dumps(value)
    return hashlib.sha256(data).hexdigest()[:20]


def with_inputs(key: str, inputs: Iterable[str]) -> str:
    return key + "".join(f"+${{given.{name}}}" for name in sorted(inputs))


@dataclass(frozen=True)
class Content:
    digest: str
    inputs: frozenset[str]


class Keys:
    """Serves one addon. `inputs` are those that it uses, with their defaults."""

    def __init__(
        self, addon: str, files: Mapping[str, bytes], inputs: Mapping[str, str | None]
    ) -> None:
        self._addon, self._inputs = addon, inputs
        self.files = {path: self._content(data) for path, data in files.items()}
        self.whole = Content(self._joined(self.files.values()).digest, frozenset(inputs))
        # By the `id` of an object: the keys of the steps that are about it.
        self.about: dict[int, list[str]] = defaultdict(list)
        self._objects: dict[int, Content] = {}
        self._groups: dict[int, Content] = {}
        self._seen: Counter[str] = Counter()

    def write(self, tasks: Sequence[Task]) -> list[Json]:
        return [
            {
                "id": task.id,
                "addon": task.addon,
                "needs": task.needs,
                "after": task.after,
                "steps": [self._step(step) for step in task.steps],
            }
            for task in tasks
        ]

    def of_object(self, obj: KubeObject) -> Content:
        if id(obj) not in self._objects:
            self._objects[id(obj)] = self._content(orjson.dumps(obj.body))
        return self._objects[id(obj)]

    def _step(self, step: Step) -> Json:
        if isinstance(step, Send):
            return {"do": step.do, "calls": [self._keyed(call, step.about) for call in step.calls]}
        return {"do": step.do, **(self._keyed(step) if step.remembered else _fields(step))}

    def _keyed(self, part: Step | ApiCall, about: tuple[KubeObject, ...] = ()) -> Json:
        written = _fields(part)
        about = about or part.about
        if about and id(about) not in self._groups:
            self._groups[id(about)] = self._joined([self.of_object(obj) for obj in about])
        parts = [self._groups[id(about)] if about else self.whole]
        if file := self.files.get(written.get("file", "")):
            parts.append(file)
        content = self._joined(parts)
        key = digest([self._addon, type(part).__name__, {**written, "file": ""}, content.digest])
        self._seen[key] += 1
        key = with_inputs(digest([key, self._seen[key]]), content.inputs)
        for obj in about:
            if obj.group in ("apps", "batch") or obj.kind == "Pod":
                self.about[id(obj)].append(key)
        return {**written, "key": key}

    def _content(self, data: bytes) -> Content:
        may_hold_one = self._inputs and b"${input." in data
        names = sorted(self._inputs.keys() & inputs_in(data.decode())) if may_hold_one else []
        defaults = [self._inputs[name] for name in names]
        return Content(digest([digest(data), defaults]), frozenset(names))

    @staticmethod
    def _joined(parts: Iterable[Content]) -> Content:
        parts = list(parts)
        inputs = frozenset(name for part in parts for name in part.inputs)
        return Content(digest([part.digest for part in parts]), inputs)


def _fields(part: Step | ApiCall) -> Json:
    return {f.name: getattr(part, f.name) for f in fields(part) if f.name != "about"}
