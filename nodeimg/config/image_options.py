"""`images`: what to preload beyond, or instead of, what the manifests name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nodeimg.config.located import Findings, Located
from nodeimg.config.model import ImageOptions
from nodeimg.config.schema import fill_checked
from nodeimg.config.vars import Variables
from nodeimg.support.disk import expand, is_glob
from nodeimg.support.errors import Location
from nodeimg.support.reference import Reference

_LISTS = ("extra", "local", "skip", "volumes", "copy")
# No image's name starts with a dot or a slash, and one with a tag has a colon.
_ARCHIVE = re.compile(r"[./].*|[^:]*\.(tar|tgz|tar\.gz|tar\.zst)", re.IGNORECASE)


def resolve_images(
    files: Sequence[Located],
    vars: Variables,
    required: Sequence[str],
    replace: Mapping[str, str],
    findings: Findings,
) -> ImageOptions:
    """The lists of all files add up, and `false` discards those of the extended files."""
    lists: dict[str, list[str]] = {key: [] for key in _LISTS}
    archives: list[Path] = []
    replacing = []
    preload = True
    for images in (file["images"] for file in files if "images" in file.fields()):
        preload = images.value is not False
        if not preload:
            lists, archives = {key: [] for key in _LISTS}, []
        with findings.collect():
            filled = fill_checked(images, vars, "/properties/images")
            replacing.append(filled.get("replace"))
            for key, item in ((k, one) for k in _LISTS for one in filled.get(k).items()):
                with findings.collect(item):
                    if key == "local" and _ARCHIVE.fullmatch(item.build_text):
                        archives += _archives(item)
                    else:
                        lists[key].append(_name_or_pattern(item, key))
    if not preload:
        lists["skip"] = ["*"]
    lists["extra"] += (one for one in required if not Reference.parse(one).matches(lists["skip"]))
    replacing.append(Located(dict(replace), Location("--image"), Path()))
    return ImageOptions(
        archives=tuple(dict.fromkeys(archives)),
        replace=_replacements(replacing, findings),
        from_command_line=tuple(replace.values()),
        **{key: tuple(dict.fromkeys(listed)) for key, listed in lists.items()},
    )


def _name_or_pattern(item: Located, key: str) -> str:
    text = item.build_text
    if key == "extra" or (key == "local" and not is_glob(text)):
        Reference.parse(text)
    return text


def _archives(item: Located) -> Iterator[Path]:
    """A plain path need not exist yet: only a command that reads the archive minds."""
    if not is_glob(item.text) or item.file.exists():
        yield item.file
    elif found := expand(item.folder, item.text):
        yield from found
    else:
        raise item.error(f"no archive matches {item.text}", "Build it first.")


def _replacements(mappings: Sequence[Located], findings: Findings) -> tuple[tuple[str, str], ...]:
    """For one image, however it is spelled, the last mapping wins."""
    chosen: dict[Reference, tuple[str, str]] = {}
    for mapping in mappings:
        for old, new in mapping.fields().items():
            with findings.collect(new):
                is_tag_alone = new.build_text.startswith((":", "@"))
                Reference.parse(Reference.parse(old).name + new.text if is_tag_alone else new.text)
                chosen[Reference.parse(old)] = old, new.text
    return tuple(chosen.values())
