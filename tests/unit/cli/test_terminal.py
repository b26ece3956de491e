"""How the program behaves towards terminals, pipes and signals."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from nodeimg.cli.main import COMMANDS
from nodeimg.support.errors import ExitCode
from tests.support.cli import nodeimg, run

WORK = """
import time
from nodeimg.cli.progress import show_progress
with show_progress() as progress:
    with progress.task("Downloading [bold]a\\x1b[2J", 2_000_000) as advance:
        advance(1_000_000)
        while not getattr(progress, "_live", True):
            time.sleep(0.05)
        time.sleep(0.3)
        progress.warn("look out")
        advance(1_000_000)
"""

STUCK = """
import sys, threading, click
from nodeimg.cli import main
from nodeimg.support.errors import NodeimgError

@click.command()
def stuck():
    threading.Thread(target=threading.Event().wait).start()
    print("started", flush=True)
    {then}

main._Commands.get_command = lambda *_: stuck
sys.argv[1:] = ["build"]
main.main()
"""


def on_terminal(code, **env):
    ours, theirs = pty.openpty()
    base = {name: value for name, value in os.environ.items() if name not in ("CI", "NO_COLOR")}
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=theirs, env={**base, "TERM": "xterm", **env}
    ) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0, screen
    return screen.decode()


def test_a_terminal_gets_bars_and_its_cursor_back():
    screen = on_terminal(WORK)
    assert "1.0 MB of 2.0 MB" in screen
    assert r"Downloading [bold]a\x1b[2J" in screen
    assert "done" not in screen
    assert "\x1b[2J" not in screen
    assert "\x1b[33m" in screen
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")


def test_no_color_keeps_the_bars_and_drops_the_colours():
    screen = on_terminal(WORK, NO_COLOR="1")
    assert "1.0 MB of 2.0 MB" in screen
    assert "\x1b[3" not in screen


def test_ci_gets_plain_lines_on_stderr():
    result = run(sys.executable, "-c", WORK)
    assert result.stdout == ""
    warning, done = result.stderr.splitlines()
    assert warning == "warning: look out"
    assert done.startswith(r"done Downloading [bold]a\x1b[2J (2.0 MB, ")


def test_ctrl_c_does_not_wait_for_workers():
    argv = [sys.executable, "-c", STUCK.format(then="threading.Event().wait()")]
    with subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip() == b""
    assert process.returncode == ExitCode.INTERRUPTED


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        ("NodeimgError('bad')", 1, "bad"),
        ("BrokenPipeError(32, 'Broken pipe')", 3, "Broken pipe"),
        ("EOFError('ended early')", 3, "ended early"),
        ("PermissionError(13, 'Permission denied', 'a.yaml')", 3, "a.yaml: Permission denied"),
    ],
)
def test_a_failure_is_told_and_does_not_wait_for_workers(error, code, message):
    result = run(sys.executable, "-c", STUCK.format(then=f"raise {error}"), check=False, timeout=60)
    assert (result.returncode, result.stderr) == (code, f"error: {message}\n")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    argv = [sys.executable, "-m", "nodeimg", "catalog"]
    result = subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (ExitCode.CLOSED_PIPE, b"")


def test_a_mistyped_command_gets_a_suggestion():
    result = nodeimg("biuld", check=False)
    assert result.returncode == ExitCode.USAGE
    assert "Did you mean 'build'?" in result.stderr


def test_help_lists_every_command_and_loads_no_heavy_library():
    result = run(sys.executable, "-X", "importtime", "-m", "nodeimg", "--help")
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"docker", "httpx", "rich", "yaml", "jsonschema", "filelock"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [("nodeimg va", ["validate"]), ("nodeimg init met", ["metallb", "metrics-server"])],
)
def test_bash_completes(words, expected):
    script = f"""
        eval "$(nodeimg completion bash)"
        COMP_WORDS=({words}) COMP_CWORD={len(words.split()) - 1}
        _nodeimg_completion nodeimg
        echo "${{COMPREPLY[@]}}"
    """
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    assert run("bash", "-c", script, env={"PATH": path}).stdout.split() == expected
