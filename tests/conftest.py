import os
from pathlib import Path

import pytest

from tests.support.cli import run

LAB = Path(__file__).parent / "lab" / "run"


def pytest_collection_modifyitems(items):
    if "LAB_NODE_IMAGE" in os.environ:
        return
    reason = run(LAB, "--check", check=False)
    why = (reason.stdout + reason.stderr).strip() if reason.returncode else "use tests/lab/run"
    for item in items:
        if item.get_closest_marker("cluster"):
            item.add_marker(pytest.mark.skip(reason=f"needs the lab: {why}"))


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NODEIMG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        if "LAB_NODE_IMAGE" not in os.environ:
            patch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.mktemp('engine')}/none.sock")
        patch.delenv("GITHUB_ACTIONS", raising=False)
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of real addons that NODEIMG_CORPUS names."""
    if not os.environ.get("NODEIMG_CORPUS"):
        pytest.skip("NODEIMG_CORPUS is not set")
    return Path(os.environ["NODEIMG_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def tools():
    """Puts the lab's helm, kustomize, crane, registry and API server on PATH; gives the folder."""
    reason = run(LAB, "--check", check=False)
    if reason.returncode:
        pytest.skip(f"needs the lab's tools: {(reason.stdout + reason.stderr).strip()}")
    folder = run(LAB, "--tools").stdout.strip()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", folder, prepend=os.pathsep)
        yield Path(folder)
