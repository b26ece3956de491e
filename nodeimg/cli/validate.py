"""`nodeimg validate`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from nodeimg.cli.options import input_options, make_context
from nodeimg.cli.output import counted, json_option, print_json, print_problems, problem_json, say
from nodeimg.support.errors import ExitCode, NodeimgError

if TYPE_CHECKING:
    from nodeimg.bundle.model import Bundle


@click.command("validate")
@input_options
@json_option
def command(
    addons: str, base: str | None, sets: Sequence[str], locked: bool, offline: bool, as_json: bool
) -> None:
    """Check the addons without building.

    Needs no Docker engine, no image registry and no cluster, and never writes addons.lock.
    """
    from nodeimg.bundle.model import Bundle
    from nodeimg.bundle.prepare import prepare
    from nodeimg.cli.progress import show_progress
    from nodeimg.config.load import load_config

    kubernetes, code = None, ExitCode.INVALID
    try:
        with show_progress() as progress:
            config = load_config(addons, sets=sets, base=base, progress=progress)
            kubernetes = config.base.kubernetes
            ctx = make_context(addons, progress, sets=sets, locked=locked, offline=offline)
            bundle = prepare(config, ctx)
    except NodeimgError as error:
        bundle, code = Bundle((), (), (), error.problems, {}), error.code
    errors = sum(problem.severity == "error" for problem in bundle.problems)
    if as_json:
        print_json(_as_json(bundle, kubernetes, valid=not errors))
    elif not errors:
        _print_contents(bundle)
    print_problems(bundle.problems)
    if errors:
        say(f"Found {counted(errors, 'error')}.", err=True)
        sys.exit(code)
    if not as_json:
        objects = counted(sum(addon.objects for addon in bundle.addons), "object")
        total = f"{objects} in {counted(len(bundle.addons), 'addon')}"
        say(f"Valid for Kubernetes {kubernetes}: {total}.")


def _as_json(bundle: Bundle, kubernetes: str | None, *, valid: bool) -> dict[str, object]:
    return {
        "valid": valid,
        "kubernetes": kubernetes,
        "addons": [{"name": a.name, "phase": a.phase, "objects": a.objects} for a in bundle.addons],
        "objects": sum(addon.objects for addon in bundle.addons),
        "images": [use.image for use in bundle.images],
        "imageCandidates": bundle.image_candidates,
        "problems": [problem_json(problem) for problem in bundle.problems],
    }


def _print_contents(bundle: Bundle) -> None:
    if bundle.images:
        say("Images to preload:")
        for use in bundle.images:
            say(f"  {use.image}")
    if bundle.image_candidates:
        say("Named only in arguments, variables or configuration. To preload these too, add:")
        say("  images:\n    extra:")
        for image in bundle.image_candidates:
            say(f"      - {image}")
