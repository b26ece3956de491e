"""Names as users give them: mistyped, or one where a list is meant."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import lru_cache

_LONGEST_COMPARED = 100


def closest(word: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """Case does not count. `likeness` is the least that will do, from 0 to 1."""
    return _closest(word[:_LONGEST_COMPARED].lower(), tuple(known), likeness)


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    close = closest(word, known)
    return f"Did you mean {close}?" if close else None


@lru_cache(maxsize=1024)
def _closest(word: str, known: tuple[str, ...], likeness: float) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word, by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[close[0]] if close else None


def several(names: Collection[str]) -> tuple[str, ...]:
    """One name may stand for a list of one."""
    return (names,) if isinstance(names, str) else tuple(names)
