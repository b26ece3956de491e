"""Reading and writing indexes, manifests and configs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from nodeimg.oci.model import Descriptor, Image, JsonBlob, Platform
from nodeimg.support.cache import digest_of
from nodeimg.support.errors import NodeimgError
from nodeimg.support.reference import Reference

OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_CONFIG = "application/vnd.oci.image.config.v1+json"
OCI_LAYER = "application/vnd.oci.image.layer.v1.tar"
DOCKER_INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
_INDEX_TYPES = (OCI_INDEX, DOCKER_INDEX)
MANIFEST_TYPES = (*_INDEX_TYPES, OCI_MANIFEST, DOCKER_MANIFEST)

_MAX_INDEXES = 32
_ARM_V7 = {Platform("arm"), Platform("arm", "v7")}

DIGEST = re.compile(r"sha256:[a-f0-9]{64}")


def document(media_type: str, data: bytes) -> JsonBlob:
    return JsonBlob(Descriptor(media_type, digest_of(data), len(data)), data)


def encode(media_type: str, value: Mapping[str, Any]) -> JsonBlob:
    """The same bytes for the same value."""
    return document(media_type, json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def descriptor_json(descriptor: Descriptor) -> dict[str, Any]:
    return {
        "mediaType": descriptor.media_type,
        "digest": descriptor.digest,
        "size": descriptor.size,
    }


def platform_json(platform: Platform) -> dict[str, str]:
    variant = {"variant": platform.variant} if platform.variant else {}
    return {"os": "linux", "architecture": platform.architecture, **variant}


def read_image(
    reference: Reference,
    platform: Platform,
    manifest_data: Callable[[str], bytes],
    config_data: Callable[[Descriptor], bytes],
    *,
    any_platform: bool = False,
) -> Image:
    """Walks from `reference.digest` to one platform. `any_platform` makes that a preference."""
    assert reference.digest
    with _well_formed(reference):
        index, manifest = None, _manifest(manifest_data(reference.digest))
        entry = {}
        if manifest.descriptor.media_type in _INDEX_TYPES:
            entries = list(_entries(index := manifest, manifest_data, set()))
            entry = _choose(reference, entries, platform, any_platform)
            manifest = _manifest(manifest_data(_descriptor(entry).digest))
        body = json.loads(manifest.data)
        described = _descriptor(body["config"])
        config = document(described.media_type, config_data(described))
        settings = json.loads(config.data)
        layers = tuple(_descriptor(layer) for layer in body["layers"] or ())
        diff_ids = tuple(_digest(value) for value in settings["rootfs"]["diff_ids"] or ())
        if len(layers) != len(diff_ids):
            raise ValueError("its manifest and config list different layers")
        # An index outranks the config: cross-built images often leave the builder's there.
        actual = entry.get("platform") or settings
        if not _matches(actual, platform):
            if not any_platform:
                raise _lacks(reference, platform, [actual])
            platform = Platform.of(actual["architecture"], actual.get("variant"))
    return Image(reference, platform, index, manifest, config, layers, diff_ids)


def _manifest(data: bytes) -> JsonBlob:
    body = json.loads(data)
    if body["schemaVersion"] != 2:
        raise ValueError("it has Docker's retired schema 1")
    implied = OCI_INDEX if "manifests" in body else OCI_MANIFEST
    return document(body.get("mediaType") or implied, data)


def _entries(
    index: JsonBlob, manifest_data: Callable[[str], bytes], opened: set[str]
) -> Iterator[dict[str, Any]]:
    """The manifests that an index lists, with those of the indexes in it."""
    for entry in json.loads(index.data)["manifests"]:
        if entry.get("mediaType") not in _INDEX_TYPES:
            yield entry
        elif (digest := _descriptor(entry).digest) not in opened:
            opened.add(digest)
            if len(opened) > _MAX_INDEXES:
                raise ValueError(f"it nests more than {_MAX_INDEXES} indexes")
            for inner in _entries(_manifest(manifest_data(digest)), manifest_data, opened):
                yield {**inner, "platform": inner.get("platform") or entry.get("platform")}


def _choose(
    reference: Reference, entries: list[dict[str, Any]], wanted: Platform, any_platform: bool
) -> dict[str, Any]:
    # Attestations are listed with the platform unknown/unknown.
    images = [e for e in entries if (e.get("platform") or {}).get("os") != "unknown"]
    named = [entry for entry in images if entry.get("platform")]
    candidates = [entry for entry in named if _matches(entry["platform"], wanted)]
    candidates += [entry for entry in images if not entry.get("platform")]
    candidates += named if any_platform else []
    if not candidates:
        raise _lacks(reference, wanted, [entry["platform"] for entry in named])
    return candidates[0]


def _matches(offered: Mapping[str, Any], wanted: Platform) -> bool:
    actual = Platform.of(offered.get("architecture", ""), offered.get("variant"))
    return offered.get("os") == "linux" and (actual == wanted or {actual, wanted} == _ARM_V7)


def _lacks(
    reference: Reference, wanted: Platform, offered: list[Mapping[str, Any]]
) -> NodeimgError:
    names = dict.fromkeys(
        "/".join(filter(None, (p.get("os"), p.get("architecture"), p.get("variant"))))
        for p in offered
    )
    return NodeimgError(
        f"{reference.brief} has no image for {wanted}; it has {', '.join(names) or 'none'}",
        "Choose another image or --platform. An addon's image can also go in images.skip.",
    )


def _descriptor(value: Mapping[str, Any]) -> Descriptor:
    return Descriptor(str(value["mediaType"]), _digest(value["digest"]), int(value["size"]))


def _digest(value: str) -> str:
    if not DIGEST.fullmatch(value):
        raise ValueError(f"{value[:80]!r} is not a SHA-256 digest")
    return value


@contextmanager
def _well_formed(reference: Reference) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise NodeimgError(f"{reference.brief} is not a container image: {reason}") from error
