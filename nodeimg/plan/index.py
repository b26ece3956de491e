"""plan.json: the addons, and the tasks that put them in order.

Each addon's own files are apart from it, so that the node reads only those of unfinished addons,
and `apply` can list the addons of several files in one plan.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nodeimg.config.model import PHASES
from nodeimg.kube.jsonout import dump_json
from nodeimg.kube.model import Json
from nodeimg.plan.model import FORMAT

INDEX = "plan.json"
# An API server that gets hundreds of CRDs at once times out on all of them, again and again.
_DEFINING_AT_ONCE = 4


def tasks_file(addon: str) -> str:
    return f"tasks/{addon}.json"


def checks_file(addon: str) -> str:
    return f"checks/{addon}.json"


def inventory_file(addon: str) -> str:
    return f"inventory/{addon}.json"


def may_define(addon: str) -> str:
    """The task that ends when the earlier phases are usable, and few others are sending CRDs."""
    return f"{addon} may define"


def turn(addon: str) -> str:
    """The task that ends when the addons ahead of this one allow it to be installed."""
    return f"{addon} turn"


def write_index(index: Json) -> bytes:
    """Takes `addons`, `inputs`, `skippedImages` and the `cluster`'s tasks, and adds the rest."""
    addons = sorted(index["addons"], key=lambda addon: PHASES.index(addon["phase"]))
    plan = {"format": FORMAT, **index, "addons": addons, "gates": list(_gates(addons))}
    return dump_json(plan, indent=True)


def _gates(addons: Sequence[Json]) -> Iterator[Json]:
    earlier = ["api"]
    for phase in PHASES:
        if not (members := [addon for addon in addons if addon["phase"] == phase]):
            continue
        opened, defined = f"{phase} open", f"{phase} defined"
        yield {"id": opened, "needs": earlier, "after": []}
        # `after`, not `needs`: a refused CRD stops only the addons that wait for its addon.
        yield {"id": defined, "needs": [opened], "after": [f"{a['name']}/define" for a in members]}
        for place, addon in enumerate(members):
            lane = [members[place - _DEFINING_AT_ONCE]] if place >= _DEFINING_AT_ONCE else []
            after = [f"{other['name']}/define" for other in lane]
            yield {"id": may_define(addon["name"]), "needs": [opened], "after": after}
            ahead = [f"{name}/usable" for name in addon["follows"]]
            ahead += [f"{name}/ready" for name in addon["needs"] if name not in addon["follows"]]
            yield {"id": turn(addon["name"]), "needs": ["kind", defined, *ahead], "after": []}
        earlier = [f"{addon['name']}/usable" for addon in members]
