"""Images taken from the engine, as if a registry had served them."""

from __future__ import annotations

import io
import json
import posixpath
import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import replace

from nodeimg.cache import Blob, Cache
from nodeimg.context import Context
from nodeimg.errors import NodeimgError, Unavailable
from nodeimg.image.engine import Engine, Json, layers_of
from nodeimg.oci.compress import compression_of
from nodeimg.oci.documents import (
    OCI_CONFIG,
    OCI_LAYER,
    OCI_MANIFEST,
    descriptor_json,
    document,
    encode,
)
from nodeimg.oci.model import Descriptor, Image, Platform
from nodeimg.oci.reference import Reference

_CHUNK = 1 << 20


def export(
    reference: Reference, held: Json, platform: Platform, engine: Engine, ctx: Context
) -> Image:
    """The image that `held` describes. Its blobs go into the cache, once for each image ID."""
    if (held["Os"], held["Architecture"]) != ("linux", platform.architecture):
        raise NodeimgError(
            f"the engine's {reference} is for {held['Os']}/{held['Architecture']}, not {platform}",
            f"Build or pull it with --platform {platform}.",
        )
    key = ("exported", held["Id"], held["Architecture"])
    with ctx.cache.locked(key):
        blobs = [ctx.cache.get(digest) for digest in ctx.cache.recall(key) or ()]
        kept = [blob for blob in blobs if blob]
        if not kept or len(kept) < len(blobs):
            with ctx.progress.task(f"Exporting {reference} from the engine") as advance:
                kept = _save(held, engine, ctx.cache, advance)
            ctx.cache.remember(key, [blob.digest for blob in kept])
    return _image(reference, platform, kept[0], kept[1:])


def _save(held: Json, engine: Engine, cache: Cache, advance: Callable[[int], None]) -> list[Blob]:
    """The config, then the layers. Every engine lists them in Docker's manifest.json."""
    try:
        stream = io.BufferedReader(_Chunks(engine.save(held["Id"]), advance), _CHUNK)
        files = _unpack(stream, cache)
        for entry in json.loads(files["manifest.json"].path.read_bytes()):
            config = files[entry["Config"]]
            if _diff_ids(config.path.read_bytes()) == layers_of(held):
                return [config, *(files[name] for name in entry["Layers"] or ())]
        raise KeyError("the image")
    except (tarfile.TarError, KeyError, ValueError) as error:
        raise Unavailable(
            f"the engine's export of {held['Id']} is incomplete: {error}",
            "Build or pull that image again.",
        ) from error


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


def _image(reference: Reference, platform: Platform, config: Blob, layers: list[Blob]) -> Image:
    settings = document(OCI_CONFIG, config.path.read_bytes())
    descriptors = tuple(_describe(layer) for layer in layers)
    manifest = encode(
        OCI_MANIFEST,
        {
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "config": descriptor_json(settings.descriptor),
            "layers": [descriptor_json(layer) for layer in descriptors],
        },
    )
    named = replace(reference, digest=reference.digest or manifest.descriptor.digest)
    return Image(named, platform, None, manifest, settings, descriptors, _diff_ids(settings.data))


def _describe(layer: Blob) -> Descriptor:
    """manifest.json gives no media types."""
    compression = compression_of(layer.path)
    media_type = f"{OCI_LAYER}+{compression}" if compression else OCI_LAYER
    return Descriptor(media_type, layer.digest, layer.size)


def _diff_ids(config: bytes) -> tuple[str, ...]:
    return tuple(json.loads(config)["rootfs"].get("diff_ids") or ())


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
