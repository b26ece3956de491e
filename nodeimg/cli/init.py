"""`nodeimg init`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeimg.cli.catalog import complete_name
from nodeimg.cli.options import set_option
from nodeimg.cli.output import json_option, print_json, say
from nodeimg.support.errors import NodeimgError
from nodeimg.support.resources import ADDONS_SCHEMA

if TYPE_CHECKING:
    from nodeimg.config.model import AddonSpec

IMAGE = "my-node"


@click.command("init")
@click.argument("names", nargs=-1, metavar="[ADDON]...", shell_complete=complete_name)
@click.option(
    "--addons",
    type=click.Path(dir_okay=False, path_type=Path),
    default="addons.yaml",
    show_default=True,
    help="The file to write; the others go beside it.",
)
@click.option("--kind-config", is_flag=True, help="Also write a kind.yaml that suits the addons.")
@set_option
@click.option("--schema", is_flag=True, help="Only print the JSON Schema of addons.yaml.")
@json_option
def command(
    names: tuple[str, ...],
    addons: Path,
    kind_config: bool,
    sets: Sequence[str],
    schema: bool,
    as_json: bool,
) -> None:
    """Write a starter addons.yaml.

    Each ADDON is a name from `nodeimg catalog`. No file is ever overwritten: with --kind-config,
    an addons.yaml that is already there is read instead.
    """
    if schema:
        click.echo(ADDONS_SCHEMA.read_bytes(), nl=False)
        return
    if str(addons) == "-":
        raise click.BadParameter("init writes files; name one", param_hint="--addons")
    kind = addons.with_name("kind.yaml")
    if kind_config:
        _refuse_existing(kind, "Move it away to get a new one.")
    keeps_addons = kind_config and not names and addons.exists()
    written = [] if keeps_addons else _write_addons(addons, names)
    specs = _read_addons(addons, sets)
    if kind_config:
        from nodeimg.config.starter import kind_yaml

        written.append(_create(kind, kind_yaml(specs)))
    steps = _next_steps(addons, kind, specs)
    if as_json:
        print_json({"written": [str(path) for path in written], "next": steps})
    else:
        say(f"Wrote {', '.join(map(str, written))}. Next:\n  " + "\n  ".join(steps))


def _write_addons(path: Path, names: Sequence[str]) -> list[Path]:
    from nodeimg.config.starter import addons_yaml

    _refuse_existing(path, "Edit it. `nodeimg init --kind-config` writes a kind config for it.")
    written = [_create(path, addons_yaml(names, ADDONS_SCHEMA.name))]
    schema = path.with_name(ADDONS_SCHEMA.name)
    if not os.path.lexists(schema):
        written.append(_create(schema, ADDONS_SCHEMA.read_text(encoding="utf-8")))
    return written


def _read_addons(path: Path, sets: Sequence[str]) -> Sequence[AddonSpec]:
    from nodeimg.config.load import load_config
    from nodeimg.support.progress import Progress

    return load_config(str(path), sets=sets, progress=Progress()).addons


def _next_steps(addons: Path, kind: Path, specs: Sequence[AddonSpec]) -> list[str]:
    from nodeimg.config.starter import needs_kind_config

    where = "" if addons == Path("addons.yaml") else f" --addons {shlex.quote(str(addons))}"
    to_write = needs_kind_config(specs) and not kind.exists()
    config = f" --config {shlex.quote(str(kind))}" if to_write or kind.exists() else ""
    return [
        *([f"nodeimg init{where} --kind-config"] if to_write else []),
        f"nodeimg build{where} -t {IMAGE}",
        f"kind create cluster --image {IMAGE}{config}",
        "nodeimg wait",
    ]


def _refuse_existing(path: Path, remedy: str) -> None:
    if os.path.lexists(path):
        raise NodeimgError(f"{path} already exists", remedy)


def _create(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path
