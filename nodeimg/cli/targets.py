"""The options that say what is built: tags and platforms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from nodeimg.oci.model import Platform
    from nodeimg.support.reference import Reference


def host_platform() -> Platform:
    from nodeimg.oci.model import Platform

    return Platform.host()


def parse_platforms(values: Sequence[str]) -> list[Platform]:
    from nodeimg.oci.model import Platform
    from nodeimg.support.errors import NodeimgError

    try:
        return Platform.parse_all(values)
    except NodeimgError as error:
        raise click.BadParameter(str(error), param_hint="--platform") from error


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
