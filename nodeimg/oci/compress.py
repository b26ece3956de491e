"""Layer compression."""

from __future__ import annotations

import io
from pathlib import Path
from typing import BinaryIO, Literal, cast

_BUFFER = 1 << 18


def compression_of(path: Path) -> Literal["gzip", "zstd"] | None:
    """Goes by content, as containerd does: media types are often wrong."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic.startswith(b"\x1f\x8b"):
        return "gzip"
    skippable_frame = magic[1:] == b"\x2a\x4d\x18" and magic[0] >> 4 == 5
    return "zstd" if magic == b"\x28\xb5\x2f\xfd" or skippable_frame else None


def open_layer(path: Path) -> BinaryIO:
    """The layer's tar, to be read once from start to end."""
    match compression_of(path):
        case "gzip":
            from isal import igzip

            return cast(BinaryIO, igzip.open(path, "rb"))  # type: ignore[no-untyped-call]
        case "zstd":
            import zstandard

            reader = zstandard.ZstdDecompressor().stream_reader(
                path.open("rb"), read_across_frames=True
            )
            return io.BufferedReader(cast(io.RawIOBase, reader), _BUFFER)
    return path.open("rb", buffering=_BUFFER)
