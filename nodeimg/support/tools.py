"""Running helm, kustomize and git."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from nodeimg.support.disk import read_limited
from nodeimg.support.errors import Location, NodeimgError, Unavailable
from nodeimg.support.net import Transient, redact

_HOW_TO_GET = {
    "helm": "Install Helm 3 or 4: https://helm.sh/docs/intro/install/",
    "kustomize": "Install kubectl, which includes it: https://kubernetes.io/docs/tasks/tools/",
    "git": "Install git: https://git-scm.com/downloads",
}
_URL = re.compile(r"\w+://[^\s\"'`]+")
_PASSING = re.compile(
    r"(error:|code|status:?|HTTP) (429|50[0234])\b|toomanyrequests|connection reset|"
    r"unexpected EOF|early EOF|i/o timeout|handshake timeout",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 1500


class ToolFailed(NodeimgError):
    """`said` is the tool's complaint, less any credential in a URL."""

    def __init__(self, said: str) -> None:
        super().__init__(said)
        self.said = said


def find_tool(name: str, *stand_ins: str) -> str:
    for candidate in (name, *stand_ins):
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise Unavailable(f"this addon needs {name}, which is not on PATH", _HOW_TO_GET[name])


def run_tool(
    argv: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None
) -> bytes:
    """The tool's output. `env` is its whole environment, if given."""
    name = Path(argv[0]).name
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                argv,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        except OSError as error:
            raise Unavailable(f"cannot run {argv[0]}: {error.strerror}") from None
        with process:
            try:
                assert process.stdout
                output = read_limited(process.stdout, Location(f"the output of {name}"))
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            said = _cleaned(errors.read(1 << 20).decode(errors="replace"))
            raise ToolFailed(said or f"{name} ended with status {process.returncode}")
    return output


def fetch_failure(what: str, error: ToolFailed) -> Unavailable:
    """Transient where trying again may help."""
    message = f"cannot fetch {what}: {error.said}"
    return Transient(message, attempts=4) if _PASSING.search(error.said) else Unavailable(message)


def _cleaned(text: str) -> str:
    lines = (line.strip() for line in _URL.sub(lambda url: redact(url[0]), text).splitlines())
    noise = ("Use --debug", "# Warning:", "WARNING:", "hint:")
    kept = (line for line in lines if line and not line.startswith(noise))
    said = "\n    ".join(re.sub(r"^(Error|error|fatal): ", "", line) for line in kept)
    return said if len(said) <= _LONGEST_MESSAGE else f"…{said[-_LONGEST_MESSAGE:]}"
