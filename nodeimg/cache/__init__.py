"""The cache on disk, and atomic writes."""

from nodeimg.cache.atomic import atomic_write
from nodeimg.cache.store import Blob, BlobWriter, Cache, Key, digest_of

__all__ = ["Blob", "BlobWriter", "Cache", "Key", "atomic_write", "digest_of"]
