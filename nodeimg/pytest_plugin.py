"""The pytest fixture `nodeimg_cluster`: one ready cluster for a whole test run.

Under pytest-xdist the workers share it. The process that started the run names it and deletes it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

import nodeimg


@dataclass
class _Shared:
    """`kept` is a cluster that the user named. `logs` is set once they have been written."""

    name: str
    kept: bool
    used: bool = False
    logs: Path | None = None


_SHARED = pytest.StashKey[_Shared]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("nodeimg")
    group.addoption(
        "--nodeimg-cluster",
        metavar="NAME",
        help="use this kind cluster, create it if it is missing, and keep it afterwards",
    )
    group.addoption(
        "--nodeimg-logs",
        metavar="DIR",
        default="nodeimg-logs",
        help="where to keep the cluster's logs when a test failed (default: nodeimg-logs)",
    )


def pytest_configure(config: pytest.Config) -> None:
    kept = config.getoption("nodeimg_cluster")
    name = getattr(config, "workerinput", {}).get("nodeimg_cluster") or kept
    config.stash[_SHARED] = _Shared(name or f"nodeimg-{os.urandom(3).hex()}", bool(kept))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["nodeimg_cluster"] = node.config.stash[_SHARED].name


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    node.config.stash[_SHARED].used |= getattr(node, "workeroutput", {}).get("nodeimg_used", False)


@pytest.fixture(scope="session")
def nodeimg_project(pytestconfig: pytest.Config) -> nodeimg.Project:
    """The addons.yaml in pytest's root folder. Override it for another file, or for variables."""
    return nodeimg.Project(pytestconfig.rootpath / "addons.yaml")


@pytest.fixture(scope="session")
def nodeimg_options() -> dict[str, Any]:
    """Keyword arguments for `Project.up`. Override it to give `inputs`, `start` and the like."""
    return {}


@pytest.fixture(scope="session")
def nodeimg_cluster(
    pytestconfig: pytest.Config, nodeimg_project: nodeimg.Project, nodeimg_options: dict[str, Any]
) -> Iterator[nodeimg.Cluster]:
    """A kind cluster whose addons work. KUBECONFIG names it from here on."""
    shared = pytestconfig.stash[_SHARED]
    shared.used = getattr(pytestconfig, "workeroutput", {})["nodeimg_used"] = True
    failure = None
    try:
        cluster = nodeimg_project.up(shared.name, **nodeimg_options)
    except nodeimg.NodeimgError as error:
        failure = str(error)
    if failure is not None:
        pytest.fail(failure, pytrace=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(cluster.kubeconfig))
        patch.setenv("KIND_CLUSTER_NAME", cluster.name)
        yield cluster


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    shared = config.stash[_SHARED]
    if not shared.used or hasattr(config, "workerinput"):
        return
    cluster = nodeimg.Cluster(shared.name)
    # With no engine or no kind, the fixture has already said so.
    with suppress(nodeimg.NodeimgError):
        try:
            if session.testsfailed:
                folder = config.invocation_params.dir / config.getoption("nodeimg_logs")
                shared.logs = cluster.export_logs(folder / shared.name)
        finally:
            if not shared.kept:
                cluster.delete()


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if logs := config.stash[_SHARED].logs:
        terminalreporter.write_line(f"The cluster's logs are in {logs}.")
