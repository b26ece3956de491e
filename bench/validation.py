"""`nodeimg validate` on the real addons in NODEIMG_CORPUS, beside a bare parse of the same files.

A cold run has an empty cache. Each time is that of a whole process, start-up included.
"""

from __future__ import annotations

import argparse
import json
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bench.corpus import write_inputs
from bench.measure import Result, Sample, interleave, markdown, timed, timed_nodeimg

BARE_PARSE = """
import pathlib, sys, yaml
yaml.CSafeLoader.add_constructor("tag:yaml.org,2002:value", yaml.CSafeLoader.construct_yaml_str)
for path in pathlib.Path(sys.argv[1]).glob("*/**/*.y*ml"):
    list(yaml.load_all(path.read_bytes(), yaml.CSafeLoader))
"""


def validate(folder: Path, code: int = 0) -> Sample:
    cache = folder.with_name("cache")
    return timed_nodeimg("validate", "--addons", folder / "addons.yaml", cache=cache, code=code)


def cold(folder: Path, code: int = 0) -> Sample:
    shutil.rmtree(folder.with_name("cache"), ignore_errors=True)
    return validate(folder, code)


def edited(folder: Path) -> Sample:
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": secrets.token_hex(4)}}
    with next((folder / "flannel").iterdir()).open("a") as file:
        file.write(f"\n---\n{json.dumps(body)}\n")
    return validate(folder)


def report(results: Mapping[str, Result], against: Mapping[str, str]) -> str:
    def row(name: str, result: Result) -> Sequence[str]:
        cells = [name, result.cell(2), f"{result.peak_bytes / 1e6:.0f}"]
        if name not in against:
            return [*cells, "", "", ""]
        other = results[against[name]]
        time, memory = result.median / other.median, result.peak_bytes / other.peak_bytes
        return [*cells, against[name], f"{time:.2f}", f"{memory:.2f}"]

    header = ["Run", "Seconds", "Peak memory (MB)"]
    ratios = ["Compared with", "Time ratio", "Memory ratio"]
    return markdown(header + ratios, (row(name, result) for name, result in results.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        write_inputs(top)
        corpus = top / "corpus"
        ways: dict[str, Callable[[], Sample]] = {
            "Bare parse by PyYAML's C loader": lambda: timed(
                sys.executable, "-c", BARE_PARSE, corpus
            ),
            "Corpus, cold": lambda: cold(corpus),
            "Corpus, unchanged": lambda: validate(corpus),
            "Corpus, one file edited": lambda: edited(corpus),
            "1 renamed copy, cold": lambda: cold(top / "once"),
            "10 renamed copies, cold": lambda: cold(top / "tenfold"),
            "2,000 Deployments, cold": lambda: cold(top / "few"),
            "20,000 Deployments, cold": lambda: cold(top / "many"),
            "5,000 addons, cold": lambda: cold(top / "addons"),
            "Refusing a 50 MB flow list": lambda: cold(top / "flow", code=1),
            "Refusing ten million empty documents": lambda: cold(top / "empty", code=1),
        }
        bare, first, unchanged, one_edit, once, tenfold, few, many, *_ = ways
        on_corpus = first, unchanged, one_edit
        against = {**dict.fromkeys(on_corpus, bare), tenfold: once, many: few}
        print(report(interleave(ways, runs), against))


if __name__ == "__main__":
    main()
