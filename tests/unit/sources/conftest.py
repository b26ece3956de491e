import os
import shutil

import pytest

from tests.support.registry import running_registry
from tests.support.site import running_site
from tests.support.workspace import Workspace


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NODEIMG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def work(tmp_path, cache, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Workspace(tmp_path / "work")


@pytest.fixture
def site(tmp_path):
    with running_site(tmp_path / "site") as running:
        yield running


@pytest.fixture
def other_site(tmp_path):
    with running_site(tmp_path / "other") as running:
        yield running


@pytest.fixture(scope="package")
def registry(tools, tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def only_tools(tmp_path, monkeypatch):
    """Leaves nothing on PATH but the programs named, as in `only_tools(helm="helm3")`."""

    def restrict(**programs):
        folder = tmp_path / "-".join(["bin", *programs.values()])
        folder.mkdir()
        for name, program in programs.items():
            (folder / name).symlink_to(shutil.which(program))
        monkeypatch.setenv("PATH", str(folder))

    return restrict


@pytest.fixture(params=["helm", "helm3"])
def each_helm(request, tools, tmp_path, monkeypatch):
    (tmp_path / "helm-bin").mkdir()
    (tmp_path / "helm-bin/helm").symlink_to(tools / request.param)
    monkeypatch.setenv("PATH", str(tmp_path / "helm-bin"), prepend=os.pathsep)
