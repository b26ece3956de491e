"""The boot step on nodes with no cluster, held against containerd's own unpacking."""

import json
import os
import random
from contextlib import contextmanager
from dataclasses import replace
from tarfile import DIRTYPE

import pytest

from nodeimg.image.snapshots import WORTH_A_SNAPSHOT
from nodeimg.oci.flatten import chain_id
from tests.support import stacks
from tests.support.cli import nodeimg, run
from tests.support.images import image_of, sha256
from tests.support.kind import eventually
from tests.support.layers import (
    BIND_SERVICE,
    CAPABILITY,
    file,
    folder,
    hardlink,
    layer_of,
    random_layers,
    tree_in,
    unpacked,
)
from tests.support.preloaded import REPORT, lone_node, output, put_program, report, shell
from tests.support.registry import Registry

pytestmark = pytest.mark.cluster

TAG = "nodeimg-test:preload-node"
PRELOAD = "/user/addons/bin/preload"
CAPABLE = {"mode": 0o755, "uid": 101, "xattrs": {CAPABILITY: BIND_SERVICE}}
LINKED = [file("linked/one", b"x", **CAPABLE), hardlink("linked/two", "linked/one", **CAPABLE)]
LARGE = [file("large", random.Random(0).randbytes(WORTH_A_SNAPSHOT))]
LAYERS = [[*random_layers(random.Random(n), size=60, wild=False), LINKED] for n in range(4)]
# Two images that part after the lower layers, and one of which removes some of their files.
LAYERS[2] = [LARGE, *LAYERS[2]]
LAYERS[3] = [*LAYERS[2][:-1], [file(".wh.large"), folder("large-no-more")], LINKED]
TARS = [[layer_of(layer) for layer in layers] for layers in LAYERS]
CHAINS = [chain_id(map(sha256, tars)) for tars in TARS]

FAULTS = {
    # containerd 2.0 dumps its default in place of what an older config says.
    "containerd": """
        [[ $2 == dump ]] || exec /usr/local/bin/containerd "$@"
        /usr/local/bin/containerd "$@" | sed s/overlayfs/wrong/
    """,
    # fuse-overlayfs's mounts have a type that only containerd knows.
    "ctr": """
        set -o pipefail
        /usr/local/bin/ctr "$@" | sed 's/-t overlay/-t fuse3.fuse-overlayfs/'
    """,
    "mount": 'exec /usr/bin/mount "${@/#fuse.fuse-overlayfs/overlay}"',
}


@pytest.fixture(scope="module")
def references():
    registry = Registry(os.environ["LAB_REGISTRY"])
    return [registry.push(f"preload/random:{n}", image_of(tars)) for n, tars in enumerate(TARS)]


@pytest.fixture
def addons(references, tmp_path):
    path = tmp_path / "addons.yaml"
    path.write_text(json.dumps({"boot": "quick", "images": {"extra": references}}))
    return path


@contextmanager
def booted(addons, route="engine", base="LAB_NODE_IMAGE"):
    inputs = ("--addons", addons, "--base", os.environ[base])
    made = addons.parent / "made"
    try:
        if route == "engine":
            built = stacks.image(json.loads(addons.read_text()), addons.parent, base)
            run("docker", "tag", built, TAG)
        elif route in ("buildkit", "legacy"):
            nodeimg("render", *inputs, "-o", made)
            builder = {"DOCKER_BUILDKIT": "1" if route == "buildkit" else "0"}
            log = run("docker", "build", "--no-cache", "-t", TAG, made, env=builder).stdout
            assert ("Step 1/" in log) == (route == "legacy")
        else:
            remote = f"{os.environ['LAB_REGISTRY']}/preload/node:1"
            nodeimg("build", *inputs, "-t", remote, "--push")
            run("docker", "pull", remote)
            run("docker", "tag", remote, TAG)
            run("docker", "rmi", remote)
        with lone_node(TAG) as node:
            assert report(node)["state"] == "ready"
            yield node
    finally:
        run("docker", "rmi", TAG, check=False)


def snapshot_tree(node, chain, namespace="k8s.io", snapshotter="overlayfs"):
    script = """
        export LIBMOUNT_FORCE_MOUNT2=always  # The newer call cuts a list of layers at 256 bytes.
        mkdir -p /mnt/fs; cd /mnt
        ctr -n "$2" snapshots --snapshotter "$3" prepare --target /mnt/fs look "$1" | bash -e
        # overlayfs may list a whiteout, which tar then takes for a file that vanished.
        tar -cf - --xattrs --xattrs-include={'user.*','security.cap*'} fs || (($? == 1))
        umount fs; ctr -n "$2" snapshots --snapshotter "$3" rm look
    """
    return comparable(tree_in(shell(node, script, chain, namespace, snapshotter), "fs"))


def comparable(tree):
    """Less what depends on the unpacker: the times of folders."""
    return {
        path: replace(item, mtime=0) if item.kind == DIRTYPE else item
        for path, item in tree.items()
    }


def assert_registered(node, references, **options):
    for layers, chain in zip(LAYERS, CHAINS, strict=True):
        assert snapshot_tree(node, chain, **options) == comparable(unpacked(layers))
    assert set(references) <= set(shell(node, "ctr -n k8s.io images ls -q").decode().split())
    assert b"nodeimg" not in shell(node, "ctr -n k8s.io snapshots ls; ls /var/lib/nodeimg/images")


