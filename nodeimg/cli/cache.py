"""`nodeimg cache`."""

from __future__ import annotations

import re

import click

from nodeimg.cli.options import seconds
from nodeimg.cli.output import counted, human_size, json_option, print_json, say

_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}


def _age(ctx: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text and text.isdigit():
        raise click.BadParameter(f"give a unit, as in {text}h or {text}d.")
    return seconds(ctx, option, text)


def _size(_ctx: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([a-z]+)", text.lower())
    if not match or match[2] not in _BYTES:
        raise click.BadParameter(f"{text!r} is not a number with a unit, such as 500MB or 10GB.")
    return int(float(match[1]) * _BYTES[match[2]])


@click.group("cache", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Show or prune the cache of downloads and layers.

    NODEIMG_CACHE_DIR says where it is.
    """
    if context.invoked_subcommand is None:
        context.invoke(show, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@command.command()
@json_option
def show(as_json: bool) -> None:
    """Show where the cache is, and its size."""
    from nodeimg.support.cache import Cache

    cache = Cache()
    usage = cache.usage()
    if as_json:
        print_json({"path": str(cache.root), "files": usage.files, "bytes": usage.bytes})
    else:
        say(f"{cache.root}: {human_size(usage.bytes)} in {counted(usage.files, 'file')}")


@command.command()
@click.option(
    "--older-than",
    metavar="AGE",
    callback=_age,
    help="Remove only what no build has used for this long, as in 12h or 30d.",
)
@click.option(
    "--max-size",
    metavar="SIZE",
    callback=_size,
    help="Keep the most recently used files that fit in this size, as in 10GB.",
)
@json_option
def prune(older_than: int | None, max_size: int | None, as_json: bool) -> None:
    """Empty the cache, or with options trim it. Waits for running builds."""
    from nodeimg.support.cache import Cache

    cache = Cache()
    removed = cache.prune(
        unused_for=older_than,
        max_bytes=0 if older_than is None and max_size is None else max_size,
        waiting=lambda: say("Waiting for the builds that are using the cache", err=True),
    )
    left = cache.usage()
    if as_json:
        result = {"path": str(cache.root), "files": left.files, "bytes": left.bytes}
        print_json({**result, "removedFiles": removed.files, "removedBytes": removed.bytes})
    else:
        say(f"Removed {human_size(removed.bytes)}; {human_size(left.bytes)} remains")
