"""What a node image says about itself, in its labels."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count, takewhile
from typing import Any

from nodeimg import __version__
from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.oci.model import Image
from nodeimg.support.errors import ExitCode, NodeimgError

RECORD_LABEL = "nodeimg.record"
OCI_PREFIX = "org.opencontainers.image."
FORMAT = 1
# containerd refuses a label of over 4096 bytes, so a long record goes on in nodeimg.record.1, ...
_LABEL_SIZE = 4000

Record = dict[str, Any]


def labels(
    config: Config, bundle: Bundle, base: Image, images: Sequence[Image], created: int
) -> dict[str, str]:
    text = json.dumps(_record(config, bundle, base, images), separators=(",", ":"))
    names = ", ".join(addon.name for addon in bundle.addons) or "no addons"
    description = f"Kubernetes {config.base.kubernetes} for kind, with {names}"
    standard = {
        "created": timestamp(created),
        "title": "kind node image",
        "description": description if len(description) <= 512 else f"{description[:509]}...",
        "base.name": _name(base),
        "base.digest": str(base.reference.digest),
    }
    return {
        **{OCI_PREFIX + key: value for key, value in standard.items()},
        **{
            _label(part): text[start : start + _LABEL_SIZE]
            for part, start in enumerate(range(0, len(text), _LABEL_SIZE))
        },
    }


def read_record(image: str, found: Mapping[str, str]) -> Record:
    """The record in the labels of `image`."""
    if RECORD_LABEL not in found:
        raise NodeimgError(f"{image} was not built by nodeimg", code=ExitCode.NOT_NODEIMG)
    keys = takewhile(found.__contains__, map(_label, count()))
    try:
        record: Record = json.loads("".join(found[key] for key in keys))
        version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise NodeimgError(f"the label {RECORD_LABEL} of {image} is damaged") from error
    if version != FORMAT:
        raise NodeimgError(
            f"{image} has a record of format {version}, and this nodeimg reads {FORMAT}",
            "Upgrade nodeimg.",
        )
    return record


def timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _record(config: Config, bundle: Bundle, base: Image, images: Sequence[Image]) -> Record:
    catalog = {addon.name: addon.catalog for addon in config.addons}
    return {
        "format": FORMAT,
        "nodeimg": __version__,
        "kubernetes": config.base.kubernetes,
        "platform": str(base.platform),
        "base": _image(base),
        "addons": [
            _present(
                name=addon.name,
                catalog=catalog.get(addon.name),
                phase=addon.phase,
                objects=addon.objects,
                sources=[_present(**asdict(origin)) for origin in addon.origins],
            )
            for addon in bundle.addons
        ],
        "images": [_image(image) for image in images],
        "skip": list(config.images.skip),
        "files": [file.to for file in config.files],
    }


def _image(image: Image) -> dict[str, str]:
    return {"name": _name(image), "digest": str(image.reference.digest)}


def _name(image: Image) -> str:
    return str(replace(image.reference, digest=None))


def _present(**fields: object) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def _label(part: int) -> str:
    return f"{RECORD_LABEL}.{part}" if part else RECORD_LABEL
