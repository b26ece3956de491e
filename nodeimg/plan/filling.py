"""What the node fills into an addon's files: values of the cluster, and inputs."""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson

from nodeimg.kube.model import KubeObject
from nodeimg.plan import scripts
from nodeimg.plan.model import Addon, Step, Task
from nodeimg.support.errors import Location, Problem
from nodeimg.support.placeholders import facts_in, inputs_in, may_be_filled
from nodeimg.support.spelling import did_you_mean

# Each declared input's default, or None for one that is required.
Inputs = Mapping[str, str | None]


@dataclass(frozen=True)
class Fill(Step):
    """Fills the `files`, or fails if one of the `facts` or `inputs` has no value.

    `with_inputs` are those of the files that hold inputs.
    """

    do = "fill"
    remembered = False
    files: tuple[str, ...]
    facts: tuple[str, ...]
    inputs: tuple[str, ...]
    with_inputs: tuple[str, ...]


def fillable(addon: Addon, inputs: Inputs) -> tuple[Addon, set[str]]:
    """The addon in a form that the node can fill, and the inputs that its script uses."""
    if not inputs:
        return addon, set()
    addon = replace(addon, objects=tuple(with_inputs_as_text(obj) for obj in addon.objects))
    if addon.spec.script is None:
        return addon, set()
    script, used = scripts.with_variables(addon.spec.script, inputs)
    return replace(addon, spec=replace(addon.spec, script=script)), used


def fill_step(files: Mapping[str, bytes], inputs: Inputs, of_script: Collection[str]) -> Fill:
    texts = {path: data.decode() for path, data in files.items() if may_be_filled(data)}
    used = {
        path: inputs.keys() & inputs_in(text) for path, text in texts.items() if path[-3:] != ".sh"
    }
    return Fill(
        tuple(texts),
        tuple(sorted({fact for text in texts.values() for fact in facts_in(text)})),
        tuple(sorted(set(of_script).union(*used.values()))),
        tuple(path for path, names in used.items() if names),
    )


def with_filling(addon: str, tasks: Sequence[Task], fill: Fill) -> list[Task]:
    """The filling waits for no other addon, so a missing input shows at once."""
    if not fill.files and not fill.inputs:
        return list(tasks)
    first = Task(f"{addon}/fill", addon, steps=(fill,))
    return [first, *(replace(task, needs=(*task.needs, first.id)) for task in tasks)]


def default_files(addon: str, fill: Fill, inputs: Inputs) -> dict[str, bytes]:
    defaults = {name: inputs[name] for name in fill.inputs}
    return {
        f"inputs/{addon}/{n}": text.encode() for n, text in defaults.items() if text is not None
    }


def with_inputs_as_text(obj: KubeObject) -> KubeObject:
    """Moves a Secret's inputs, bare or in base64, to `stringData`, which the server encodes."""
    data = obj.body.get("data")
    if (obj.group, obj.kind) != ("", "Secret") or not isinstance(data, dict):
        return obj
    moved = {}
    for key, value in data.items():
        text = str(value)
        with suppress(ValueError):
            # What a chart has left in base64 is its own text.
            text = text if inputs_in(text) or obj.from_chart else base64.b64decode(text).decode()
        if inputs_in(text):
            moved[key] = text
    given = obj.body.get("stringData") or {}
    if not moved or not isinstance(given, dict):
        return obj
    kept = {key: value for key, value in data.items() if key not in moved}
    return replace(obj, body={**obj.body, "data": kept, "stringData": moved | given})


def check_inputs(addon: Addon, inputs: Inputs) -> Iterator[Problem]:
    spec, label = addon.spec, f"addon {addon.spec.name}"
    for obj in map(with_inputs_as_text, addon.objects):
        if b"${input." in (text := orjson.dumps(obj.body)):
            yield from _undeclared(text.decode(), inputs, obj.at, str(obj))
            shown = [obj.api_version, obj.kind, obj.name, obj.namespace, *_keys(obj.body)]
            yield from _shown(" ".join(shown), inputs, obj.at, str(obj))
    for wait in spec.extra_waits:
        yield from _shown(repr(wait), inputs, wait.at or spec.at, label)
    yield from _undeclared(spec.script or "", inputs, spec.at, label)
    for match, inside in scripts.uses(spec.script or "", inputs) if inputs else ():
        if inside == scripts.QUOTED_DOCUMENT:
            yield Problem(
                f"the script has {match[0]} in a quoted here-document, which stays as it is",
                spec.at,
                "Write <<EOF with no quotes, or put the text in a manifest.",
                label,
            )


def _undeclared(text: str, inputs: Inputs, at: Location, subject: str) -> Iterator[Problem]:
    """In a file with no inputs, such text may well belong to another tool."""
    for name in dict.fromkeys(name for name in inputs_in(text) if name not in inputs):
        remedy = did_you_mean(name, inputs) or "Declare it under `inputs`."
        yield Problem(
            f"${{input.{name}}} is not declared" + ("" if inputs else ", so it stays as it is"),
            at,
            f"{remedy} To keep the text, write $${{input.{name}}}.",
            subject,
            severity="error" if inputs else "warning",
        )


def _shown(text: str, inputs: Inputs, at: Location, subject: str) -> Iterator[Problem]:
    for name in sorted(inputs.keys() & inputs_in(text)):
        yield Problem(
            f"${{input.{name}}} cannot be in a name, a key or a `wait`, as messages show those",
            at,
            "Use a variable there.",
            subject,
        )


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _keys(item)
