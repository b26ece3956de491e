"""Pulling with nodeimg's own client."""

from dataclasses import replace

from nodeimg.oci.compress import open_layer
from nodeimg.oci.model import Platform
from nodeimg.oci.registry import Registries
from nodeimg.support.reference import Reference
from tests.support.images import sha256

AMD64 = Platform("amd64")


def find(ctx, name, platform=AMD64):
    registries, reference = Registries(ctx), Reference.parse(name)
    return registries.image(replace(reference, digest=registries.resolve(reference)), platform)


def pull(ctx, name, platform=AMD64):
    image, registries = find(ctx, name, platform), Registries(ctx)
    for layer, diff_id in zip(image.layers, image.diff_ids, strict=True):
        with open_layer(registries.blob(image, layer)) as tar:
            assert sha256(tar.read()) == diff_id
    return image
