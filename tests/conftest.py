import os
import re
from pathlib import Path

import pytest

from tests.support.cli import run

LAB = Path(__file__).parent / "lab" / "run"
_MISSING_PROGRAM = re.compile(
    r"No such file or directory: '([\w-]+)'|needs ([\w-]+), which is not on PATH"
)
_absent = set()


def pytest_collection_modifyitems(items):
    if "LAB_NODE_IMAGE" in os.environ:
        return
    why = os.environ.get("NO_CLUSTERS", "use `make cluster`")
    for item in items:
        if item.get_closest_marker("cluster"):
            item.add_marker(pytest.mark.skip(reason=f"needs an engine and kind: {why}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that failed for want of a program that could not be installed was skipped."""
    report = yield
    found = call.excinfo and _MISSING_PROGRAM.search(str(call.excinfo.value))
    if report.failed and found and (name := found[1] or found[2]) in _absent:
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"Skipped: needs {name} on PATH")
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NODEIMG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("kube") / "config"))
        if "LAB_NODE_IMAGE" not in os.environ:
            patch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.mktemp('engine')}/none.sock")
        for name in ("GITHUB_ACTIONS", "KIND_CLUSTER_NAME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of real addons that NODEIMG_CORPUS names."""
    if not os.environ.get("NODEIMG_CORPUS"):
        pytest.skip("NODEIMG_CORPUS is not set")
    return Path(os.environ["NODEIMG_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def tools():
    """Puts helm, kustomize, crane, a registry and an API server on PATH; gives their folder."""
    from tests.lab.portable import PROGRAMS

    folder = Path(run(LAB, "--tools", timeout=1800).stdout.strip())
    _absent.update(name for name in PROGRAMS if not (folder / name).exists())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield folder
