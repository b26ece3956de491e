"""`nodeimg catalog`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from nodeimg.cli.output import json_option, print_json, print_problems, print_table, say
from nodeimg.support.errors import Problem

if TYPE_CHECKING:
    from nodeimg.config.catalog import CatalogEntry, Listing


def complete_name(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    from nodeimg.config import catalog

    return [name for name in catalog.names() if name.startswith(typed)]


def _check_version(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"v?1\.[0-9]{1,3}(\.[0-9]{1,3})?", text):
        raise click.BadParameter(f"{text!r} is not a Kubernetes version such as 1.34")
    return text


@click.command("catalog")
@click.argument("name", required=False, metavar="[NAME[@VERSION]]", shell_complete=complete_name)
@click.option(
    "--kubernetes",
    metavar="VERSION",
    callback=_check_version,
    help="Show the versions that this Kubernetes gets, not the newest.",
)
@json_option
def show_catalog(name: str | None, kubernetes: str | None, as_json: bool) -> None:
    """List the built-in addons, or show one."""
    from nodeimg.config import catalog

    entries = [
        catalog.entry(each, kubernetes, None) for each in ([name] if name else catalog.names())
    ]
    print_problems(Problem(entry.warning, severity="warning") for entry in entries if entry.warning)
    found = [(catalog.listing(entry.name), entry) for entry in entries]
    if as_json:
        described = [_as_json(*pair) for pair in found]
        print_json(described[0] if name else {"addons": described})
    elif name:
        _show(*found[0])
    else:
        rows = [(entry.name, entry.version, listing.summary) for listing, entry in found]
        print_table([("NAME", "VERSION", "WHAT IT IS"), *rows])


def _as_json(listing: Listing, entry: CatalogEntry) -> dict[str, Any]:
    return {
        "name": entry.name,
        "version": entry.version,
        "summary": listing.summary,
        "upstream": listing.upstream,
        "notes": " ".join(listing.notes.split()),
        "versions": [
            {"version": each.version, "kubernetes": {"min": each.oldest, "max": each.newest}}
            for each in listing.releases
        ],
        "images": entry.images,
        "brings": entry.brings,
        "addon": entry.addon,
    }


def _show(listing: Listing, entry: CatalogEntry) -> None:
    say(f"{entry.name} {entry.version}: {listing.summary}\n{listing.upstream}\n\n{listing.notes}")
    rows = [(release.version, release.kubernetes) for release in listing.releases]
    print_table([("VERSION", "KUBERNETES"), *rows])
    say(f"\nIn addons.yaml, `- {entry.name}@{entry.version}` stands for:\n")
    images = {"images": {"extra": list(entry.images)}} if entry.images else {}
    first = [f"{entry.brings}@{entry.version}"] if entry.brings else []
    say(_to_yaml({"addons": [*first, entry.addon], **images}).rstrip())


def _to_yaml(value: object) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        """Writes inline manifests as blocks, as a person would."""

    def represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    Dumper.add_representer(str, represent_text)
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, width=100)
