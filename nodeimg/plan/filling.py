"""What the node fills into an addon's files before it uses them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodeimg.plan.model import Step, Task
from nodeimg.support.placeholders import facts_in, may_hold_fact


@dataclass(frozen=True)
class Fill(Step):
    """Fills the `files`, or fails if one of the `facts` has no value in this cluster."""

    do = "fill"
    remembered = False
    files: tuple[str, ...]
    facts: tuple[str, ...]


def with_filling(addon: str, tasks: Sequence[Task], files: Mapping[str, bytes]) -> list[Task]:
    templates = {path: data for path, data in files.items() if may_hold_fact(data)}
    if not templates:
        return list(tasks)
    facts = sorted({fact for data in templates.values() for fact in facts_in(data.decode())})
    fill = Task(f"{addon}/fill", addon, steps=(Fill(tuple(templates), tuple(facts)),))
    return [fill, *(replace(task, needs=(*task.needs, fill.id)) for task in tasks)]
