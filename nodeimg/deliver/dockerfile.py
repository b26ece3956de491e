"""Dockerfile.template, filled in."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template

from nodeimg.oci.model import Layer
from nodeimg.support.resources import DOCKERFILE_TEMPLATE


def layer_files(layers: Sequence[Layer]) -> dict[str, Path]:
    """The layers in order, under their names in the build context."""
    return {
        f"layers/{number:03}-{layer.name}-{layer.diff_id[7:19]}.tar": layer.path
        for number, layer in enumerate(layers, 1)
    }


def render(base: str, layers: Sequence[Layer], labels: Mapping[str, str]) -> bytes:
    pairs = (f"{_quote(key)}={_quote(value)}" for key, value in sorted(labels.items()))
    text = Template(DOCKERFILE_TEMPLATE.read_text(encoding="utf-8")).substitute(
        base=base,
        layers="\n".join(f"ADD {name} /" for name in layer_files(layers)),
        labels="LABEL " + " \\\n      ".join(pairs),
    )
    return text.encode()


def _quote(text: str) -> str:
    """One word that a builder reads back as `text`, with nothing expanded."""
    if "\n" in text or "\r" in text:
        raise ValueError(f"a Dockerfile cannot hold a line break in a label: {text!r}")
    return '"' + re.sub(r'[\\"$]', r"\\\g<0>", text) + '"'
