"""Running the ways of doing one job in turn, and tabulating them."""

from __future__ import annotations

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nodeimg.support.resources import PACKAGE
from tests.lab.host import CACHE

Word = str | os.PathLike[str]
NODEIMG = (sys.executable, "-m", "nodeimg")


@dataclass(frozen=True)
class Sample:
    """`peak_bytes` is the largest resident set of any one process measured. 0 is for unknown."""

    seconds: float
    peak_bytes: int = 0
    cpu_seconds: float = 0

    def __add__(self, other: Sample) -> Sample:
        return Sample(
            self.seconds + other.seconds,
            max(self.peak_bytes, other.peak_bytes),
            self.cpu_seconds + other.cpu_seconds,
        )


@dataclass(frozen=True)
class Result:
    samples: tuple[Sample, ...]

    @property
    def median(self) -> float:
        return statistics.median(sample.seconds for sample in self.samples)

    def cell(self, decimals: int) -> str:
        """The median, with the range in brackets if there are several samples."""
        seconds = [sample.seconds for sample in self.samples]
        form = f".{decimals}f"
        spread = f" ({min(seconds):{form}}-{max(seconds):{form}})" if len(seconds) > 1 else ""
        return f"{self.median:{form}}{spread}"

    @property
    def peak_bytes(self) -> int:
        return max(sample.peak_bytes for sample in self.samples)

    @property
    def cpu_seconds(self) -> float:
        return statistics.median(sample.cpu_seconds for sample in self.samples)


def require_the_lab() -> None:
    if str(CACHE) not in os.environ.get("DOCKER_HOST", ""):
        sys.exit("This removes images from the engine, so run it through tests/lab/run.")


def run(*argv: Word, stdin: str | None = None) -> str:
    """Runs a command that is not being measured, and gives its output."""
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def timed(*argv: Word, env: Mapping[str, str] | None = None, code: int = 0) -> Sample:
    """The wall time, peak memory and CPU time of a command, which must exit with `code`."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(argv, stdout=log, stderr=log, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            log.seek(0)
            raise RuntimeError(f"{argv} failed:\n{log.read()}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Sample(seconds, peak_bytes, usage.ru_utime + usage.ru_stime)


def timed_nodeimg(*argv: Word, cache: Word, code: int = 0) -> Sample:
    """Measures nodeimg with a cache folder of its own."""
    return timed(*NODEIMG, *argv, env={"NODEIMG_CACHE_DIR": os.fspath(cache)}, code=code)


def interleave(ways: Mapping[str, Callable[[], Sample]], runs: int = 3) -> dict[str, Result]:
    """Runs every way once, in order, `runs` times over, so that drift hits all alike.

    A way does its own set-up and clean-up, and returns the part that counts.
    """
    # An installed copy has its bytecode, even where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(PACKAGE, quiet=1)
    samples: dict[str, list[Sample]] = {name: [] for name in ways}
    for number in range(1, runs + 1):
        for name, way in ways.items():
            sample = way()
            samples[name].append(sample)
            print(f"run {number} of {runs}: {name}: {sample.seconds:.2f} s", file=sys.stderr)
    return {name: Result(tuple(taken)) for name, taken in samples.items()}


def table(results: Mapping[str, Result], against: Mapping[str, str] | None = None) -> str:
    """`against` maps a way to the peer that its ratio is taken to."""

    def row(name: str, result: Result) -> list[str]:
        peer = (against or {}).get(name)
        memory = f"{result.peak_bytes / 1e6:.0f}" if result.peak_bytes else ""
        cpu = f"{result.cpu_seconds:.2f}" if result.cpu_seconds else ""
        ratio = f"{results[peer].median / result.median:.1f}" if peer else ""
        return [name, result.cell(2), cpu, memory, ratio]

    header = ["Way", "Seconds", "CPU seconds", "Peak memory (MB)", "Times faster"]
    return markdown(header, (row(name, result) for name, result in results.items()))


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
