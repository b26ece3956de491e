"""Lengths of time, as kubectl's users write them, with days and weeks."""

import re

_SECONDS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile("".join(rf"(?:([0-9]{{1,7}}){unit})?" for unit in _SECONDS))


def parse_duration(text: str) -> int | None:
    """The seconds in `90`, `90s`, `5m`, `1h30m`, `30d` or `2w`; None for anything else."""
    match = _DURATION.fullmatch(f"{text}s" if text[-1:].isdigit() else text) if text else None
    if not match:
        return None
    counts = (int(count or 0) for count in match.groups())
    return sum(count * unit for count, unit in zip(counts, _SECONDS.values(), strict=True))
