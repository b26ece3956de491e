"""Ends `make test` with what ran, what was skipped and why. In CI, a skip is a failure.

python -m tests.report JUNIT_FILE...
"""

import os
import sys
from collections import Counter
from xml.etree import ElementTree


def report(files, strict):
    """The lines to print, and the exit code."""
    cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
    reasons = Counter(skip.get("message") for case in cases for skip in case.iter("skipped"))
    failed = sum(any(part.tag in ("failure", "error") for part in case) for case in cases)
    skipped = reasons.total()
    lines = [f"Skipped {count}: {reason}" for reason, count in reasons.most_common()]
    if skipped and strict:
        lines.append("In CI, a skip is a failure.")
    lines.append(f"{len(cases) - failed - skipped} passed, {failed} failed, {skipped} skipped")
    return lines, int(bool(failed or (skipped and strict)))


if __name__ == "__main__":
    lines, code = report(sys.argv[1:], strict=bool(os.environ.get("CI")))
    print("\n".join(lines))
    sys.exit(code)
