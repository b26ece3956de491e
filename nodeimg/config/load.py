"""addons.yaml to Config, with every problem reported in one run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nodeimg.config.addons import Surroundings, resolve_addons
from nodeimg.config.base import BaseChooser, DefaultBase, DetectVersion, newest_base, running_base
from nodeimg.config.entries import merge_entries
from nodeimg.config.files import resolve_files
from nodeimg.config.image_options import resolve_images
from nodeimg.config.located import Findings, Located
from nodeimg.config.model import Config
from nodeimg.config.reading import read_chain
from nodeimg.config.schema import fill_checked
from nodeimg.config.stray_variables import find_strays
from nodeimg.config.vars import Variables, checked_overrides, resolve_vars
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference


def load_config(
    path: str,
    *,
    vars: Mapping[str, Any] | None = None,
    replace: Mapping[str, str] | None = None,
    base: str | None = None,
    tags: Sequence[str] = (),
    running: str | None = None,
    pinned_bases: Collection[str] = (),
    progress: Progress,
    default_base: DefaultBase | None = None,
    detect_version: DetectVersion | None = None,
) -> Config:
    """`vars` and `replace` win over the file's `vars` and `images.replace`.

    `running`, the Kubernetes version of a cluster that is up, wins over all that names a base.
    A minor version stays on the patch that is among `pinned_bases`, the lock's keys.
    `default_base` is asked for an image only when nothing names a base or a Kubernetes version,
    and `detect_version` about a base only when nothing else gives its Kubernetes.
    """
    overrides = checked_overrides(vars or {})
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
            chooser = BaseChooser(pinned_bases, default_base, detect, progress)
            chosen = chooser.choose(base, *named, tags)
    except NodeimgError as error:
        if not any(problem.at for problem in error.problems):
            raise
        findings.add(error)

    node_files = resolve_files(files, values, findings)
    entries = merge_entries(files, values, findings)
    around = Surroundings(top_vars, overrides, chosen.kubernetes, node_files, progress)
    addons, required = resolve_addons(entries, around, findings)
    images = resolve_images(files, values, required, replace or {}, findings)
    inputs, boot = _inputs(files, values, findings), _boot(files, values, findings)
    findings.raise_any()
    strays = find_strays(overrides, files, entries, addons, values)
    return Config(chosen, addons, images, node_files, inputs, boot, strays)


def _base_keys(
    files: Sequence[Located], vars: Variables, findings: Findings
) -> tuple[Located | None, Located | None]:
    """`base` and `kubernetes`, from the last file that has either."""
    given = (file.fields() for file in reversed(files))
    fields = next((one for one in given if "base" in one or "kubernetes" in one), {})
    filled = {}
    for key in fields.keys() & {"base", "kubernetes"}:
        with findings.collect(fields[key]):
            located = fill_checked(fields[key], vars, f"/properties/{key}")
            if key == "base":
                Reference.parse(located.build_text)
            elif not located.text.removeprefix("v").startswith("1."):
                raise located.error(
                    "this is no Kubernetes version", "Write it like 1.34 or 1.34.3."
                )
            filled[key] = located
    return filled.get("base"), filled.get("kubernetes")


def _inputs(files: Sequence[Located], vars: Variables, findings: Findings) -> dict[str, str | None]:
    """For one name, the extending file wins."""
    defaults: dict[str, str | None] = {}
    for inputs in (file.get("inputs") for file in files):
        for name in inputs.value or ():
            with findings.collect(inputs[name]):
                default = inputs[name].get("default").filled(vars)
                defaults[name] = None if default.value is None else default.build_text
    return defaults


def _boot(files: Sequence[Located], vars: Variables, findings: Findings) -> Any:
    for file in reversed(files):
        if "boot" in file.fields():
            with findings.collect():
                return fill_checked(file["boot"], vars, "/properties/boot").value
    return "quick"
