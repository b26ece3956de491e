"""Packs a Debian machine with a node image and this checkout, and boots it under QEMU.

It needs no virtualisation, and has no network card.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab import host
from tests.lab.images import rootfs
from tests.lab.packages import DEBIAN
from tests.lab.tools import TOOLS

TOP = Path(__file__).parents[2]
# The guest's clock runs this many times slower, which stretches every timeout.
_SLOWER = 3


def fill(root: Path) -> None:
    host.call("cp", "--archive", "--link", f"{DEBIAN['guest'].path}/.", root)
    rootfs.add_files(root, Path(__file__).with_name("files"))
    for name in ("kind", "kubectl"):
        rootfs.link(root, f"usr/local/bin/{name}", TOOLS.path / "bin" / name)
    for name, line in {
        "passwd": "tester:x:1000:1000::/home/tester:/bin/sh",
        "shadow": "tester:*:20000::::::",
        "group": "tester:x:1000:",
        "subuid": "tester:100000:65536",
        "subgid": "tester:100000:65536",
    }.items():
        rootfs.write(root, f"etc/{name}", f"{(root / 'etc' / name).read_text()}{line}\n")
    (root / "home/tester").mkdir()
    os.chown(root / "home/tester", 1000, 1000)
    for name in ("nodeimg", "tests"):
        shutil.copytree(TOP / name, root / "srv/nodeimg" / name)


def boot(root: Path, disk: Path, engines: tuple[str, ...]) -> int:
    megahertz = float(re.findall(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[0])
    kernel_line = (
        "root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.show_status=no "
        "systemd.wants=tests.service "
        "systemd.mask=serial-getty@ttyS0.service mitigations=off tsc=reliable clocksource=tsc "
        f"tsc_early_khz={int(megahertz * 1000 * _SLOWER)} engines={','.join(engines)}"
    )
    qemu = [
        *("qemu-system-x86_64", "-machine", "q35", "-accel", "tcg,thread=multi,tb-size=2048"),
        *("-cpu", "Nehalem", "-smp", "2", "-m", "6G", "-nic", "none", "-no-reboot"),
        *("-display", "none", "-serial", "stdio", "-append", kernel_line),
        *("-kernel", next(root.glob("boot/vmlinuz-*")), "-initrd", next(root.glob("boot/initrd*"))),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
    ]
    passed = False
    with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as machine:
        for line in machine.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
            passed |= line.strip() == b"the tests ended with 0"
    return 0 if passed else 1


def main(node_image: str, *engines: str) -> int:
    DEBIAN["guest"].make()
    with tempfile.TemporaryDirectory(dir=host.CACHE) as name:
        root, disk = Path(name, "root"), Path(name, "disk")
        root.mkdir()
        fill(root)
        shutil.move(node_image, root / "srv/node.tar")
        engines = engines or ("docker", "podman")
        namespaces = ("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child")
        host.call(*namespaces, root / "usr/local/bin/load-image", root, *engines, env={})
        host.call("mkfs.ext4", "-q", "-d", root, disk, "24G")
        return boot(root, disk, engines)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
