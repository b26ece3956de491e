"""`nodeimg build`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeimg.cli.options import check, input_options, make_context
from nodeimg.cli.output import json_option, print_json, say
from nodeimg.cli.targets import host_platform, parse_platforms, parse_tags

if TYPE_CHECKING:
    from nodeimg.image.build import Build
    from nodeimg.oci.engine import Engine
    from nodeimg.oci.model import Platform
    from nodeimg.support.context import Context
    from nodeimg.support.reference import Reference


@click.command("build")
@input_options
@click.option(
    "-t",
    "--tag",
    "names",
    multiple=True,
    required=True,
    metavar="NAME[:TAG]",
    help="The name of the new image. May be repeated.",
)
@click.option("--push", is_flag=True, help="Publish to the tags' registries. Needs no engine.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write an archive for `docker load`. Needs no engine.",
)
@click.option(
    "--platform",
    multiple=True,
    metavar="linux/ARCH[,...]",
    help="By default the engine's, or with --push and -o this machine's. Those two take several.",
)
@json_option
def command(
    addons: str,
    names: Sequence[str],
    push: bool,
    output: Path | None,
    platform: Sequence[str],
    base: str | None,
    sets: Sequence[str],
    locked: bool,
    offline: bool,
    as_json: bool,
) -> None:
    """Build a node image with the addons and their images in it.

    The image goes to the Docker engine, and its tags are printed. With --push or -o it goes there
    instead, and NAME@DIGEST is printed. SOURCE_DATE_EPOCH sets its date.
    """
    started = time.monotonic()
    from nodeimg.cli.progress import show_progress
    from nodeimg.cli.summary import Summary
    from nodeimg.image.build import start_build
    from nodeimg.image.resolve import Resolver
    from nodeimg.oci.engine import Engine

    tags, platforms = parse_tags(names), parse_platforms(platform)
    in_engine = not push and not output
    if push and offline:
        raise click.UsageError("--push makes requests, and --offline forbids them.")
    if in_engine and len(platforms) > 1:
        raise click.UsageError("The engine takes one platform. For several, add --push or -o FILE.")
    if output and (output == Path("-") or not output.parent.is_dir()):
        raise click.BadParameter("give a file in a folder that exists", param_hint="--output")

    engine = Engine()

    def wanted() -> Sequence[Platform]:
        return platforms or [engine.platform if in_engine else host_platform()]

    with show_progress() as progress:
        ctx = make_context(addons, progress, sets=sets, locked=locked, offline=offline)
        with closing(Resolver(ctx, engine, wanted)) as resolver:
            build = start_build(*check(addons, sets, base, names, resolver, ctx), resolver, ctx)
            delivered = _deliver(build, tags, push, output, engine, ctx)

    summary = Summary(build, ctx.lock, time.monotonic() - started)
    references = names if in_engine else list(dict.fromkeys(f"{t.name}@{delivered}" for t in tags))
    steps = [("docker", "load", "-i", str(output))] if output and not push else []
    boot = [("kind", "create", "cluster", "--image", names[0]), ("nodeimg", "wait")]
    summary.show(f"{'Published' if push else 'Built'} {', '.join(names)}", [*steps, *boot])
    if as_json:
        result = {"tags": names, "references": references, "archive": output and str(output)}
        print_json({"id" if in_engine else "digest": delivered, **result, **summary.as_json()})
    else:
        say("\n".join(references))


def _deliver(
    build: Build,
    tags: Sequence[Reference],
    publish: bool,
    output: Path | None,
    engine: Engine,
    ctx: Context,
) -> str:
    """The image's digest, or its ID in the engine."""
    digest = None
    if output:
        from nodeimg.deliver.archive import write_archive

        digest = write_archive(build.blueprints, tags, build.blob, output, ctx)
    if publish:
        from nodeimg.deliver.registry import push

        digest = push(build.blueprints, tags, build.blob, ctx)
    if digest:
        return digest
    from nodeimg.deliver.engine import build_in_engine

    return build_in_engine(build, tags, engine, ctx)
