"""Running the caller's command: its environment, its signals and its exit code."""

import os
import signal
from typing import NoReturn

from . import linux, publish
from .host import say
from .images.published import IMAGES
from .services import REGISTRY, Service
from .tools import TOOLS

_FORWARDED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_PROXIES = {"all_proxy", "http_proxy", "https_proxy"}
_OTHER_ENGINES = {"DOCKER_CERT_PATH", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY"}


def isolate() -> None:
    """Drop the settings that point out of the lab, and let docker find buildx."""
    for name in list(os.environ):
        if name.lower() in _PROXIES or name in _OTHER_ENGINES:
            del os.environ[name]
    # docker looks for plugins in fixed folders only. Nobody outside this command sees the mount.
    linux.unshare(linux.NEW_MOUNTS)
    linux.mount("", "/", flags=linux.RECURSIVE | linux.SLAVE)
    layers = f"lowerdir={TOOLS.path / 'libexec'}:/usr/libexec"
    linux.mount("overlay", "/usr/libexec", "overlay", options=layers)


def environment(engine: Service) -> dict[str, str]:
    return {
        **os.environ,
        **{image.variable: publish.reference(image) for image in IMAGES if image.variable},
        "DOCKER_HOST": f"unix://{engine.address}",
        "LAB_REGISTRY": REGISTRY,
        "PATH": f"{TOOLS.path / 'bin'}:{os.environ.get('PATH', os.defpath)}",
    }


def run(command: list[str], env: dict[str, str]) -> int:
    """Run the command as a child, which therefore does not inherit the lock."""
    awaited = {signal.SIGCHLD, *_FORWARDED}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if (child := os.fork()) == 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _become(command, env)
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo in _FORWARDED and received.si_pid:  # A terminal signals both itself.
            os.kill(child, received.si_signo)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _become(command: list[str], env: dict[str, str]) -> NoReturn:
    linux.signal_on_parent_death(signal.SIGTERM)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)
