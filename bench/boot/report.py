"""The boot times as Markdown tables and an SVG chart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from bench.boot.scenarios import Scenario
from bench.boot.ways import EMPTY, OURS, PEERS
from bench.measure import Result, markdown

Ways = Mapping[str, Result]
Results = Mapping[Scenario, Ways]

_COLUMNS = (EMPTY, *PEERS, OURS)
_COLOURS = {EMPTY: "#c8ccd0", OURS: "#1a7f37"}
_LABEL, _BAR, _FIGURE, _ROW = 100, 270, 50, 16
_PANEL_WIDTH, _PANEL_HEIGHT = _LABEL + _BAR + _FIGURE, (len(_COLUMNS) + 2) * _ROW


def table(results: Results) -> str:
    header = ["Scenario", *_COLUMNS, "Best peer ÷ nodeimg"]
    compared = _with_peers(results)
    others = [
        [scenario.title, way, result.cell(1)]
        for scenario, ways in results.items()
        for way, result in ways.items()
        if way not in _COLUMNS or scenario not in compared
    ]
    tables = [markdown(header, ([s.title, *_cells(ways)] for s, ways in compared.items()))]
    if others:
        tables.append(markdown(["Scenario", "Way", "Seconds"], others))
    return "\n\n".join(tables)


def _with_peers(results: Results) -> Results:
    return {s: ways for s, ways in results.items() if OURS in ways and ways.keys() & PEERS}


def _cells(ways: Ways) -> list[str]:
    ours, best = ways[OURS].median, min(ways[peer].median for peer in PEERS if peer in ways)
    cells = [ways[way].cell(1) if way in ways else "" for way in _COLUMNS]
    return [*cells, f"{best / ours:.2f}"]


def chart(results: Results) -> str:
    """A panel for each scenario, all to one scale: one node on the left, more on the right."""
    compared = _with_peers(results)
    longest = max((r.median for ways in compared.values() for r in ways.values()), default=1)
    rows = list(dict.fromkeys(map(_row_of, compared)))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * _PANEL_WIDTH}" '
        f'height="{len(rows) * _PANEL_HEIGHT}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for scenario, ways in compared.items():
        x, y = (scenario.nodes > 1) * _PANEL_WIDTH, rows.index(_row_of(scenario)) * _PANEL_HEIGHT
        lines += [f'<g transform="translate({x} {y})">', *_panel(scenario, ways, longest), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _row_of(scenario: Scenario) -> tuple[object, ...]:
    return scenario.stack, scenario.version, scenario.tuned, scenario.cold, scenario.limited


def _panel(scenario: Scenario, ways: Ways, longest: float) -> Iterator[str]:
    yield f'<text x="8" y="{_ROW}" font-weight="bold">{scenario.title}</text>'
    for line, way in enumerate((way for way in _COLUMNS if way in ways), 2):
        y, width = line * _ROW, round(ways[way].median / longest * _BAR)
        colour = _COLOURS.get(way, "#8c959f")
        yield (
            f'<text x="{_LABEL - 6}" y="{y}" text-anchor="end">{way}</text>'
            f'<rect x="{_LABEL}" y="{y - 11}" width="{width}" height="13" fill="{colour}"/>'
            f'<text x="{_LABEL + width + 6}" y="{y}">{ways[way].median:.1f} s</text>'
        )
