"""Tasks as JSON, with the key under which the node remembers each step and each API call."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields

import orjson

from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.model import ApiCall, Send, Step, Task


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else orjson.dumps(value)
    return hashlib.sha256(data).hexdigest()[:20]


class Keys:
    """Serves one addon, whose `files` the steps name."""

    def __init__(self, addon: str, files: Mapping[str, bytes], tasks: Sequence[Task]) -> None:
        self._addon = addon
        self._tasks = tasks
        self._files = {path: digest(data) for path, data in files.items()}
        self._whole = digest(self._files)
        self._objects: dict[int, str] = {}
        self._groups: dict[int, str] = {}
        self._seen: Counter[str] = Counter()

    def tasks(self) -> list[Json]:
        return [
            {
                "id": task.id,
                "addon": task.addon,
                "needs": task.needs,
                "after": task.after,
                "steps": [self._step(step) for step in task.steps],
            }
            for task in self._tasks
        ]

    def _step(self, step: Step) -> Json:
        if isinstance(step, Send):
            return {"do": step.do, "calls": [self._keyed(call, step.about) for call in step.calls]}
        return {"do": step.do, **(self._keyed(step) if step.remembered else _fields(step))}

    def _keyed(self, part: Step | ApiCall, about: tuple[KubeObject, ...] = ()) -> Json:
        written = _fields(part)
        content = {**written, "file": self._files.get(written.get("file", ""))}
        about = about or part.about
        subject = self._of_objects(about) if about else self._whole
        key = digest([self._addon, type(part).__name__, content, subject])
        self._seen[key] += 1
        return {**written, "key": digest([key, self._seen[key]])}

    def _of_objects(self, objects: tuple[KubeObject, ...]) -> str:
        if id(objects) not in self._groups:
            for obj in objects:
                if id(obj) not in self._objects:
                    self._objects[id(obj)] = digest(obj.body)
            self._groups[id(objects)] = digest([self._objects[id(obj)] for obj in objects])
        return self._groups[id(objects)]


def _fields(part: Step | ApiCall) -> Json:
    return {f.name: getattr(part, f.name) for f in fields(part) if f.name != "about"}
