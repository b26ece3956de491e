import pytest

from nodeimg.oci.mirrors import VARIABLE
from nodeimg.support.cache import Cache
from nodeimg.support.context import Context
from nodeimg.support.lock import Lock
from nodeimg.support.net import Http, retry
from nodeimg.support.progress import Progress
from tests.support.engine import fake_engine
from tests.support.proxy import proxy
from tests.support.publishing import Project, seed
from tests.support.registry import running_registry


def _registry(auth):
    @pytest.fixture(scope="package")
    def fixture(tools, tmp_path_factory):
        with running_registry(tmp_path_factory.mktemp("registry"), auth) as registry:
            yield seed(registry)

    return fixture


plain, with_password, with_tokens = map(_registry, (None, "password", "token"))


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE", "DOCKER_AUTH_CONFIG", VARIABLE):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "source_date_epoch"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setattr(retry, "_FIRST_PAUSE", 0.001)


class _Warnings(Progress):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


@pytest.fixture
def ctx(tmp_path):
    return Context(Cache(tmp_path / "cache"), Lock(None), Http(), _Warnings())


@pytest.fixture
def front(plain):
    """A proxy before the plain registry."""
    with proxy(plain.host) as server:
        yield server


@pytest.fixture
def project(front, tmp_path):
    return Project(tmp_path / "project", front.host)


@pytest.fixture
def engine(monkeypatch):
    with fake_engine() as server:
        monkeypatch.setenv("DOCKER_HOST", server.host)
        yield server
