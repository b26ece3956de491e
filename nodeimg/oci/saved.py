"""Images from the engine or an archive, put into the cache as if a registry had served them.

An archive is what `docker save` writes, or an OCI layout as a tar or a folder. Its files are named
by their digests, so those that the cache has are passed over unread.
"""

from __future__ import annotations

import json
import posixpath
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from nodeimg.oci.compress import compression_of, decompression_errors, open_layer
from nodeimg.oci.documents import (
    OCI_CONFIG,
    OCI_LAYER,
    OCI_MANIFEST,
    descriptor_json,
    encode,
    read_image,
)
from nodeimg.oci.engine import Engine, Json, layers_of
from nodeimg.oci.layout import NAME_ANNOTATION, TAG_ANNOTATION
from nodeimg.oci.model import Descriptor, Image, Platform
from nodeimg.oci.untar import open_stream
from nodeimg.support.cache import Blob, Cache
from nodeimg.support.context import Context
from nodeimg.support.disk import missing, shown
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.memo import memo_key
from nodeimg.support.reference import Reference

_CHUNK = 1 << 20
_NAMED_BY_DIGEST = re.compile(r"(?:.*[/:])?([0-9a-f]{64})(?:\.[a-z.]+)?")

_File = tuple[str, Blob]


def from_engine(
    reference: Reference, held: Json, platform: Platform, engine: Engine, ctx: Context
) -> Image:
    """The image that `Engine.inspect` described. The export ends once the cache has all of it."""

    def cached() -> Image | None:
        top = _top_in_engine(held, ctx.cache)
        return _cached(replace(reference, digest=top), platform, ctx.cache) if top else None

    with ctx.cache.locked(("export", held["Id"])):
        if not (image := cached()):
            title = f"Exporting {reference} from the engine"
            with ctx.progress.task(title) as advance, engine.save(held["Id"]) as archive:
                try:
                    attempts = (cached() for _ in _tar_files(archive, ctx.cache, advance))
                    image = next(filter(None, attempts), None)
                except tarfile.TarError as error:
                    message = f"the engine's export of {reference} is broken: {error}"
                    raise Unavailable(message) from error
    if not image:
        raise NodeimgError(
            f"the engine does not hold all of {reference} for {platform}",
            f"Remove it, and build or pull it again with --platform {platform}.",
        )
    return replace(image, reference=reference) if reference.digest else image


class Archive:
    """`digests` has the index or manifest of each image in it, by name."""

    def __init__(self, path: Path, ctx: Context) -> None:
        self.path, self._cache = path, ctx.cache
        listing = path / "index.json" if path.is_dir() else path
        if not listing.is_file():
            raise missing(listing, None)
        status = listing.stat()
        key = memo_key("archive", listing.resolve(), status.st_size, status.st_ctime_ns)
        with ctx.cache.locked(key):
            found = ctx.cache.recall(key)
            if not found or not all(map(ctx.cache.get, found["blobs"])):
                with ctx.progress.task(f"Reading {shown(path)}") as advance:
                    ctx.cache.remember(key, found := self._read(advance))
        self.digests = {Reference.parse(name): top for name, top in found["names"].items()}

    def image(self, name: Reference, platform: Platform) -> Image:
        if image := _cached(replace(name, digest=self.digests[name]), platform, self._cache):
            return image
        raise NodeimgError(
            f"{shown(self.path)} does not hold all of {name} for {platform}",
            f"Write it again, with every layer for {platform}.",
        )

    def _read(self, advance: Callable[[int], None]) -> dict[str, Any]:
        unreadable: tuple[type[Exception], ...] = (tarfile.TarError, *decompression_errors())
        try:
            files = dict(self._files(advance))
            names = _names_in_index(files) or _names_in_docker_list(files, self._cache)
        except unreadable as error:
            raise self._unreadable(getattr(error, "strerror", None) or str(error)) from error
        except KeyError as error:
            raise self._unreadable(f"it lacks {error}") from error
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise self._unreadable("its list of images is malformed") from error
        if not files.keys() & {"index.json", "manifest.json"}:
            raise self._unreadable("it has neither index.json nor manifest.json")
        if not names:
            raise NodeimgError(
                f"{shown(self.path)} gives its image no name, so no pod could ask for it",
                "Save it by name and not by ID, or build it with a tag.",
            )
        return {"names": names, "blobs": [*names.values(), *(b.digest for b in files.values())]}

    def _files(self, advance: Callable[[int], None]) -> Iterator[_File]:
        if not self.path.is_dir():
            with open_layer(self.path) as archive:
                yield from _tar_files(archive, self._cache, advance)
            return
        for path in (self.path / "index.json", *self.path.glob("blobs/sha256/*")):
            with path.open("rb") as file:
                yield path.name, _store(path.name, file, self._cache)
                advance(file.tell())

    def _unreadable(self, reason: str) -> NodeimgError:
        return NodeimgError(
            f"cannot read {shown(self.path)} as an archive of images: {reason}",
            "Write it with `docker save`, `docker buildx build -o type=oci`, ko or crane.",
        )


