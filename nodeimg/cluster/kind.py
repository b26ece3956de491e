"""What nodeimg asks of kind itself: making, deleting and describing a cluster."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from nodeimg.support.errors import Location, NodeimgError, UsageError
from nodeimg.support.tools import ToolFailed, find_tool, run_tool

_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


@dataclass(frozen=True)
class KindConfig:
    """`path` is None for one that nodeimg derived. With no `text`, kind's defaults hold."""

    text: bytes = b""
    path: Path | None = None

    @property
    def settings(self) -> dict[str, Any]:
        from nodeimg.support.yaml.documents import load_documents

        documents = load_documents(self.text, Location(str(self.path or "the kind config")))
        if documents and not isinstance(documents[0].value, dict):
            raise NodeimgError("this is no kind config", at=documents[0].at())
        return documents[0].value if documents else {}

    @property
    def content(self) -> str:
        """The same for two configs that differ only in layout and comments."""
        return json.dumps(self.settings, sort_keys=True)


def find_config(path: Path | None, folder: Path | None) -> KindConfig:
    """The file that was named, else the kind.yaml in `folder`, else none."""
    from nodeimg.support.disk import read_file

    if path is None and folder is not None and (folder / "kind.yaml").exists():
        path = folder / "kind.yaml"
    return KindConfig(read_file(path, None), path) if path else KindConfig()


def cluster_name(given: str | None, config: KindConfig) -> str:
    """The name that kind would take."""
    name = given or os.environ.get("KIND_CLUSTER_NAME") or config.settings.get("name") or "kind"
    if not _NAME.fullmatch(str(name)):
        raise UsageError(
            f"{name!r} cannot name a cluster", "Use lower-case letters, digits, `.` and `-`."
        )
    return str(name)


def version() -> str:
    """As in `0.31.0`. Empty for a build that gives none."""
    found = re.search(rb"v([0-9]+\.[0-9]+\.[0-9]+)", run_tool([find_tool("kind"), "version"]))
    return found[1].decode() if found else ""


def create(name: str, image: str, config: KindConfig, kubeconfig: Path | None) -> None:
    """With no `kubeconfig`, the user's gets the cluster. A failed start keeps its nodes."""
    flags = [f"--image={image}", "--retain", *(["--config=-"] if config.text else [])]
    run_tool([*_kind("create", "cluster", name, kubeconfig), *flags], stdin=config.text or None)


def delete(name: str, kubeconfig: Path | None) -> bool:
    """Whether there was such a cluster. Ctrl-C at the terminal does not reach kind."""
    existed = bool(run_tool(_kind("get", "nodes", name, None), shielded=True).strip())
    run_tool(_kind("delete", "cluster", name, kubeconfig), shielded=True)
    own_kubeconfig(name).unlink(missing_ok=True)
    return existed


def use_context(name: str, authority: str) -> None:
    """Makes the cluster the current context of the user's kubeconfig, unless it is that already.

    `authority`, its CA certificate in base64, tells it from an earlier cluster of the same name.
    """
    first = (
        os.environ.get("KUBECONFIG", "").partition(os.pathsep)[0] or Path.home() / ".kube/config"
    )
    with suppress(OSError):
        words = Path(first).read_text(errors="replace").split()
        if authority in words and ("current-context:", f"kind-{name}") in pairwise(words):
            return
    run_tool(_kind("export", "kubeconfig", name, None))


def write_own_kubeconfig(name: str) -> Path:
    """In one step, since other processes may be reading it."""
    from nodeimg.support.cache import atomic_write

    text = run_tool(_kind("get", "kubeconfig", name, None))
    path = own_kubeconfig(name)
    with atomic_write(path) as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(text)
    return path


def export_logs(name: str, folder: Path) -> bool:
    """Whether there were any. kind fails over one missing log, and writes the others."""
    with suppress(ToolFailed):
        run_tool([*_kind("export", "logs", name, None), folder.absolute()])
    return any(folder.glob(f"{name}-*"))


def own_kubeconfig(name: str) -> Path:
    """Where nodeimg keeps a kubeconfig that holds this cluster alone."""
    return _state_folder() / f"{name}.kubeconfig"


@contextmanager
def sole_creator(name: str) -> Iterator[None]:
    """Makes a second `up` wait for the cluster that the first one is creating."""
    path = _state_folder() / f"{name}.lock"
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The holder before us may have removed the file that we waited on.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    path.unlink()
                return


def _state_folder() -> Path:
    import platformdirs

    folder = platformdirs.user_state_path("nodeimg")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _kind(verb: str, noun: str, name: str, kubeconfig: Path | None) -> list[str]:
    where = [f"--kubeconfig={kubeconfig}"] if kubeconfig else []
    return [find_tool("kind"), verb, noun, f"--name={name}", *where]
