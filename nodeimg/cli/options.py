"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from nodeimg.support.duration import parse_duration

if TYPE_CHECKING:
    from nodeimg.bundle.model import Bundle
    from nodeimg.config.model import Config
    from nodeimg.image.resolve import Resolver
    from nodeimg.support.context import Context
    from nodeimg.support.progress import Progress

set_option = click.option(
    "--set",
    "sets",
    multiple=True,
    metavar="NAME=VALUE",
    help="Give ${vars.NAME} this value. May be repeated.",
)
_INPUT_OPTIONS = (
    click.option(
        "--addons",
        default="addons.yaml",
        show_default=True,
        metavar="FILE",
        help="The file that lists the addons; - reads it from stdin.",
    ),
    click.option(
        "--base", metavar="IMAGE", help="The node image to build on, whatever addons.yaml says."
    ),
    set_option,
    click.option("--locked", is_flag=True, help="Fail rather than change addons.lock."),
    click.option("--offline", is_flag=True, help="Use the cache and make no request."),
)


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `addons`, `base`, `sets`, `locked` and `offline`."""
    for option in reversed(_INPUT_OPTIONS):
        command = option(command)
    return command


def _seconds(_ctx: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    seconds = None if text is None else parse_duration(text)
    if text is not None and seconds is None:
        raise click.BadParameter(f"{text!r} is not a length of time such as 90s, 5m or 1h30m.")
    return seconds


timeout_option = click.option(
    "--timeout",
    metavar="DURATION",
    callback=_seconds,
    help="Stop waiting after this long, as in 90s or 5m. Each addon also has its own timeout.",
)


def make_context(
    addons: str,
    progress: Progress,
    *,
    sets: Sequence[str] = (),
    locked: bool = False,
    offline: bool = False,
    update: Literal[True] | Collection[str] | None = None,
) -> Context:
    """The lock lies beside `addons`, or in the working folder for stdin."""
    from nodeimg.config.reading import folder_of
    from nodeimg.support.cache import Cache
    from nodeimg.support.context import Context
    from nodeimg.support.lock import LOCK_NAME, Lock
    from nodeimg.support.net import Http

    path = Path(addons)
    config = path.name if path.is_file() and not sets else None
    lock = Lock(folder_of(addons) / LOCK_NAME, locked=locked, update=update, config=config)
    return Context(Cache(), lock, Http(offline=offline), progress)


def check(
    addons: str,
    sets: Sequence[str],
    base: str | None,
    tags: Sequence[str],
    resolver: Resolver,
    ctx: Context,
) -> tuple[Config, Bundle]:
    """Raises if the addons have an error. The bundle keeps their warnings and notes."""
    from nodeimg.bundle.prepare import prepare
    from nodeimg.config.load import load_config
    from nodeimg.support.errors import InvalidInput

    config = load_config(
        addons,
        sets=sets,
        base=base,
        tags=tags,
        progress=ctx.progress,
        detect_version=resolver.detect_version,
    )
    bundle = prepare(config, ctx)
    if any(problem.severity == "error" for problem in bundle.problems):
        raise InvalidInput(bundle.problems)
    return config, bundle
