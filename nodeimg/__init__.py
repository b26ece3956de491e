"""Bake addons and their container images into a kind node image."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodeimg.api.cluster import Cluster
    from nodeimg.api.project import Project
    from nodeimg.api.results import (
        Applied,
        BuiltImage,
        Failure,
        Learned,
        LockUpdate,
        Rendering,
        Starter,
        Trial,
        Validation,
        Verdict,
    )
    from nodeimg.support.errors import ExitCode, NodeimgError, Problem
    from nodeimg.support.progress import Progress

__version__ = "0.1.0"
__all__ = [
    "Applied",
    "BuiltImage",
    "Cluster",
    "ExitCode",
    "Failure",
    "Learned",
    "LockUpdate",
    "NodeimgError",
    "Problem",
    "Progress",
    "Project",
    "Rendering",
    "Starter",
    "Trial",
    "Validation",
    "Verdict",
]

# Lightest first: a name is loaded when it is first used, so that importing nodeimg costs nothing.
_HOMES = ("support.errors", "support.progress", "api.results", "api.cluster", "api.project")


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f"nodeimg.{home}"), name, None):
                return found
    raise AttributeError(f"module 'nodeimg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
