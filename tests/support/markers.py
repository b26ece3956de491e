"""Looking for a planted marker in everything that a run leaves behind."""

import base64
import binascii
import gzip
import io
import re
import tarfile
from contextlib import suppress


def everything_in(data):
    """The bytes, and those inside them at any depth of gzip, tar and base64."""
    yield data
    if data.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError):
            yield from everything_in(gzip.decompress(data))
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                yield from everything_in(tar.extractfile(member).read())
    else:
        for letters in re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", data):
            with suppress(binascii.Error):
                yield from everything_in(base64.b64decode(letters))


def holds(data, marker):
    return any(marker.encode() in part for part in everything_in(data))


def holders(marker, *folders):
    """The files that have the marker in their name or content."""
    paths = (path for folder in folders for path in folder.rglob("*"))
    return sorted(
        path
        for path in paths
        if marker in str(path) or (path.is_file() and holds(path.read_bytes(), marker))
    )
