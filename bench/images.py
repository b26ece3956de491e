"""Seeded stacks of runnable images, kept in the lab's registry between runs."""

from __future__ import annotations

import io
import os
import random
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from isal import igzip

from bench.measure import run

FILES_PER_FOLDER = 40
VOCABULARY = 1_800
MIB = 1 << 20


@dataclass(frozen=True)
class Stack:
    """`images` images of busybox plus `layers` layers. Sizes are unpacked, over all images."""

    images: int
    megabytes: int
    files: int
    layers: int = 1

    def __str__(self) -> str:
        return f"{self.images}x{self.layers}-{self.megabytes}mb-{self.files}"


SMALL = Stack(images=5, megabytes=500, files=10_000)
LARGE = Stack(images=12, megabytes=2_000, files=36_000, layers=4)
HUGE = Stack(images=5, megabytes=5_000, files=10_000)
MANY_FILES = Stack(images=1, megabytes=400, files=200_000)
STACKS = {"small": SMALL, "large": LARGE, "huge": HUGE, "many-files": MANY_FILES}


def publish(stack: Stack) -> list[str]:
    """The stack's references, after pushing those that the registry lacks."""
    registry = os.environ["LAB_REGISTRY"]
    references = [f"{registry}/bench/app{n}:{stack}" for n in range(stack.images)]
    missing = [n for n, reference in enumerate(references) if not _exists(reference)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda n: _push(stack, n, references[n]), missing))
    return references


def _exists(reference: str) -> bool:
    probe = subprocess.run(["crane", "digest", "--insecure", reference], capture_output=True)
    return probe.returncode == 0


def _push(stack: Stack, number: int, reference: str) -> None:
    # Real stacks mix small and large images: the largest is three times the smallest.
    share = (0.5 + number / (stack.images - 1) if stack.images > 1 else 1) / stack.images
    size = int(stack.megabytes * 1e6 * share / stack.layers)
    files = round(stack.files * share / stack.layers)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{layer}.tar.gz") for layer in range(stack.layers)]
        for layer, path in enumerate(paths):
            rng = random.Random(f"{stack}/{number}/{layer}")
            _write_layer(path, f"opt/part{layer}", _file_sizes(rng, size, files), rng)
        layers = [f"--new_layer={path}" for path in paths]
        base = os.environ["LAB_APP_IMAGE"]
        run("crane", "append", "--insecure", "--base", base, "--new_tag", reference, *layers)


def _file_sizes(rng: random.Random, total: int, count: int) -> list[int]:
    """One binary that holds half of the bytes, and a long tail of small files."""
    weights = [rng.lognormvariate(0, 1.5) for _ in range(count - 1)]
    scale = total / 2 / sum(weights)
    return [total // 2, *(int(weight * scale) for weight in weights)]


def _write_layer(path: Path, root: str, sizes: list[int], rng: random.Random) -> None:
    content = io.BufferedReader(_Content(rng), MIB)
    compressor = igzip.open(path, "wb")  # type: ignore[no-untyped-call]
    with compressor as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(_folder("opt"))
        tar.addfile(_folder(root))
        for number, size in enumerate(sizes):
            folder = f"{root}/d{number // FILES_PER_FOLDER}"
            if number % FILES_PER_FOLDER == 0:
                tar.addfile(_folder(folder))
            entry = tarfile.TarInfo(f"{folder}/f{number}")
            entry.size = size
            tar.addfile(entry, content)


def _folder(name: str) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
    return entry


class _Content(io.RawIOBase):
    """Endless bytes that compress about 3:1, and never repeat over a long distance."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        size = min(len(buffer), MIB)
        start = self._rng.randrange(len(_text()) - size)
        alphabet = bytes(self._rng.sample(range(256), 256))
        buffer[:size] = _text()[start : start + size].translate(alphabet)
        return size


@cache
def _text() -> bytes:
    """Words of random bytes, drawn as unevenly as those of code and prose."""
    rng = random.Random(0)
    words = [rng.randbytes(rng.randint(3, 18)) for _ in range(VOCABULARY)]
    return b"".join(rng.choices(words, [1 / rank for rank in range(1, VOCABULARY + 1)], k=400_000))
