"""Images taken from the engine, as if a registry had served them."""

from __future__ import annotations

import io
import json
import posixpath
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from nodeimg.oci.compress import compression_of
from nodeimg.oci.documents import (
    OCI_CONFIG,
    OCI_LAYER,
    OCI_MANIFEST,
    descriptor_json,
    encode,
    read_image,
)
from nodeimg.oci.engine import Engine, Json
from nodeimg.oci.model import Descriptor, Image, Platform
from nodeimg.support.cache import Blob, Cache
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.reference import Reference

_CHUNK = 1 << 20


def export(
    reference: Reference, held: Json, platform: Platform, engine: Engine, ctx: Context
) -> Image:
    """The image that `held` describes. Its blobs go into the cache, once for each image ID."""
    cache, key = ctx.cache, ("exported", held["Id"])
    with cache.locked(key):
        top = cache.recall(key)
        if not (image := top and _read(replace(reference, digest=top), platform, cache)):
            with ctx.progress.task(f"Exporting {reference} from the engine") as advance:
                top = _save(held["Id"], engine, cache, advance)
            cache.remember(key, top)
            image = _read(replace(reference, digest=top), platform, cache)
    if not image:
        raise NodeimgError(
            f"the engine does not hold all of {reference} for {platform}",
            f"Remove it, and build or pull it again with --platform {platform}.",
        )
    return replace(image, reference=reference) if reference.digest else image


def _read(reference: Reference, platform: Platform, cache: Cache) -> Image | None:
    """None unless every part is in the cache."""

    def content(digest: str) -> bytes:
        if (data := cache.read(digest)) is None:
            raise FileNotFoundError
        return data

    with suppress(FileNotFoundError):
        image = read_image(reference, platform, content, lambda config: content(config.digest))
        if all(cache.get(layer.digest) for layer in image.layers):
            return image
    return None


def _save(image_id: str, engine: Engine, cache: Cache, advance: Callable[[int], None]) -> str:
    """The digest of the image's index or manifest.

    That is the ID in the containerd store. Elsewhere the ID is the config's digest, and the
    manifest is made from the list that the archive has in Docker's format.
    """
    try:
        files = _unpack(io.BufferedReader(_Chunks(engine.save(image_id), advance), _CHUNK), cache)
        listed = files["manifest.json"].path.read_bytes() if "manifest.json" in files else b"[]"
        for entry in json.loads(listed) or ():
            if (config := files[entry["Config"]]).digest == image_id:
                layers = [files[name] for name in entry["Layers"] or ()]
                return cache.put(_manifest(config, layers)).digest
    except (tarfile.TarError, KeyError, ValueError) as error:
        raise Unavailable(f"the engine's export of {image_id} is broken: {error}") from error
    return image_id


def _unpack(stream: io.BufferedReader[_Chunks], cache: Cache) -> dict[str, Blob]:
    files, links = {}, {}
    with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK) as archive:
        for member in archive:
            if member.issym():
                links[member.name] = posixpath.normpath(f"{member.name}/../{member.linkname}")
            elif member.isfile() and (content := archive.extractfile(member)):
                with cache.writer() as writer:
                    shutil.copyfileobj(content, writer, _CHUNK)
                    files[member.name] = writer.commit()
    return files | {name: files[target] for name, target in links.items() if target in files}


def _manifest(config: Blob, layers: list[Blob]) -> bytes:
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": descriptor_json(Descriptor(OCI_CONFIG, config.digest, config.size)),
        "layers": [descriptor_json(_describe(layer)) for layer in layers],
    }
    return encode(OCI_MANIFEST, manifest).data


def _describe(layer: Blob) -> Descriptor:
    """manifest.json gives no media types."""
    compression = compression_of(layer.path)
    media_type = f"{OCI_LAYER}+{compression}" if compression else OCI_LAYER
    return Descriptor(media_type, layer.digest, layer.size)


class _Chunks(io.RawIOBase):
    """A file that reads from an iterator."""

    def __init__(self, chunks: Iterator[bytes], advance: Callable[[int], None]) -> None:
        self._chunks, self._advance = chunks, advance
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self._advance(size)
        return size
