"""The plan's vocabulary.

A step is a call of the bash function `step_<do>` in the node, with its fields as arguments in the
order in which they are declared here.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from nodeimg.config.model import AddonSpec
from nodeimg.kube.model import KubeObject

FORMAT = 1


@dataclass(frozen=True)
class Addon:
    """`objects` are in source order, with variables, namespace and patches applied."""

    spec: AddonSpec
    objects: tuple[KubeObject, ...]


@dataclass(frozen=True)
class Request:
    """Done once its status code matches the pattern `accept` and its answer holds `contains`."""

    object: str
    method: str
    path: str
    content_type: str = ""
    file: str = ""
    accept: str = "2.."
    contains: str = ""


@dataclass(frozen=True)
class Send:
    """Makes the requests side by side, and repeats each one whose error time can cure."""

    do: str = field(default="send", kw_only=True)
    requests: tuple[Request, ...]


@dataclass(frozen=True)
class Watch:
    """Follows a collection until the named objects pass `check`, a function of ready.jq."""

    do: str = field(default="watch", kw_only=True)
    kind: str
    path: str
    check: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """Any other step."""

    do: str
    arguments: tuple[str, ...] = ()


Step = Send | Watch | Call


@dataclass(frozen=True)
class Task:
    """Starts when `needs` have succeeded and `after` have ended, and takes its steps in turn."""

    id: str
    addon: str = ""
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
