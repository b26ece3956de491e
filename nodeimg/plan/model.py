"""The plan's vocabulary: addons, their tasks, and the steps that the node takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from nodeimg.config.model import AddonSpec
from nodeimg.kube.model import Json, KubeObject

FORMAT = 2


@dataclass(frozen=True)
class Addon:
    """`objects` are in source order, with variables, namespace and patches applied.

    `release` is the record of a chart's Helm release.
    """

    spec: AddonSpec
    objects: tuple[KubeObject, ...]
    release: Json | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Step:
    """A call of the bash function `step_<do>`, which finds each field in a variable.

    | Field                       | In bash                      |
    | a string, number or boolean | $arg_<field>                 |
    | a tuple of those            | ${arg_<field>[@]}            |
    | a tuple of dataclasses      | ${arg_<field>_<inner>[index]} |
    | anything else               | $arg_<field>, as JSON        |

    The node takes a `remembered` step once, and again when its fields change or an object that it
    is `about` does. With no such objects, it does so when anything in its addon changes.
    """

    do: ClassVar[str]
    remembered: ClassVar[bool] = True

    about: tuple[KubeObject, ...] = field(default=(), kw_only=True, repr=False, compare=False)


def concerning(objects: Sequence[KubeObject], steps: Iterable[Step]) -> list[Step]:
    """The steps, made to be taken again together when any of the objects changes."""
    about = tuple(objects)
    return [replace(step, about=about) for step in steps]


@dataclass(frozen=True)
class ApiCall:
    """Done once its status code matches the pattern `accept` and its answer holds `contains`.

    `file` is its body. It is remembered by itself, as a step is.
    """

    object: str
    method: str
    path: str
    content_type: str = ""
    file: str = ""
    accept: str = "2.."
    contains: str = ""
    about: tuple[KubeObject, ...] = field(default=(), kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Send(Step):
    """Makes the calls side by side, and repeats each one whose error time can cure."""

    do = "send"
    calls: tuple[ApiCall, ...]


@dataclass(frozen=True)
class Await(Step):
    """Waits for a task of the cluster's own, within the addon's time."""

    do = "await"
    remembered = False
    task: str


@dataclass(frozen=True)
class Pause(Step):
    do = "pause"
    seconds: float


@dataclass(frozen=True)
class Script(Step):
    do = "script"
    file: str


@dataclass(frozen=True)
class Task:
    """Starts when `needs` have succeeded and `after` have ended, and takes its steps in turn."""

    id: str
    addon: str = ""
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
