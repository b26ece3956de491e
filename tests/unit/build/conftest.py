import pytest

from tests.support.images import image_of, index_of
from tests.support.registry import running_registry
from tests.support.sample_images import NODE_LAYER, Project


@pytest.fixture(scope="package")
def registry(tools, tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="package")
def base(registry):
    platforms = [image_of([NODE_LAYER], arch=arch) for arch in ("amd64", "arm64")]
    return registry.push("node:custom", index_of(platforms))


@pytest.fixture
def project(tmp_path, base):
    return Project(tmp_path, base, {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
