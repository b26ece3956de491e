"""What a destination needs to deliver a node image."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from nodeimg.oci.model import Descriptor, Image, Layer

BlobSource = Callable[[Image, Descriptor], Path]
"""Gives the file that holds one of an image's layers."""


@dataclass(frozen=True)
class Blueprint:
    """One platform's node image: the base, then `layers` in order.

    Layers are still being made while a destination sends the finished ones. `labels` never waits
    for them. `created` is in seconds since the epoch.

    `preloads` says that some layers hold images, and so are large. `lighter` makes, for some of the
    base's layers by index, the same layer without the files that `layers` blank.
    """

    base: Image
    layers: tuple[Future[Layer], ...]
    labels: Mapping[str, str]
    created: int
    preloads: bool = False
    lighter: Mapping[int, Callable[[], Layer]] = field(default_factory=dict)


def finished(layer: Layer) -> Future[Layer]:
    future: Future[Layer] = Future()
    future.set_result(layer)
    return future