def _cached(reference: Reference, platform: Platform, cache: Cache) -> Image | None:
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


def _top_in_engine(held: Json, cache: Cache) -> str | None:
    """The digest of an image's index or manifest, if the cache has enough to tell.

    That is the ID in the containerd store. Other stores keep no manifest: the ID is the config's
    digest, and they export layers uncompressed.
    """
    if not (document := cache.get(held["Id"])):
        return None
    if "rootfs" not in json.loads(document.path.read_bytes()):
        return document.digest
    layers = [blob for diff_id in layers_of(held) if (blob := cache.get(diff_id))]
    return _put_manifest(document, layers, cache) if len(layers) == len(layers_of(held)) else None


def _names_in_index(files: Mapping[str, Blob]) -> dict[str, str]:
    names = {}
    for entry in _listing(files, "index.json", {}).get("manifests") or ():
        annotations = entry.get("annotations") or {}
        # Most tools put only the tag there, but podman and crane put the whole name.
        tag = annotations.get(TAG_ANNOTATION, "")
        if name := annotations.get(NAME_ANNOTATION) or (re.search("[/:]", tag) and tag):
            names[name] = entry["digest"]
    return names


def _names_in_docker_list(files: Mapping[str, Blob], cache: Cache) -> dict[str, str]:
    names: dict[str, str] = {}
    for entry in _listing(files, "manifest.json", ()):
        layers = [files[name] for name in entry["Layers"] or ()]
        manifest = _put_manifest(files[entry["Config"]], layers, cache)
        names |= dict.fromkeys(entry.get("RepoTags") or (), manifest)
    return names


def _listing(files: Mapping[str, Blob], name: str, empty: object) -> Any:
    return (name in files and json.loads(files[name].path.read_bytes())) or empty


def _put_manifest(config: Blob, layers: list[Blob], cache: Cache) -> str:
    def describe(layer: Blob) -> Descriptor:
        compression = compression_of(layer.path)
        media_type = f"{OCI_LAYER}+{compression}" if compression else OCI_LAYER
        return Descriptor(media_type, layer.digest, layer.size)

    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": descriptor_json(Descriptor(OCI_CONFIG, config.digest, config.size)),
        "layers": [descriptor_json(describe(layer)) for layer in layers],
    }
    return cache.put(encode(OCI_MANIFEST, manifest).data).digest


def _tar_files(stream: IO[bytes], cache: Cache, advance: Callable[[int], None]) -> Iterator[_File]:
    """Each file of a tar, as soon as it is in the cache. Links come last."""
    files, links = {}, {}
    with closing(open_stream(stream, advance)) as archive:
        for member in archive:
            name = posixpath.normpath(member.name)
            if member.issym() or member.islnk():
                folder = posixpath.dirname(name) if member.issym() else ""
                links[name] = posixpath.normpath(posixpath.join(folder, member.linkname))
            elif member.isfile() and (content := archive.extractfile(member)):
                files[name] = _store(name, content, cache)
                yield name, files[name]
    yield from ((name, files[target]) for name, target in links.items() if target in files)


def _store(name: str, content: IO[bytes], cache: Cache) -> Blob:
    if (named := _NAMED_BY_DIGEST.fullmatch(name)) and (blob := cache.get(f"sha256:{named[1]}")):
        return blob
    with cache.writer() as writer:
        shutil.copyfileobj(content, writer, _CHUNK)
        return writer.commit()
