"""Content-addressed blobs, and small records that point at them, shared by concurrent builds.

Every file appears by rename, so a killed process leaves nothing half written. A blob's *seal*
holds its size and change times as of the last hashing: while they match, the blob is trusted at
the cost of one stat. The seal's own time says when the blob was last used.
"""

from __future__ import annotations

import errno
import fcntl
import hashlib
import json
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from nodeimg.support.cache.space import Usage, empty, evict, measure, remove
from nodeimg.support.errors import Unavailable

# Only this folder is ever cleaned, whatever else lies in the one that the user names.
_STORE = "nodeimg-v1"
_FOLDERS = ("blobs", "seals", "records", "partial", "locks", "tmp")

Key = tuple[object, ...]
"""JSON values that say what a record is about. Only their hash reaches the disk."""


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int
    path: Path


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class BlobWriter:
    """Hashes what it writes. Nothing is in the cache until `commit`."""

    def __init__(self, cache: Cache, path: Path, file: BinaryIO) -> None:
        self._cache, self._path, self._file = cache, path, file
        file.seek(0)
        self._hash = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        self.size = file.tell()

    @property
    def digest(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"

    def write(self, data: bytes | bytearray | memoryview) -> int:
        self._file.write(data)
        self._hash.update(data)
        self.size += len(data)
        return len(data)

    def tell(self) -> int:
        return self.size

    def restart(self) -> None:
        self._file.seek(0)
        self._file.truncate()
        self._hash, self.size = hashlib.sha256(), 0

    def commit(self) -> Blob:
        self._file.close()
        blob = Blob(self.digest, self.size, self._cache._path("blobs", self.digest))
        self._path.replace(blob.path)
        self._cache._seal(blob.path)
        return blob


class Cache:
    """Safe to use from any thread. Touches the disk only when first asked for something."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = (root or _default_root()).expanduser().absolute()
        self._store = self.root / _STORE
        self._opening = threading.Lock()
        self._in_use: int | None = None
        self._hashed: set[str] = set()

    def get(self, digest: str) -> Blob | None:
        """The blob, unless it is missing or damaged."""
        path, seal = self._path("blobs", digest), self._path("seals", digest)
        with suppress(FileNotFoundError):
            status = path.stat()
            if seal.read_bytes() == _fingerprint(status):
                os.utime(seal)
                return Blob(digest, status.st_size, path)
        return self._rehash(digest)

    def verify(self, digest: str) -> Blob | None:
        """Like `get`, for a blob about to be read whole: also finds damage that left no trace."""
        return (
            self.get(digest)
            if digest.removeprefix("sha256:") in self._hashed
            else self._rehash(digest)
        )

    def _rehash(self, digest: str) -> Blob | None:
        path = self._path("blobs", digest)
        with suppress(FileNotFoundError), path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == path.name:
                self._seal(path)
                return Blob(digest, file.tell(), path)
            path.unlink()
        return None

    def read(self, digest: str) -> bytes | None:
        """A small blob's content, always checked against its digest."""
        with suppress(FileNotFoundError):
            if blob := self.get(digest):
                if digest_of(data := blob.path.read_bytes()) == digest:
                    return data
                blob.path.unlink()
        return None

    def put(self, data: bytes) -> Blob:
        if blob := self.verify(digest_of(data)):
            return blob
        with self.writer() as writer:
            writer.write(data)
            return writer.commit()

    @contextmanager
    def writer(self) -> Iterator[BlobWriter]:
        with self._draft() as path, path.open("x+b", buffering=1 << 18) as file:
            yield BlobWriter(self, path, file)

    @contextmanager
    def resume(self, digest: str) -> Iterator[BlobWriter]:
        """A writer that starts where an interrupted one stopped. Hold the digest's lock."""
        path = self._path("partial", digest)
        with self._explained(), path.open("a+b") as file:
            yield BlobWriter(self, path, file)

    def recall(self, key: Key) -> Any:
        """The JSON value remembered under `key`; None if there is none or it is damaged."""
        path = self._path("records", _name(key))
        with suppress(FileNotFoundError):
            checksum, _, data = path.read_bytes().partition(b"\n")
            if checksum == digest_of(data).encode():
                os.utime(path)
                return json.loads(data)
        return None

    def remember(self, key: Key, value: object) -> None:
        data = json.dumps(value).encode()
        self._write(self._path("records", _name(key)), digest_of(data).encode() + b"\n" + data)

    def memo(self, key: Key, make: Callable[[BlobWriter], object]) -> Blob:
        """The blob that `make` writes, made once however many threads and builds ask for it."""
        with self.locked(key):
            if (digest := self.recall(key)) and (blob := self.get(digest)):
                return blob
            with self.writer() as writer:
                make(writer)
                blob = writer.commit()
            self.remember(key, blob.digest)
            return blob

    @contextmanager
    def locked(self, key: Key) -> Iterator[None]:
        """Excludes other threads and processes. Not re-entrant; a dead holder lets go."""
        with self._explained(), self._path("locks", _name(key)).open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty private folder, which is removed even if the process is killed."""
        with self._draft() as path:
            path.mkdir()
            yield path

    def usage(self) -> Usage:
        return measure(self._store)

    def prune(
        self, *, unused_for: float | None, max_bytes: int | None, waiting: Callable[[], None]
    ) -> Usage:
        """Removes what is too old, then the least recently used until the rest fits.

        Waits for running builds to end, calling `waiting` first. Returns what was removed.
        """
        in_use = self._open()
        if not _try_exclusive(in_use):
            waiting()
            fcntl.flock(in_use, fcntl.LOCK_EX)
        try:
            before = self.usage()
            evict(self._store, 0 if unused_for is None else time.time() - unused_for, max_bytes)
            after = self.usage()
            return Usage(before.files - after.files, before.bytes - after.bytes)
        finally:
            fcntl.flock(in_use, fcntl.LOCK_SH)

    def _path(self, folder: str, digest: str) -> Path:
        self._open()
        name = digest.removeprefix("sha256:")
        if len(name) != 64 or name.strip("0123456789abcdef"):
            raise Unavailable(f"{digest[:80]!r} is not a SHA-256 digest")
        return self._store / folder / name

    def _open(self) -> int:
        """Holds a shared lock while this object lives, so that no path it gave out is pruned."""
        with self._opening:
            if self._in_use is None:
                try:
                    for folder in (self.root, self._store, *(self._store / f for f in _FOLDERS)):
                        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    in_use = os.open(self._store / "in-use", os.O_RDWR | os.O_CREAT, 0o600)
                except OSError as error:
                    raise self._unusable(error) from error
                weakref.finalize(self, os.close, in_use)
                if _try_exclusive(in_use):
                    empty(self._store / "tmp")
                fcntl.flock(in_use, fcntl.LOCK_SH)
                self._in_use = in_use
            return self._in_use

    def _seal(self, blob: Path) -> None:
        self._hashed.add(blob.name)
        self._write(self._path("seals", blob.name), _fingerprint(blob.stat()))

    def _write(self, path: Path, data: bytes) -> None:
        with self._draft() as draft:
            draft.write_bytes(data)
            draft.replace(path)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        path = self._path("tmp", os.urandom(32).hex())
        try:
            with self._explained():
                yield path
        finally:
            remove(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise self._unusable(error) from error
            raise

    def _unusable(self, error: OSError) -> Unavailable:
        return Unavailable(
            f"cannot write to the cache in {self.root}: {error.strerror}",
            "Set NODEIMG_CACHE_DIR to a writable folder with room, or run `nodeimg cache prune`.",
        )


def _default_root() -> Path:
    if named := os.environ.get("NODEIMG_CACHE_DIR"):
        return Path(named)
    import platformdirs

    return platformdirs.user_cache_path("nodeimg")


def _name(key: Key) -> str:
    return digest_of(json.dumps(key).encode())


def _fingerprint(status: os.stat_result) -> bytes:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode()


def _try_exclusive(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
