"""The boot times as a Markdown table and an SVG chart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from bench.boot.ways import EMPTY, OURS, PEERS
from bench.measure import Result, markdown

Results = Mapping[str, Mapping[str, Result]]

_COLUMNS = (EMPTY, *PEERS, OURS)
_COLOURS = {EMPTY: "#c8ccd0", OURS: "#1a7f37"}
_LEFT, _WIDTH, _ROW = 110, 520, 17


def table(results: Results) -> str:
    header = ["Scenario", *_COLUMNS, "Best peer ÷ nodeimg", "Overhead: nodeimg, best peer"]
    compared = {name: ways for name, ways in results.items() if PEERS[0] in ways}
    others = [
        [name, way, _cell(result)]
        for name, ways in results.items()
        for way, result in ways.items()
        if way not in _COLUMNS or name not in compared
    ]
    tables = [markdown(header, (_row(name, ways) for name, ways in compared.items()))]
    if others:
        tables.append(markdown(["Scenario", "Way", "Seconds"], others))
    return "\n\n".join(tables)


def _row(name: str, ways: Mapping[str, Result]) -> list[str]:
    ours, best = ways[OURS].median, min(ways[peer].median for peer in PEERS)
    floor = ways[EMPTY].median if EMPTY in ways else None
    overhead = "" if floor is None else f"{ours - floor:.1f}, {best - floor:.1f}"
    cells = [_cell(ways[way]) if way in ways else "" for way in _COLUMNS]
    return [name, *cells, f"{best / ours:.2f}", overhead]


def _cell(result: Result) -> str:
    seconds = [sample.seconds for sample in result.samples]
    return f"{result.median:.1f} ({min(seconds):.1f}-{max(seconds):.1f})"


def chart(results: Results) -> str:
    shown = {name: ways for name, ways in results.items() if set(_COLUMNS) == set(ways)}
    height = len(shown) * (len(_COLUMNS) + 2) * _ROW + _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LEFT + _WIDTH + 60}" height="{height}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(_bars(shown))
        + "\n</svg>\n"
    )


def _bars(results: Results) -> Iterator[str]:
    longest = max((r.median for ways in results.values() for r in ways.values()), default=1)
    y = _ROW
    for name, ways in results.items():
        yield f'<text x="8" y="{y}" font-weight="bold">{name}</text>'
        for way in _COLUMNS:
            y += _ROW
            width = round(ways[way].median / longest * _WIDTH)
            colour = _COLOURS.get(way, "#8c959f")
            yield (
                f'<text x="{_LEFT - 6}" y="{y}" text-anchor="end">{way}</text>'
                f'<rect x="{_LEFT}" y="{y - 11}" width="{width}" height="13" fill="{colour}"/>'
                f'<text x="{_LEFT + width + 6}" y="{y}">{ways[way].median:.1f} s</text>'
            )
        y += 2 * _ROW
