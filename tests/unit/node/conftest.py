import re
from functools import partial

import pytest

from tests.support.apiserver import api_server
from tests.support.node import loopback_node, plan_files


@pytest.fixture(scope="session")
def server(tools):
    with api_server() as started:
        yield started


@pytest.fixture
def node(server, tmp_path):
    with loopback_node(server, tmp_path / "node") as made:
        yield made


@pytest.fixture
def plan(tmp_path):
    """Gives the files of a plan with these addons."""
    return partial(plan_files, tmp_path)


@pytest.fixture
def namespace(tmp_path):
    """A name that no other test has, as all share one server."""
    return re.sub(r"[^a-z0-9]+", "-", tmp_path.name.lower())
