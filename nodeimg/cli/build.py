"""`nodeimg build` and `nodeimg render`, and what they say at the end."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from nodeimg.cli.options import image_options, open_project
from nodeimg.cli.output import counted, human_size, json_option, print_json, print_problems, say

if TYPE_CHECKING:
    from nodeimg.api.results import ImageContents

_MAX_LISTED = 20


@click.command()
@image_options(tag_required=True)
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
@click.option(
    "--compression",
    type=click.Choice(["gzip", "zstd"]),
    help="Of the layers of --push and -o. gzip by default; zstd is quicker to pull.",
)
@json_option
def build(
    tags: Sequence[str],
    push: bool,
    output: Path | None,
    platform: Sequence[str],
    compression: Literal["gzip", "zstd"] | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Build a node image with the addons and their images in it.

    The image goes to the Docker engine, and its tags are printed. With --push or -o it goes there
    instead, and NAME@DIGEST is printed. SOURCE_DATE_EPOCH sets its date.
    """
    with open_project(options) as project:
        built = project.build(
            tags, push=push, output=output, platforms=platform, compression=compression
        )
    load = [("docker", "load", "-i", str(output))] if output and not push else []
    # kind would take the engine's older copy of a tag that was only pushed.
    image = built.references[0] if push else tags[0]
    boot = [("kind", "create", "cluster", "--image", image), ("nodeimg", "wait")]
    _summarise(built, f"{'Published' if push else 'Built'} {', '.join(tags)}", [*load, *boot])
    if as_json:
        print_json(built)
    else:
        say("\n".join(built.references))


@click.command()
@image_options()
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder, or that of an earlier render.",
)
@click.option("--platform", metavar="linux/ARCH", help="By default this machine's.")
@json_option
def render(
    tags: Sequence[str], output: Path, platform: str | None, as_json: bool, **options: Any
) -> None:
    """Write the Dockerfile and its context, for `docker build` or another builder.

    Needs no engine. Prints the Dockerfile's path.
    """
    with open_project(options) as project:
        rendering = project.render(output, tags, platform=platform)
    flags = ["--platform", rendering.platforms[0].platform] if platform else []
    flags += [word for tag in tags or ["TAG"] for word in ("-t", tag)]
    _summarise(rendering, f"Rendered {output}", [("docker", "build", *flags, str(output))])
    if as_json:
        print_json(rendering)
    else:
        say(str(rendering.dockerfile))


def _summarise(made: ImageContents, headline: str, next_commands: Sequence[Sequence[str]]) -> None:
    """On stderr, so that stdout holds the result alone."""
    print_problems(made.problems)
    base = made.base
    addons = [(a.name, counted(a.objects, "object") if a.objects else "") for a in made.addons]
    sections: Mapping[str, Sequence[str]] = {
        "Base": [
            base.name + (", from the engine" if base.local else ""),
            f"Kubernetes {base.kubernetes}: {base.reason}",
        ],
        "Needs": [base.needs] if base.needs else [],
        "Addons": _columns(addons) or ["none"],
        "Images": _columns([(i.name, human_size(i.bytes)) for i in made.images]) or ["none"],
        "Added": [
            ", ".join(f"{human_size(p.added_bytes)} on {p.platform}" for p in made.platforms)
        ],
        "Lock": ["updated addons.lock"] if made.lock_changed else [],
        "Not preloaded": _candidates(made.image_candidates),
        "Next": [shlex.join(command) for command in next_commands],
    }
    say(f"{headline} in {made.seconds:.1f} s", err=True)
    width = max(len(title) for title, lines in sections.items() if lines)
    for title, lines in sections.items():
        for number, line in enumerate(lines):
            say(f"  {'' if number else title:{width}}  {line}", err=True)


def _candidates(images: Sequence[str]) -> list[str]:
    advice = "Arguments and settings name these. Put those that you use in images.extra:"
    return [advice, *(f"- {json.dumps(image)}" for image in images)] if images else []


def _columns(rows: Sequence[tuple[str, str]]) -> list[str]:
    shown = rows[:_MAX_LISTED]
    width = max((len(name) for name, _ in shown), default=0)
    rest = [f"and {len(rows) - len(shown)} more"] if len(rows) > len(shown) else []
    return [*(f"{name:{width}}  {detail}".rstrip() for name, detail in shown), *rest]
