"""addons.yaml to Config, with every problem reported in one run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nodeimg.config.addons import Surroundings, resolve_addons
from nodeimg.config.base import DetectVersion, choose_base, newest_base
from nodeimg.config.entries import merge_entries
from nodeimg.config.files import resolve_files
from nodeimg.config.model import AddonSpec, Config, ImageOptions
from nodeimg.config.node import Findings, Node
from nodeimg.config.reading import read_chain
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import parse_sets, resolve_vars
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.progress import Progress
from nodeimg.support.reference import Reference
from nodeimg.support.spelling import closest


def load_config(
    path: str,
    *,
    sets: Sequence[str] = (),
    base: str | None = None,
    tags: Sequence[str] = (),
    progress: Progress,
    detect_version: DetectVersion | None = None,
) -> Config:
    """`detect_version` is asked about a base only when nothing else gives its Kubernetes."""
    overrides = parse_sets(sets)
    findings = Findings()
    files = read_chain(path, findings)
    for empty in (file.source for file in files if isinstance(file.source, Location)):
        progress.warn(f"{empty} is empty")
    top_vars = [file.get("vars") for file in files]
    try:
        vars = resolve_vars(top_vars, overrides)
    except NodeimgError as error:
        findings.add(error)
        findings.raise_any()

    named = _base_keys(files, vars, findings)
    chosen = newest_base()
    try:
        detect = None if findings.problems else detect_version
        chosen = choose_base(base, *named, tags, detect, progress)
    except NodeimgError as error:
        if not any(problem.at for problem in error.problems):
            raise
        findings.add(error)

    around = Surroundings(top_vars, overrides, chosen.kubernetes, progress)
    addons, required = resolve_addons(merge_entries(files, vars, findings), around, findings)
    images = _images(files, vars, required, findings)
    node_files = resolve_files(files, vars, findings)
    findings.raise_any()
    _warn_of_typos(overrides, files, addons, progress)
    return Config(chosen, addons, images, node_files)


def _base_keys(
    files: Sequence[Node], vars: dict[str, Any], findings: Findings
) -> tuple[Node | None, Node | None]:
    """`base` and `kubernetes`, from the last file that has either."""
    given = (file.fields() for file in reversed(files))
    fields = next((one for one in given if "base" in one or "kubernetes" in one), {})
    filled = {}
    for key in fields.keys() & {"base", "kubernetes"}:
        with findings.collect(fields[key]):
            node = fill_checked(fields[key], vars, f"/properties/{key}")
            if key == "base":
                Reference.parse(node.text)
            elif not node.text.removeprefix("v").startswith("1."):
                raise node.error("this is no Kubernetes version", "Write it like 1.34 or 1.34.3.")
            filled[key] = node
    return filled.get("base"), filled.get("kubernetes")


def _images(
    files: Sequence[Node], vars: dict[str, Any], required: Sequence[str], findings: Findings
) -> ImageOptions:
    """The lists of all files add up. `false` discards what the extended files said."""
    lists: dict[str, list[str]] = {"extra": [], "local": [], "skip": []}
    preload = True
    for images in (file["images"] for file in files if "images" in file.fields()):
        preload = images.value is not False
        if not preload:
            lists = {key: [] for key in lists}
        with findings.collect():
            for key, listed in fill_checked(images, vars, "/properties/images").fields().items():
                for node in listed.items():
                    with findings.collect(node):
                        if key != "skip":
                            Reference.parse(node.text)
                        lists[key].append(node.text)
    skipping = ImageOptions(skip=tuple(dict.fromkeys(lists["skip"])) if preload else ("*",))
    extra = [*lists["extra"], *(image for image in required if not skipping.skips(image))]
    local = lists["local"]
    return ImageOptions(tuple(dict.fromkeys(extra)), tuple(dict.fromkeys(local)), skipping.skip)


def _warn_of_typos(
    sets: Mapping[str, str], files: Sequence[Node], addons: Sequence[AddonSpec], progress: Progress
) -> None:
    """A variable need not be declared, so only a near miss of one that is gives cause to warn."""
    given = {name.partition(".")[0] for name in sets}
    declared = {name for file in files for name in file.get("vars").value or ()}
    declared |= {name for addon in addons for name in addon.vars} - given
    for name in sorted(given - declared):
        if close := closest(name, sorted(declared - given), likeness=0.8):
            progress.warn(f"--set {name} is not under `vars`. Did you mean {close}?")
