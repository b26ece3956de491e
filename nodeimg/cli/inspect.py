"""`nodeimg inspect`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from nodeimg.cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from nodeimg.image.inspection import Inspection
    from nodeimg.image.record import Record


@click.command()
@click.argument("image")
@click.option("--remote", is_flag=True, help="Ask the registry even if the engine has the image.")
@click.option("--platform", metavar="linux/ARCH", help="By default this machine's, or the first.")
@click.option("--sbom", is_flag=True, help="Print a CycloneDX bill of materials.")
@json_option
def inspect(image: str, remote: bool, platform: str | None, sbom: bool, as_json: bool) -> None:
    """Show what a node image holds, without pulling its layers.

    IMAGE is looked up in the Docker engine, and then in its registry.
    """
    from nodeimg.cli.progress import show_progress
    from nodeimg.image.inspection import inspect_image
    from nodeimg.image.sbom import cyclonedx
    from nodeimg.oci.model import Platform
    from nodeimg.support.cache import Cache
    from nodeimg.support.context import Context
    from nodeimg.support.lock import Lock
    from nodeimg.support.net import Http

    wanted, *others = Platform.parse_all([platform]) if platform else [Platform.host()]
    if others:
        raise click.BadParameter("give one platform", param_hint="--platform")
    with show_progress() as progress:
        ctx = Context(Cache(), Lock(None), Http(), progress)
        found = inspect_image(image, wanted, ctx, exact=bool(platform), remote=remote)
    if sbom:
        print_json(cyclonedx(found))
    elif as_json:
        where = {"image": str(found.reference), "source": found.source}
        key = "id" if found.source == "engine" else "digest"
        print_json({**where, key: found.digest, "created": found.created, **found.record})
    else:
        _show(found)


def _show(found: Inspection) -> None:
    record = found.record
    print_table(
        [
            ("Image", f"{found.reference} (in the {found.source})"),
            ("ID" if found.source == "engine" else "Digest", found.digest),
            ("Platform", record["platform"]),
            ("Kubernetes", record["kubernetes"]),
            ("Base", f"{record['base']['name']}@{record['base']['digest']}"),
            ("Built by", f"nodeimg {record['nodeimg']}"),
        ]
    )
    _section("Addons", list(_addon_rows(record)))
    _section("Preloaded images", [(image["name"], image["digest"]) for image in record["images"]])
    _section("Pulled at run time", [(pattern,) for pattern in record["skip"]])
    _section("Files", [(path,) for path in record["files"]])


def _addon_rows(record: Record) -> Iterator[tuple[str, ...]]:
    for addon in record["addons"]:
        count = addon["objects"]
        about = (addon["name"], addon["phase"], f"{count} object{'' if count == 1 else 's'}")
        sources = [f"{s['location']} {s.get('version', '')}" for s in addon["sources"]]
        for source in sources or ["script"]:
            yield (*about, source)
            about = ("", "", "")


def _section(title: str, rows: Sequence[Sequence[str]]) -> None:
    if rows:
        say(f"\n{title}")
        print_table(rows, indent="  ")
