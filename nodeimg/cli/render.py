"""`nodeimg render`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from nodeimg.cli.options import check, input_options, make_context
from nodeimg.cli.output import json_option, print_json, say
from nodeimg.cli.targets import host_platform, parse_platforms


@click.command("render")
@input_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder, or that of an earlier render.",
)
@click.option("--platform", metavar="linux/ARCH", help="By default this machine's.")
@json_option
def command(
    addons: str,
    output: Path,
    platform: str | None,
    base: str | None,
    sets: Sequence[str],
    locked: bool,
    offline: bool,
    as_json: bool,
) -> None:
    """Write the Dockerfile and its context, for `docker build` or another builder.

    Needs no engine. Prints the Dockerfile's path.
    """
    started = time.monotonic()
    from nodeimg.cli.progress import show_progress
    from nodeimg.cli.summary import Summary
    from nodeimg.deliver.folder import check_folder, write_context
    from nodeimg.image.build import start_build
    from nodeimg.image.resolve import Resolver
    from nodeimg.oci.engine import Engine

    platforms = parse_platforms([platform]) if platform else [host_platform()]
    if len(platforms) > 1:
        raise click.UsageError("A Dockerfile is for one platform. Render each to its own folder.")
    check_folder(output)

    with show_progress() as progress:
        ctx = make_context(addons, progress, sets=sets, locked=locked, offline=offline)
        with closing(Resolver(ctx, Engine(), lambda: platforms)) as resolver:
            build = start_build(*check(addons, sets, base, (), resolver, ctx), resolver, ctx)
            write_context(build.blueprints[0], build.targets[0].base.name, output, progress)

    summary = Summary(build, ctx.lock, time.monotonic() - started)
    flags = ("--platform", str(platforms[0])) if platform else ()
    summary.show(f"Rendered {output}", [("docker", "build", *flags, "-t", "TAG", str(output))])
    if as_json:
        print_json({"dockerfile": str(output / "Dockerfile"), **summary.as_json()})
    else:
        say(str(output / "Dockerfile"))
