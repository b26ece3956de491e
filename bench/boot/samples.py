"""The seconds taken so far, in a file for each scenario."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path

from bench.measure import Result, Sample

OUT = Path(__file__).parents[1] / "out"


def read(scenario: str) -> dict[str, Result]:
    return {way: Result(tuple(map(Sample, taken))) for way, taken in _load(scenario).items()}


def count(scenario: str, way: str) -> int:
    return len(_load(scenario).get(way, ()))


def add(scenario: str, way: str, seconds: float) -> None:
    taken = _load(scenario)
    taken.setdefault(way, []).append(seconds)
    _save(scenario, taken)


def forget(scenario: str, ways: Collection[str]) -> None:
    _save(scenario, {way: taken for way, taken in _load(scenario).items() if way not in ways})


def _load(scenario: str) -> dict[str, list[float]]:
    path = OUT / f"{scenario}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _save(scenario: str, taken: dict[str, list[float]]) -> None:
    OUT.mkdir(exist_ok=True)
    (OUT / f"{scenario}.json").write_text(json.dumps(taken))
