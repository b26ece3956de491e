"""Boots the stack of races again and again: `make soak`. pytest collects it only by name."""

import os

import pytest

from tests.support import stacks
from tests.support.kind import cluster as boot

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak")
    with stacks.image(stacks.stack("races", folder), folder) as tag:
        yield tag


@pytest.mark.parametrize("number", range(int(os.environ.get("BOOTS", "20"))))
def test_boot(image, number):
    with boot(image) as cluster:
        cluster.wait("--timeout", "3m")
        stacks.assert_races_won(cluster)
