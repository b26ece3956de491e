"""The command line of tests/lab/run."""

import argparse
import contextlib
import os
from collections.abc import Iterator

from . import command, host, linux, lock, portable, publish, sandbox, services, steps
from .images.published import IMAGES
from .packages import CONDA, DEBIAN
from .tools import TOOLS

_EVERYTHING = (TOOLS, sandbox.ROOT, *(image.layout for image in IMAGES))


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    reason = host.obstacle()
    if options.check:
        if reason:
            print(reason)
        return 1 if reason else 0
    try:
        if reason and options.tools:
            print(portable.tools())
            return 0
        if reason:
            raise host.LabError(reason)
        return _dispatch(options)
    except host.LabError as error:
        host.say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/lab/run",
        usage="%(prog)s [--engine ENGINE] COMMAND... | --setup | --tools | --stop | --check",
        description="Run a command in a closed network with Docker, a registry and kind.",
    )
    add = parser.add_argument
    add("--engine", choices=services.ENGINES, default="docker", help="what DOCKER_HOST names")
    add("--setup", action="store_true", help="assemble the lab")
    add("--tools", action="store_true", help="assemble only the tools, and print their folder")
    add("--stop", action="store_true", help="stop the services and all containers")
    add("--check", action="store_true", help="exit 1 with the reason if this host cannot run it")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.command[:1] == ["--"]:
        del options.command[0]
    actions = (options.setup, options.tools, options.stop, options.check, bool(options.command))
    if sum(actions) != 1:
        parser.error("give a command, or one of --setup, --tools, --stop and --check")
    return options


def _dispatch(options: argparse.Namespace) -> int:
    if options.tools:
        with _standard_umask():
            steps.assemble([TOOLS])
        print(TOOLS.path / "bin")
        return 0

    engine = services.ENGINES[options.engine]
    running = sandbox.find()
    if running and running.contains_caller():
        if options.stop:
            raise host.LabError("cannot stop the lab from inside it")
        services.ensure(running, engine)
        return 0 if options.setup else command.run(options.command, command.environment(engine))

    with lock.exclusive():
        if options.stop:
            sandbox.stop()
            return 0
        with _standard_umask():
            _enter(engine)
        if options.setup:
            if running is None:
                sandbox.stop()
            steps.prune([*_EVERYTHING, *DEBIAN.values(), *CONDA.values()])
            return 0
        command.isolate()
        return command.run(options.command, command.environment(engine))


def _enter(engine: services.Service) -> None:
    """Move this process into the lab's network, after providing whatever the lab lacks."""
    if not all(step.done for step in _EVERYTHING):
        host.say(f"assembling in {host.CACHE}")
        steps.assemble(_EVERYTHING)
    running = sandbox.find()
    if running is None or running.root != sandbox.ROOT.path.name:
        sandbox.stop()
        running = sandbox.start()
    linux.join_network(running.pid)
    services.ensure(running, engine)
    for image in IMAGES:
        publish.ensure(image)


@contextlib.contextmanager
def _standard_umask() -> Iterator[None]:
    """Keep the caller's umask out of the images, and give it back for the command."""
    callers = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(callers)
