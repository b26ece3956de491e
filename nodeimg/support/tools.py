"""Running another program: helm, kustomize, git, kind, a container engine, a credential helper."""

from __future__ import annotations

import os
import re
import selectors
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from nodeimg.support import limits
from nodeimg.support.errors import Location, Unavailable
from nodeimg.support.net import Transient, redact

Argv = Sequence[str | Path]
Stdin = bytes | Iterable[bytes] | None

_HOW_TO_GET = {
    "helm": "Install Helm 3 or 4: https://helm.sh/docs/intro/install/",
    "kustomize": "Install kubectl, which includes it: https://kubernetes.io/docs/tasks/tools/",
    "git": "Install git: https://git-scm.com/downloads",
    "kind": "Install it: https://kind.sigs.k8s.io",
}
_URL = re.compile(r"\w+://[^\s\"'`]+")
_PASSING = re.compile(
    r"(error:|code|status:?|HTTP) (429|50[0234])\b|toomanyrequests|connection reset|"
    r"unexpected EOF|early EOF|i/o timeout|handshake timeout",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 1500
_CHUNK = 1 << 20


class ToolFailed(Unavailable):
    """`said` is the tool's complaint, fit to print, and `stderr` is that as the tool wrote it.

    `status` is its exit status, or None if it ran out of time. `output` is what `run_tool` read.
    """

    def __init__(self, argv: Argv, stderr: str, status: int | None) -> None:
        said = complaint(stderr) or f"it ended with status {status}"
        command = " ".join([Path(argv[0]).name, *map(str, argv[1:2])])
        super().__init__(f"`{command}` failed: {said}")
        self.said, self.stderr, self.status, self.output = said, stderr, status, b""


def find_tool(name: str, *stand_ins: str) -> str:
    for candidate in (name, *stand_ins):
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise Unavailable(f"this needs {name}, which is not on PATH", _HOW_TO_GET.get(name))


def run_tool(
    argv: Argv,
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    *,
    stdin: Stdin = None,
    timeout: float | None = None,
    shielded: bool = False,
) -> bytes:
    """The tool's whole output, of 64 MiB at most. The options are those of `tool_output`."""
    output = bytearray()
    chunks = tool_output(argv, folder, env, stdin=stdin, timeout=timeout, shielded=shielded)
    try:
        with closing(chunks):
            for chunk in chunks:
                output += chunk
                if len(output) > limits.MAX_SOURCE_BYTES:
                    raise limits.too_large(Location(f"the output of {Path(argv[0]).name}"))
    except ToolFailed as error:
        error.output = bytes(output)
        raise
    return bytes(output)


def tool_lines(argv: Argv, *, stdin: Stdin = None, timeout: float | None = None) -> Generator[str]:
    """Each line as soon as it is whole, without its line break. An unfinished one is dropped."""
    rest = b""
    with closing(tool_output(argv, stdin=stdin, timeout=timeout)) as chunks:
        for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)


def tool_output(
    argv: Argv,
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    *,
    stdin: Stdin = None,
    timeout: float | None = None,
    shielded: bool = False,
) -> Generator[bytes]:
    """The output as it comes, then ToolFailed if the tool failed. Closing it ends the tool.

    The first chunk is empty, and comes as soon as the tool has started. `env` is the tool's whole
    environment, if given. `timeout` is in seconds, for the whole run. A `shielded` tool has a
    process group of its own, which Ctrl-C at the terminal does not reach.
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                argv,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                process_group=0 if shielded else None,
            )
        except OSError as error:
            remedy = _HOW_TO_GET.get(Path(argv[0]).name)
            raise Unavailable(f"cannot run {argv[0]}: {error.strerror}", remedy) from None
        assert process.stdout
        feeder = _Feeder(process, stdin)
        try:
            yield b""
            yield from _read(process.stdout, deadline)
            process.wait(_seconds_until(deadline))
        except (TimeoutError, subprocess.TimeoutExpired):
            raise ToolFailed(argv, f"it did not end within {timeout:g} s", None) from None
        finally:
            process.kill()
            process.wait()
            process.stdout.close()
        if feeder.failure:
            raise feeder.failure
        if status := process.returncode:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _CHUNK))
            raise ToolFailed(argv, errors.read().decode(errors="replace"), status)


def fetch_failure(what: str, error: ToolFailed) -> Unavailable:
    """Transient where trying again may help."""
    message = f"cannot fetch {what}: {error.said}"
    return Transient(message, attempts=4) if _PASSING.search(error.said) else Unavailable(message)


class _Feeder:
    """Writes a tool's input from a thread. If making the input fails, it ends the tool."""

    def __init__(self, process: subprocess.Popen[bytes], stdin: Stdin) -> None:
        self.failure: Exception | None = None
        if stdin is not None:
            chunks = [stdin] if isinstance(stdin, bytes) else stdin
            threading.Thread(target=self._feed, args=(process, chunks), daemon=True).start()

    def _feed(self, process: subprocess.Popen[bytes], chunks: Iterable[bytes]) -> None:
        assert process.stdin
        # A tool that stops reading gives its reason itself.
        with suppress(BrokenPipeError), process.stdin as pipe:
            try:
                for chunk in chunks:
                    pipe.write(chunk)
                    pipe.flush()
            except BrokenPipeError:
                raise
            except Exception as error:
                self.failure = error
                process.kill()


def _read(pipe: IO[bytes], deadline: float | None) -> Iterator[bytes]:
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := _seconds_until(deadline)) != 0 and selector.select(left):
            if not (chunk := os.read(pipe.fileno(), _CHUNK)):
                return
            yield chunk
    raise TimeoutError


def _seconds_until(deadline: float | None) -> float | None:
    return None if deadline is None else max(0, deadline - time.monotonic())


def complaint(text: str) -> str:
    """A tool's standard error, less its noise, its excess and any credential in a URL."""
    lines = (line.strip() for line in _URL.sub(lambda url: redact(url[0]), text).splitlines())
    noise = ("Use --debug", "# Warning:", "WARNING:", "level=WARN", "hint:")
    kept = (line for line in lines if line and not line.startswith(noise))
    said = "\n    ".join(re.sub(r"^(Error|error|fatal): ", "", line) for line in kept)
    return said if len(said) <= _LONGEST_MESSAGE else f"…{said[-_LONGEST_MESSAGE:]}"
