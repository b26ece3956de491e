"""What a destination needs to deliver a node image."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from nodeimg.oci.model import Image, Layer


@dataclass(frozen=True)
class Blueprint:
    """One platform's node image: the base, then `layers` in order.

    Layers are still being made while a destination sends the finished ones. `labels` never waits
    for them. `created` is in seconds since the epoch.
    """

    base: Image
    layers: tuple[Future[Layer], ...]
    labels: Mapping[str, str]
    created: int
