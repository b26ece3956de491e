"""The options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeimg.support.duration import parse_duration

if TYPE_CHECKING:
    from nodeimg.api.project import Project

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

_OF_THE_PROJECT = ("addons", "base", "images", "locked", "offline")


def together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def seconds(_ctx: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    found = None if text is None else parse_duration(text)
    if text is not None and found is None:
        raise click.BadParameter(f"{text!r} is not a length of time such as 90s, 1h30m or 30d.")
    return found


def _replacements(_ctx: click.Context, _option: click.Parameter, texts: Sequence[str]) -> Any:
    pairs = [text.partition("=") for text in texts]
    if not all(old and new for old, _, new in pairs):
        raise click.BadParameter("write OLD=NEW, as in controller=myorg/app:dev")
    return {old: new for old, _, new in pairs}


def _inputs(_ctx: click.Context, _option: click.Parameter, texts: Sequence[str]) -> Any:
    values = {}
    for name, equals, value in (text.partition("=") for text in texts):
        if not equals and name not in os.environ:
            # The word is not repeated: it may be a value that was given without its name.
            raise click.BadParameter("give NAME=VALUE, or the name of a variable that is set")
        values[name] = value if equals else os.environ[name]
    return values


addons_option = click.option(
    "--addons",
    default="addons.yaml",
    show_default=True,
    metavar="FILE",
    help="The file that lists the addons.",
)
set_option = click.option(
    "--set",
    "sets",
    multiple=True,
    metavar="NAME=VALUE",
    help="Give ${vars.NAME} this value. May be repeated.",
)
base_option = click.option(
    "--base", metavar="IMAGE", help="The node image to build on, whatever addons.yaml says."
)
project_options = together(
    addons_option,
    set_option,
    click.option(
        "--image",
        "images",
        multiple=True,
        metavar="OLD=NEW",
        callback=_replacements,
        help="Run the image NEW where the addons name OLD. May be repeated.",
    ),
    click.option("--locked", is_flag=True, help="Fail rather than change addons.lock."),
    click.option("--offline", is_flag=True, help="Use the cache and make no request."),
)
timeout_option = click.option(
    "--timeout",
    metavar="DURATION",
    callback=seconds,
    help="Stop waiting after this long, as in 90s or 5m. Each addon also has its own timeout.",
)
name_option = click.option(
    "--name",
    metavar="CLUSTER",
    help="The kind cluster. By default KIND_CLUSTER_NAME, else the kind config's name, else kind.",
)
config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The kind config. By default the kind.yaml beside the addons file.",
)
from_option = click.option(
    "--from",
    "from_image",
    metavar="IMAGE",
    help="Boot this finished node image, and apply the addons on top.",
)
rollout_options = together(
    click.option(
        "--with",
        "start",
        multiple=True,
        metavar="ADDON",
        help="Also start this manual addon. May be repeated.",
    ),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=_inputs,
        help="Give ${input.NAME} this value, or that of the variable NAME. May be repeated.",
    ),
    timeout_option,
    click.option(
        "--logs",
        type=click.Path(file_okay=False, path_type=Path),
        default="nodeimg-logs",
        show_default=True,
        help="Where to keep the cluster's logs after a failure.",
    ),
)


def image_options(*, tag_required: bool = False) -> Decorator:
    """`project_options`, and those that say which node image is meant."""
    tag_option = click.option(
        "-t",
        "--tag",
        "tags",
        multiple=True,
        required=tag_required,
        metavar="NAME[:TAG]",
        help="The node image's name. A version in it, as in node:v1.34, picks the base.",
    )
    return together(project_options, base_option, tag_option)


@contextmanager
def open_project(options: dict[str, Any]) -> Iterator[Project]:
    """Takes a project's own options out of `options`, which leaves those of the job.

    Print results after the block, which draws progress.
    """
    from nodeimg.api.project import Project
    from nodeimg.cli.progress import show_progress
    from nodeimg.config.vars import parse_sets

    own = {name: options.pop(name) for name in _OF_THE_PROJECT if name in options}
    vars = parse_sets(options.pop("sets", ()))
    with show_progress() as progress:
        yield Project(vars=vars, progress=progress, **own)
