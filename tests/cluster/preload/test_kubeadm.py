"""The script ahead of kubeadm, called as other versions of kind call it, on a node without kind."""

import pytest
import yaml

from tests.support import stacks
from tests.support.cli import run
from tests.support.preloaded import lone_node, put_program, report, shell

pytestmark = pytest.mark.cluster

NAME = "lone-control-plane"
INIT = "init --config=/kind/kubeadm.conf --skip-token-print --v=6"
OLD_INIT = INIT.replace("init", "init --skip-phases=preflight,addon/kube-proxy")
# Records each call, and passes on only the harmless one.
RECORDER = """
    printf '%s\\n' "$*" >>/calls
    [[ $2 != --help ]] || { /usr/bin/kubeadm "$@" | sed "s/^show-join/${NEW_PHASE-}&/"; exit; }
    [[ $* == *--v=6 ]] || exit 0
    exit 7
"""


def configure(node, cluster=(), init=(), version="v1beta4"):
    """The config of kind 0.32, written as kind writes it."""
    address = shell(node, "hostname -I").split()[0].decode()
    head = {"apiVersion": f"kubeadm.k8s.io/{version}"}
    documents = [
        {
            **head,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": shell(node, "cat /kind/version").decode().strip(),
            "controlPlaneEndpoint": f"{NAME}:6443",
            "controllerManager": {
                "extraArgs": [{"name": "enable-hostpath-provisioner", "value": "true"}]
            },
            "scheduler": {"extraArgs": None},
            "networking": {"podSubnet": "10.244.0.0/16", "serviceSubnet": "10.96.0.0/16"},
            **dict(cluster),
        },
        {
            **head,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": address, "bindPort": 6443},
            "nodeRegistration": {"criSocket": "unix:///run/containerd/containerd.sock"},
            "skipPhases": ["preflight", "addon/kube-proxy"],
            **dict(init),
        },
        {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "cgroupRoot": "/kubelet",
            "failSwapOn": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"nodefs.available": "0%"},
        },
    ]
    shell(node, "cat > /kind/kubeadm.conf", input=yaml.safe_dump_all(documents).encode())


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    image = stacks.image({}, tmp_path_factory.mktemp("addons"))
    with lone_node(image, f"--hostname={NAME}") as started:
        assert report(started)["state"] == "ready"
        put_program(started, "/recorder/kubeadm", RECORDER)
        yield started


def calls(node, words, environment=""):
    """What reaches kubeadm. The last call must be the caller's own, and end as it does."""
    script = (
        f": >/calls; {environment} PATH=/usr/local/sbin:/recorder:$PATH kubeadm {words} || echo $?"
    )
    assert shell(node, script).split()[-1] == b"7"
    *before, last = shell(node, "cat /calls").decode().splitlines()
    assert last == words
    return before


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("reset --v=6", {}),
        ("init phase certs apiserver --config /kind/kubeadm.conf --v=6", {}),
        ("init --config=/other.conf --skip-token-print --v=6", {}),
        (INIT.replace("init", "init --skip-phases=etcd"), {}),
        (INIT, {"version": "v1beta5"}),
        (INIT, {"cluster": {"certificatesDir": "/elsewhere"}}),
        (INIT, {"cluster": {"etcd": {"external": {"endpoints": ["https://etcd:2379"]}}}}),
        (INIT, {"cluster": {"controlPlaneEndpoint": "elsewhere:443"}}),
        (INIT, {"init": {"skipPhases": ["preflight", "mark-control-plane"]}}),
        (INIT, {"init": {"skipPhases": []}}),
        (INIT, {"init": {"dryRun": True}}),
    ],
)
def test_an_unknown_call_or_config_goes_straight_through(node, words, changes):
    configure(node, **changes)
    assert calls(node, words) == []


@pytest.mark.parametrize(("words", "init"), [(INIT, {}), (OLD_INIT, {"skipPhases": None})])
def test_a_version_with_another_phase_gets_no_setting_of_ours(node, words, init):
    configure(node, init=init)
    before = calls(node, words, "NEW_PHASE=new-")
    assert "init --help" in before and not [call for call in before if "/run/nodeimg" in call]


def test_etcd_stays_as_it_is_behind_a_load_balancer(node):
    configure(node, {"controlPlaneEndpoint": "lone-external-load-balancer:6443"})
    calls(node, INIT, "NEW_PHASE=new-")
    written = shell(node, "cat /run/nodeimg/quick/kubeadm.conf")
    assert b"kube-api-qps" in written and b"election" not in written


def test_v1beta4_makes_a_cluster(node):
    configure(node)
    run("docker", "exec", node, "kubeadm", *INIT.split())
    script = """
        tail -n 1 /var/log/nodeimg/quick-start.log
        cat /etc/kubernetes/manifests/*
        openssl x509 -noout -text -in /etc/kubernetes/pki/apiserver.crt
        kubectl --kubeconfig /etc/kubernetes/admin.conf get -A nodes,deployments,daemonsets -o name
    """
    found = shell(node, script).decode()
    for text in ("init has finished", "--kube-api-qps=500", "--election-timeout=200", "P-256"):
        assert text in found
    assert found.endswith(f"node/{NAME}\ndeployment.apps/coredns\n")