def forget(node):
    """Puts the node back to where it was before its images were registered."""
    script = f"""
        ctr -n k8s.io images rm $(ctr -n k8s.io images ls -q | grep preload/random)
        ctr -n k8s.io snapshots rm "$@"
        for kind in trimmed shared; do
            ctr -n k8s.io snapshots ls | grep -o "^$kind-[0-9a-f]*" |
                xargs -r ctr -n k8s.io snapshots rm
        done
        rm -r /var/lib/nodeimg/images {REPORT}
    """
    shell(node, script, *CHAINS)


@pytest.mark.parametrize("route", ["engine", "buildkit", "legacy", "registry"])
def test_every_way_of_delivering_the_layers_gives_the_same_files(addons, references, route):
    with booted(addons, route) as node:
        assert_registered(node, references)


def test_the_model_agrees_with_containerd(addons, references, tmp_path):
    with booted(addons) as node:
        for reference, layers, chain in zip(references, LAYERS, CHAINS, strict=True):
            # crane's default format hangs on an image of more than four layers.
            layout = tmp_path / chain
            run("crane", "pull", "--insecure", "--format=oci", "--annotate-ref", reference, layout)
            archive = output("tar", "-cf", "-", "-C", layout, ".")
            shell(node, "ctr -n pulled images import -", input=archive)
            assert snapshot_tree(node, chain, "pulled") == comparable(unpacked(layers))


@pytest.mark.parametrize("base", ["LAB_NODE_IMAGE", "LAB_NODE_IMAGE_130"])
def test_faults_at_boot(addons, references, base):
    with booted(addons, base=base) as node:
        listed = shell(node, "ctr -n k8s.io images ls").decode().splitlines()
        ours = [line for line in listed if "preload/random" in line]
        assert len(ours) == 8 and all("io.cri-containerd.pinned=pinned" in line for line in ours)
        for delay in ("0.1", "0.2", "0.3", "0.45"):
            forget(node)
            script = f"""
                timeout -s KILL {delay} {PRELOAD} || true
                {PRELOAD} & sleep {delay}
                systemctl reset-failed; systemctl restart containerd; wait $!
            """
            shell(node, script)
            assert report(node)["method"] == "link"
        shell(node, "ctr -n k8s.io leases create --id gc; ctr -n k8s.io leases rm --sync gc")
        assert_registered(node, references)

        script = """
            sed -i 's/snapshotter = "overlayfs"/snapshotter = "native"/' /etc/containerd/config.toml
            systemctl reset-failed; systemctl restart containerd
        """
        shell(node, script)
        eventually(lambda: "native" in report(node)["message"])
        assert_registered(node, references, snapshotter="native")


def test_copying_takes_over_where_links_do_not_serve_and_the_kubelet_waits(addons, references):
    with booted(addons) as node:
        forget(node)
        # Two overlays under the images leave no room for a container's: Linux allows two in all.
        script = """
            mkdir /tmp/empty
            overlay() { mount -t overlay overlay -o "lowerdir=$1:/tmp/empty" /user/addons/images; }
            overlay /user/addons/images; overlay /user/addons/images || true
            mkdir -p /var/lib/kubelet; touch /var/lib/kubelet/config.yaml
            systemctl start kubelet; cat /var/log/nodeimg/images.json; systemctl stop kubelet
        """
        outcome = json.loads(shell(node, script))
        assert (outcome["state"], outcome["method"]) == ("ready", "copy")
        assert_registered(node, references)

        # A node that stopped before it had finished: the kubelet now starts with the system.
        forget(node)
        run("docker", "restart", "--time", "1", node)
        assert report(node)["method"] == "link"
        shell(node, "timeout 30 systemctl start multi-user.target")

        forget(node)
        shell(node, f": > /user/addons/images/records.tar; ! {PRELOAD}")
        assert report(node)["state"] == "failed"
        assert report(node)["message"].startswith("ctr: ")


def test_other_containerds_and_snapshotters(addons, references):
    with booted(addons) as node:
        assert b"trimmed-" in shell(node, "ctr -n k8s.io snapshots ls")
        for name, script in FAULTS.items():
            put_program(node, f"/faults/{name}", script)
        forget(node)
        shell(node, f"PATH=/faults:$PATH {PRELOAD}")
        assert report(node)["method"] == "link" and "overlayfs" in report(node)["message"]
        assert_registered(node, references)

        # After a failure, no name may lead to an image that cannot run: the kubelet would not pull.
        refuse = """
            [[ $2 != commit ]] || { echo "ctr: no room"; exit 1; }
            exec /usr/local/bin/ctr "$@"
        """
        put_program(node, "/faults/ctr", refuse)
        script = f"""
            sed -i 's/snapshotter = "overlayfs"/snapshotter = "native"/' /etc/containerd/config.toml
            ! PATH=/faults:$PATH {PRELOAD}
            ctr -n k8s.io images ls -q | grep -v ^sha256:
        """
        (left,) = shell(node, script).split()
        assert b"/pause:" in left
        assert (report(node)["state"], report(node)["message"]) == ("failed", "ctr: no room")
