"""Lengths of time, as kubectl's users write them."""

import re

_DURATION = re.compile(r"(?:(\d{1,3})h)?(?:(\d{1,5})m)?(?:(\d{1,7})s?)?", re.ASCII)


def parse_duration(text: str) -> int | None:
    """The seconds in `90`, `90s`, `5m` or `1h30m`; None for anything else."""
    match = _DURATION.fullmatch(text) if text else None
    if not match:
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds
