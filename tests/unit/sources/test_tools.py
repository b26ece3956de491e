"""Running a program, and keeping what was worked out."""

import os
import time
from pathlib import Path

import pytest

from nodeimg.sources.model import Fetched, Manifest, Origin
from nodeimg.support.cache import Cache
from nodeimg.support.errors import ExitCode, Location, NodeimgError, Problem
from nodeimg.support.memo import memo_key, memoized, tool_version
from nodeimg.support.tools import ToolFailed, run_tool, tool_lines


@pytest.mark.parametrize("stdin", [b"x" * 3_000_000, [b"x" * 1000] * 3000], ids=["whole", "parts"])
def test_input_larger_than_a_pipe_comes_back(stdin):
    assert run_tool(["cat"], stdin=stdin) == b"x" * 3_000_000


def test_a_failure_has_status_output_and_no_password():
    with pytest.raises(ToolFailed) as caught:
        run_tool(
            ["sh", "-c", "echo out; echo Error: at http://u:p@h/x >&2; exit 5"], stdin=b"x" * 10**6
        )
    error = caught.value
    assert (error.status, error.output, error.code) == (5, b"out\n", ExitCode.UNAVAILABLE)
    assert str(error) == "`sh -c` failed: at http://h/x"


def test_input_that_breaks_off_is_not_taken_for_whole(tmp_path):
    def chunks():
        yield b"half"
        raise NodeimgError("the disk failed")

    with pytest.raises(NodeimgError, match="the disk failed"):
        run_tool(["sh", "-c", "cat && touch done"], tmp_path, stdin=chunks())
    assert not (tmp_path / "done").exists()


@pytest.mark.parametrize("script", ["exec sleep 30", "exec sleep 30 >&-", "while echo; do :; done"])
def test_the_timeout_is_for_the_whole_run(script):
    started = time.monotonic()
    with pytest.raises(ToolFailed, match=r"did not end within 0\.2 s"):
        run_tool(["sh", "-c", script], timeout=0.2)
    assert time.monotonic() - started < 10


def test_closing_the_lines_ends_the_tool():
    lines = tool_lines(["sh", "-c", "echo $$; exec sleep 30"])
    process = int(next(lines))
    lines.close()
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_a_result_comes_back_equal_unless_a_part_is_gone(tmp_path):
    cache, large = Cache(tmp_path), b"x" * 100_000
    value = {
        "fetched": Fetched((Manifest(large, Location("a", 1)),), (Origin("url", "b"),)),
        ("a", 1): [Problem("p"), None, True, 1.5, b"", b"small", Path("/a"), frozenset("ab")],
        "tags": ["blob", ["bytes", 0, 1], ()],
    }
    assert memoized(cache, memo_key(1), lambda: value) is value
    assert memoized(cache, memo_key(1), pytest.fail) == value
    cache.put(large).path.unlink()
    assert memoized(cache, memo_key(1), lambda: "anew") == "anew"


def test_a_shim_is_asked_for_its_version_each_time(tmp_path, monkeypatch):
    (tmp_path / "helm").write_text("#!/bin/sh\necho $CHOSEN\n")
    (tmp_path / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for version in ("3", "4"):
        monkeypatch.setenv("CHOSEN", version)
        assert tool_version(Cache(tmp_path / "cache"), "helm") == version
