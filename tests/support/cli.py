"""Running nodeimg and other programs as a user does."""

import os
import subprocess
import sys


def run(*argv, check=True, env=None, timeout=600, **options):
    result = subprocess.run(
        [str(word) for word in argv],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        **options,
    )
    assert not check or result.returncode == 0, f"{argv}\n{result.stdout}\n{result.stderr}"
    return result


def nodeimg(*argv, **options):
    result = run(sys.executable, "-m", "nodeimg", *argv, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result
