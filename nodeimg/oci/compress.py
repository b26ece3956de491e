"""Layer compression.

gzip is the default, since `crane validate` and Docker before 23 refuse zstd. We write it with
libdeflate, whose output is the same on every CPU; that of ISA-L, which reads it for us, is not.
"""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import BinaryIO, Literal, cast

Compression = Literal["gzip", "zstd"]

_BUFFER = 1 << 18
_MEMBER = 1 << 20
_MEMBERS_AHEAD = 8
# On a small layer the better level costs little, and the manifests' is sent after every edit.
_SMALL_LAYER = 16 << 20


def compression_of(path: Path) -> Compression | None:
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


def decompression_errors() -> tuple[type[Exception], ...]:
    """What reading from `open_layer` can raise."""
    from isal.igzip_lib import IsalError
    from zstandard import ZstdError

    return OSError, EOFError, IsalError, ZstdError  # type: ignore[return-value]


def compress_layer(
    path: Path, compression: Compression, pool: Executor, advance: Callable[[int], None]
) -> Iterator[bytes]:
    """The file in members of a fixed size, so the number of threads changes no byte."""
    size = path.stat().st_size
    compress = _compressor(compression, thorough=size <= _SMALL_LAYER)

    def member(offset: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read(_MEMBER)
        advance(len(data))
        return bytes(compress(data))

    ahead: deque[Future[bytes]] = deque()
    for offset in range(0, size or 1, _MEMBER):
        ahead.append(pool.submit(member, offset))
        if len(ahead) == _MEMBERS_AHEAD:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def _compressor(compression: Compression, thorough: bool) -> Callable[[bytes], bytes | bytearray]:
    if compression == "zstd":
        import zstandard

        return lambda data: zstandard.compress(data, 9 if thorough else 1)
    from deflate import gzip_compress

    return lambda data: gzip_compress(data, 6 if thorough else 1)
