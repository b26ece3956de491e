"""Cached assembly steps: each fills one folder, named after a hash of its inputs."""

import fcntl
import hashlib
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from .host import CACHE, say

PARTS = CACHE / "parts"
_WORTH_SAYING_SECONDS = 5


class Step:
    """A folder that `build` fills from `inputs`: settings, source files and other steps.

    The module that defines `build` counts as an input. Where the checkout lies does not.
    """

    def __init__(self, name: str, build: Callable[[Path], None], *inputs: object) -> None:
        self.name = name
        self._build = build
        self._inputs = (Path(build.__code__.co_filename), *inputs)
        self.needs = [item for item in inputs if isinstance(item, Step)]

    @cached_property
    def path(self) -> Path:
        digest = hashlib.sha256()
        for item in self._inputs:
            for chunk in _content(item):
                digest.update(hashlib.sha256(chunk).digest())
        return PARTS / f"{self.name}-{digest.hexdigest()[:12]}"

    @property
    def done(self) -> bool:
        return self._beside(".done").exists() and self.path.is_dir()

    def make(self) -> None:
        """Build the folder, unless that is done. Safe to call from several processes at once."""
        assemble(self.needs)
        PARTS.mkdir(parents=True, exist_ok=True)
        with self._beside(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.done:
                return
            started = time.monotonic()
            self._beside(".done").unlink(missing_ok=True)
            if self.path.exists():
                shutil.rmtree(self.path)
            self.path.mkdir()
            self._build(self.path)
            self._beside(".done").touch()
            if (seconds := time.monotonic() - started) > _WORTH_SAYING_SECONDS:
                say(f"assembled {self.name} in {seconds:.0f} s")

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)


def assemble(steps: Iterable[Step]) -> None:
    """Make the steps that are not done yet, side by side."""
    pending = [step for step in steps if not step.done]
    if pending:
        from concurrent.futures import ThreadPoolExecutor  # Slow to import, and rarely needed.

        with ThreadPoolExecutor(len(pending)) as pool:
            list(pool.map(Step.make, pending))


def prune(steps: Iterable[Step]) -> None:
    """Delete what earlier recipes left: every part that `steps` are not made from."""
    wanted = {step.path.name for step in _with_needs(steps)}
    for stamp in PARTS.glob("*.done"):
        if stamp.stem not in wanted:
            stamp.unlink()
            stamp.with_suffix(".lock").unlink(missing_ok=True)
            shutil.rmtree(stamp.with_suffix(""), ignore_errors=True)


def _with_needs(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _with_needs(step.needs)


def _content(item: object) -> Iterator[bytes]:
    if isinstance(item, Step):
        yield item.path.name.encode()
    elif isinstance(item, Path) and item.is_dir():
        for child in sorted(item.iterdir()):
            yield child.name.encode()
            yield from _content(child)
    elif isinstance(item, Path):
        yield item.read_bytes()
    else:
        yield repr(item).encode()
