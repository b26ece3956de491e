"""What `build` and `render` say at the end."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nodeimg.cli.output import counted, human_size, print_problems, problem_json, say

if TYPE_CHECKING:
    from nodeimg.image.build import Build
    from nodeimg.image.model import Blueprint
    from nodeimg.oci.model import Image
    from nodeimg.support.lock import Lock

_MAX_LISTED = 20


@dataclass(frozen=True)
class Summary:
    build: Build
    lock: Lock
    seconds: float

    def as_json(self) -> dict[str, object]:
        base, first = self.build.config.base, self.build.targets[0]
        return {
            "base": {
                **_image_json(first.base.image),
                "kubernetes": base.kubernetes,
                "reason": base.reason,
                "local": first.base.engine_id is not None,
            },
            "platforms": [
                {"platform": str(blueprint.base.platform), "addedBytes": _added(blueprint)}
                for blueprint in self.build.blueprints
            ],
            "addons": [
                {"name": addon.name, "phase": addon.phase, "objects": addon.objects}
                for addon in self.build.bundle.addons
            ],
            "images": [_image_json(image) for image in first.images.values()],
            "imageCandidates": list(self.build.bundle.image_candidates),
            "problems": [problem_json(problem) for problem in self.build.bundle.problems],
            "lockChanged": bool(self.lock.changes),
            "seconds": round(self.seconds, 2),
        }

    def show(self, headline: str, next_commands: Sequence[Sequence[str]]) -> None:
        """On stderr, so that stdout holds the result alone."""
        print_problems(self.build.bundle.problems)
        sizes = (f"{human_size(_added(b))} on {b.base.platform}" for b in self.build.blueprints)
        sections: Mapping[str, Sequence[str]] = {
            "Base": self._base(),
            "Addons": self._addons() or ["none"],
            "Images": self._images() or ["none"],
            "Added": [", ".join(sizes)],
            "Lock": [f"updated {self.lock.path}"] if self.lock.changes else [],
            "Not preloaded": self._candidates(),
            "Next": [shlex.join(command) for command in next_commands],
        }
        say(f"{headline} in {self.seconds:.1f} s", err=True)
        width = max(len(title) for title, lines in sections.items() if lines)
        for title, lines in sections.items():
            for number, line in enumerate(lines):
                say(f"  {'' if number else title:{width}}  {line}", err=True)

    def _base(self) -> list[str]:
        base, found = self.build.config.base, self.build.targets[0].base
        origin = ", from the engine" if found.engine_id else ""
        return [
            found.image.reference.brief + origin,
            f"Kubernetes {base.kubernetes}: {base.reason}",
        ]

    def _addons(self) -> list[str]:
        counts = ((addon.name, addon.objects) for addon in self.build.bundle.addons)
        return _columns([(name, counted(n, "object") if n else "") for name, n in counts])

    def _images(self) -> list[str]:
        images = self.build.targets[0].images.values()
        return _columns(
            [(i.reference.brief, human_size(sum(d.size for d in i.layers))) for i in images]
        )

    def _candidates(self) -> list[str]:
        if not (candidates := self.build.bundle.image_candidates):
            return []
        advice = "Arguments and settings name these. Put those that you use in images.extra:"
        return [advice, *(f"- {json.dumps(image)}" for image in candidates)]


def _columns(rows: Sequence[tuple[str, str]]) -> list[str]:
    shown = rows[:_MAX_LISTED]
    width = max((len(name) for name, _ in shown), default=0)
    rest = [f"and {len(rows) - len(shown)} more"] if len(rows) > len(shown) else []
    return [*(f"{name:{width}}  {detail}".rstrip() for name, detail in shown), *rest]


def _image_json(image: Image) -> dict[str, object]:
    return {"name": image.reference.brief, "digest": image.reference.digest}


def _added(blueprint: Blueprint) -> int:
    return sum(layer.result().size for layer in blueprint.layers)
