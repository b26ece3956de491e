"""`python -m bench.boot [SCENARIO…]`, in the lab.

bench/out/ keeps every sample as it is taken, so a call takes only those that are still missing, and
then draws the table and chart of all.
"""

from __future__ import annotations

import argparse
from fnmatch import fnmatch

from bench.boot import report, samples
from bench.boot.scenarios import SCENARIOS, Bench
from bench.measure import require_the_lab


def main() -> None:
    parser = argparse.ArgumentParser(epilog=f"Scenarios: {', '.join(map(str, SCENARIOS))}")
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="SCENARIO")
    parser.add_argument(
        "--way", action="append", help="a pattern for the ways to take; default all"
    )
    parser.add_argument("--runs", type=int, default=5, help="0 only makes the ways' images")
    parser.add_argument("--again", action="store_true", help="forget the chosen ways' samples")
    parser.add_argument("--report", action="store_true", help="only draw; needs no lab")
    options = parser.parse_args()
    chosen = [s for pattern in options.patterns for s in SCENARIOS if fnmatch(str(s), pattern)]
    if not chosen:
        parser.error("no scenario has such a name")

    if not options.report:
        require_the_lab()
        bench = Bench()
        for scenario in chosen:
            ways = [w for w in scenario.ways if any(fnmatch(w, p) for p in options.way or ["*"])]
            if options.again:
                samples.forget(str(scenario), ways)
            bench.measure(scenario, ways, options.runs)

    results = {scenario: taken for scenario in SCENARIOS if (taken := samples.read(str(scenario)))}
    samples.OUT.mkdir(exist_ok=True)
    (samples.OUT / "boot.svg").write_text(report.chart(results))
    print(report.table(results))


main()
