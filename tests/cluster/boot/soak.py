"""Boots the stack of races again and again: `make soak`. pytest collects it only by name."""

import os

import pytest

from tests.cluster.boot.test_races import assert_works_after_restart, restart
from tests.support import stacks
from tests.support.kind import cluster as boot

pytestmark = pytest.mark.cluster

# A restart takes longer than a boot, so only two boots in ten have one.
CASES = ["plain", "restart once ready", *["plain"] * 4, "restart midway", *["plain"] * 3]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak")
    return stacks.image(stacks.stack("races", folder), folder)


@pytest.mark.parametrize(
    ("number", "case"),
    [(n, CASES[n % len(CASES)]) for n in range(int(os.environ.get("BOOTS", "50")))],
)
def test_boot(image, number, case):
    with boot(image) as cluster:
        if case == "restart midway":
            restart(cluster)
        cluster.wait("--timeout", "3m")
        stacks.assert_races_won(cluster)
        if case == "restart once ready":
            assert_works_after_restart(cluster)
