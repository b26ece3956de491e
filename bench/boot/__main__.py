"""`python -m bench.boot [SCENARIO…]`, in the lab.

bench/out/ keeps each scenario's latest samples, and the chart of them all.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from bench.boot import report
from bench.boot.scenarios import SCENARIOS, Bench
from bench.measure import Result, Sample, require_the_lab

OUT = Path(__file__).parents[1] / "out"


def main() -> None:
    parser = argparse.ArgumentParser(epilog=f"Scenarios: {', '.join(map(str, SCENARIOS))}")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="SCENARIO")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    require_the_lab()
    chosen = [s for pattern in options.patterns for s in SCENARIOS if fnmatch(str(s), pattern)]

    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NODEIMG_CACHE_DIR"] = f"{folder}/cache"
        bench = Bench(Path(folder))
        try:
            for scenario in chosen:
                results = bench.measure(scenario, options.runs)
                seconds = {way: [s.seconds for s in r.samples] for way, r in results.items()}
                (OUT / f"{scenario}.json").write_text(json.dumps(seconds))
        finally:
            bench.remove_images()

    latest = {s: _read(path) for s in SCENARIOS if (path := OUT / f"{s}.json").exists()}
    (OUT / "boot.svg").write_text(report.chart(latest))
    print(report.table(latest))


def _read(path: Path) -> dict[str, Result]:
    seconds = json.loads(path.read_text())
    return {way: Result(tuple(map(Sample, samples))) for way, samples in seconds.items()}


main()
