"""addons.yaml to Config, with every problem reported in one run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nodeimg.config.addons import Surroundings, resolve_addons
from nodeimg.config.base import DefaultBase, DetectVersion, choose_base, newest_base, running_base
from nodeimg.config.entries import merge_entries
from nodeimg.config.files import resolve_files
from nodeimg.config.image_options import resolve_images
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import AddonSpec, Config
from nodeimg.config.reading import read_chain
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import checked_overrides, parse_sets, resolve_vars
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference
from nodeimg.support.spelling import closest


def load_config(
    path: str,
    *,
    vars: Mapping[str, Any] | None = None,
    sets: Sequence[str] = (),
    replace: Mapping[str, str] | None = None,
    base: str | None = None,
    tags: Sequence[str] = (),
    running: str | None = None,
    progress: Progress,
    default_base: DefaultBase | None = None,
    detect_version: DetectVersion | None = None,
) -> Config:
    """`vars` and `replace` win over the file's `vars` and `images.replace`.

    `running`, the Kubernetes version of a cluster that is up, wins over all that names a base.
    `default_base` is asked for an image only when nothing names a base or a Kubernetes version,
    and `detect_version` about a base only when nothing else gives its Kubernetes.
    """
    overrides = checked_overrides(vars or {}) | parse_sets(sets)
    findings = Findings()
    files = read_chain(path, findings)
    for empty in (file.source for file in files if isinstance(file.source, Location)):
        progress.warn(f"{empty} is empty")
    top_vars = [file.get("vars") for file in files]
    try:
        values = resolve_vars(top_vars, overrides)
    except NodeimgError as error:
        findings.add(error)
        findings.raise_any()

    named = _base_keys(files, values, findings)
    chosen = newest_base()
    try:
        detect = None if findings.problems else detect_version
        if running:
            chosen = running_base(running)
        else:
            chosen = choose_base(base, *named, tags, default_base, detect, progress)
    except NodeimgError as error:
        if not any(problem.at for problem in error.problems):
            raise
        findings.add(error)

    around = Surroundings(top_vars, overrides, chosen.kubernetes, progress)
    addons, required = resolve_addons(merge_entries(files, values, findings), around, findings)
    images = resolve_images(files, values, required, replace or {}, findings)
    inputs, boot = _inputs(files, values, findings), _boot(files, values, findings)
    node_files = resolve_files(files, values, findings)
    findings.raise_any()
    _warn_of_typos(overrides, files, addons, progress)
    return Config(chosen, addons, images, node_files, inputs, boot)


def _base_keys(
    files: Sequence[Located], vars: dict[str, Any], findings: Findings
) -> tuple[Located | None, Located | None]:
    """`base` and `kubernetes`, from the last file that has either."""
    given = (file.fields() for file in reversed(files))
    fields = next((one for one in given if "base" in one or "kubernetes" in one), {})
    filled = {}
    for key in fields.keys() & {"base", "kubernetes"}:
        with findings.collect(fields[key]):
            node = fill_checked(fields[key], vars, f"/properties/{key}")
            if key == "base":
                Reference.parse(node.build_text)
            elif not node.text.removeprefix("v").startswith("1."):
                raise node.error("this is no Kubernetes version", "Write it like 1.34 or 1.34.3.")
            filled[key] = node
    return filled.get("base"), filled.get("kubernetes")


def _inputs(
    files: Sequence[Located], vars: dict[str, Any], findings: Findings
) -> dict[str, str | None]:
    """For one name, the extending file wins."""
    defaults: dict[str, str | None] = {}
    for inputs in (file.get("inputs") for file in files):
        for name in inputs.value or ():
            with findings.collect(inputs[name]):
                default = inputs[name].get("default").filled(vars)
                defaults[name] = None if default.value is None else default.build_text
    return defaults


def _boot(files: Sequence[Located], vars: dict[str, Any], findings: Findings) -> Any:
    for file in reversed(files):
        if "boot" in file.fields():
            with findings.collect():
                return fill_checked(file["boot"], vars, "/properties/boot").value
    return "quick"


def _warn_of_typos(
    sets: Mapping[str, Any],
    files: Sequence[Located],
    addons: Sequence[AddonSpec],
    progress: Progress,
) -> None:
    """A variable need not be declared, so only a near miss of one that is gives cause to warn."""
    given = {name.partition(".")[0] for name in sets}
    declared = {name for file in files for name in file.get("vars").value or ()}
    declared |= {name for addon in addons for name in addon.vars} - given
    for name in sorted(given - declared):
        if close := closest(name, sorted(declared - given), likeness=0.8):
            progress.warn(f"--set {name} is not under `vars`. Did you mean {close}?")
