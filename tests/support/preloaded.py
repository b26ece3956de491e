"""Images that are hard to preload, and nodes that run outside any cluster."""

import json
import os
import subprocess
from contextlib import contextmanager
from tarfile import CHRTYPE, DIRTYPE, FIFOTYPE

from tests.support.cli import run
from tests.support.kind import eventually
from tests.support.layers import (
    BIND_SERVICE,
    CAPABILITY,
    Item,
    file,
    folder,
    hardlink,
    layer_of,
    symlink,
    tree_in,
)

FORCE_COPY = "/etc/nodeimg/copy-images"
REPORT = "/var/log/nodeimg/images.json"


def output(*argv, **options):
    """A command's output as bytes."""
    done = subprocess.run([str(word) for word in argv], capture_output=True, timeout=120, **options)
    assert done.returncode == 0, f"{argv}\n{done.stderr.decode(errors='replace')}"
    return done.stdout


def shell(node, script, *arguments, **options):
    argv = ("docker", "exec", "-i", node, "bash", "-ec", script, "-", *arguments)
    return output(*argv, **{"input": b"", **options})


def put_program(node, path, script):
    shell(
        node,
        'mkdir -p "${1%/*}"; cat > "$1"; chmod +x "$1"',
        path,
        input=f"#!/bin/bash\n{script}".encode(),
    )


def busybox_layer():
    return output("crane", "export", "--insecure", os.environ["LAB_APP_IMAGE"], "-")


def awkward_layers(busybox):
    """Layers of everything that flattening can get wrong, all under /t."""
    program = output("docker", "run", "--rm", os.environ["LAB_APP_IMAGE"], "cat", "/bin/busybox")
    capable = {"mode": 0o755, "uid": 101, "gid": 82, "xattrs": {CAPABILITY: BIND_SERVICE}}
    folders = ("t", "t/gone", "t/opaque", "t/usr", "t/usr/lib", "t/was-folder", "t/cap", "t/cap2")
    first = [
        folder("./", 0o700),
        *(folder(name, mtime=10) for name in folders),
        *(file(f"t/{name}/old", b"old") for name in ("gone", "opaque", "was-folder")),
        folder("t/sticky", 0o1777),
        folder("t/private", 0o700, uid=1000, gid=1001),
        file("t/private/key", b"key", mode=0o600, uid=1000, gid=1001, mtime=1_500_000_000),
        file("t/setuid", b"x", mode=0o6755, uid=3_000_000),
        file("t/replaced", b"first"),
        hardlink("t/link-to-replaced", "t/replaced"),
        file("t/removed", b"second"),
        *(hardlink(f"t/link-to-removed{n}", "t/removed") for n in (1, 2)),
        file("t/was-file"),
        symlink("t/lib", "usr/lib"),
        file("t/lib/through-own-symlink", b"1"),
        symlink("t/lib64", "/t/usr/lib"),
        symlink("t/dangling", "../../../" + "far/" * 40),
        file("t/" + "long" * 60, b"long"),
        file("t/caf\udce9", b"latin-1"),
        Item("t/fifo", FIFOTYPE),
        Item("t/null", CHRTYPE, device=(1, 3)),
        file("t/cap/grep", program, **capable),
        hardlink("t/cap2/grep", "t/cap/grep", **capable),
    ]
    second = [
        folder("t", mtime=20),
        file("t/.wh.gone"),
        file("t/.wh.removed"),
        folder("t/opaque", 0o750, mtime=20),
        file("t/opaque/new", b"new"),
        file("t/opaque/.wh..wh..opq"),
        file("t/replaced", b"third"),
        file("t/was-folder", b"a file"),
        folder("t/was-file"),
        file("t/lib64/over-a-lower-symlink", b"2"),
        file("t/implicit/parent/file"),
    ]
    return [busybox, layer_of(first), layer_of(second)]


def view_from_inside(*exec_argv):
    """What a container of the awkward image sees. Folders' times depend on the runtime."""
    tree = tree_in(output(*exec_argv, "tar", "-cf", "-", "t"), "t")
    for item in tree.values():
        if item.kind == DIRTYPE:
            item.mtime = 0
    return tree, output(*exec_argv, "stat", "-c", "%a %u %g", "/")


def report(node):
    """The node's images.json, once there is one."""
    text = eventually(lambda: run("docker", "exec", node, "cat", REPORT, check=False).stdout)
    return json.loads(text)


@contextmanager
def lone_node(image, *options):
    """A node started as kind starts it, but with no cluster: systemd and containerd only."""
    flags = ("--privileged", "--cgroupns=private", "--tmpfs=/tmp", "--tmpfs=/run", "--volume=/var")
    node = run(
        "docker", "run", "-dt", *(options or ["--network=none"]), *flags, image
    ).stdout.strip()
    try:
        yield node
    finally:
        run("docker", "rm", "--force", "--volumes", node)
