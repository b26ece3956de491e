"""Regular expressions as Go reads them. RE2 also takes linear time whatever the pattern."""

from __future__ import annotations

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1024)
def go_pattern(pattern: str) -> Any:
    """The compiled pattern, or None if it is not valid."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = 64 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None
