"""The options that say what is built: tags and platforms."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from nodeimg.oci.model import Platform
    from nodeimg.support.reference import Reference

_ARCHITECTURES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_BASELINE_VARIANTS = {"amd64": "v1", "arm64": "v8"}


def host_platform() -> Platform:
    return parse_platforms([f"linux/{os.uname().machine}"])[0]


def parse_platforms(values: Sequence[str]) -> list[Platform]:
    """Sorted, so that the order in which they are given does not change an index's digest."""
    from nodeimg.oci.model import Platform

    platforms = set()
    for text in (part.strip() for value in values for part in value.split(",")):
        match = re.fullmatch(r"linux/([a-z0-9_-]+)(?:/(v\d+))?", text.lower())
        if not match:
            message = f"{text!r} is not a Linux platform such as linux/amd64 or linux/arm64"
            raise click.BadParameter(message, param_hint="--platform")
        architecture = _ARCHITECTURES.get(match[1], match[1])
        baseline = match[2] == _BASELINE_VARIANTS.get(architecture)
        platforms.add(Platform(architecture, None if baseline else match[2]))
    return sorted(platforms, key=str)


def parse_tags(values: Sequence[str]) -> list[Reference]:
    from nodeimg.support.errors import NodeimgError
    from nodeimg.support.reference import Reference

    try:
        tags = list(dict.fromkeys(map(Reference.parse, values)))
    except NodeimgError as error:
        raise click.BadParameter(str(error), param_hint="--tag") from error
    for tag in tags:
        if tag.digest:
            raise click.BadParameter(f"{tag} has a digest; write name:tag", param_hint="--tag")
    return tags
