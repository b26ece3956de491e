"""The ServiceAccounts that are made ahead of the controller manager."""

import os

import pytest

from nodeimg.plan.accounts import controller_accounts
from tests.support import stacks
from tests.support.kind import cluster as boot
from tests.support.kind import eventually

pytestmark = pytest.mark.cluster

NO_CONTROLLERS_BUT_ONE = """
kind: ClusterConfiguration
controllerManager:
  extraArgs: {controllers: ttl}
"""


def accounts(cluster):
    listed = cluster.get("-n", "kube-system", "serviceaccounts")["items"]
    return {account["metadata"]["name"] for account in listed}


def expected(cluster):
    version = cluster.get("node", cluster.control_plane)["status"]["nodeInfo"]["kubeletVersion"]
    return set(controller_accounts(int(version.split(".")[1])))


@pytest.mark.parametrize("base", ["LAB_NODE_IMAGE", "LAB_NODE_IMAGE_130"])
def test_a_plain_cluster_comes_to_have_each_of_them(base):
    with boot(os.environ[base]) as cluster:
        assert eventually(lambda: expected(cluster) <= accounts(cluster))


def test_they_come_without_the_controllers(tmp_path):
    config = {"kubeadmConfigPatches": [NO_CONTROLLERS_BUT_ONE]}
    with stacks.image({}, tmp_path) as image, boot(image, config) as cluster:
        assert eventually(lambda: expected(cluster) <= accounts(cluster))
