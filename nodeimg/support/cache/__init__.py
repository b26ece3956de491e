"""The cache on disk, and atomic writes."""

from nodeimg.support.cache.atomic import atomic_write
from nodeimg.support.cache.store import Blob, BlobWriter, Cache, Key, digest_of

__all__ = ["Blob", "BlobWriter", "Cache", "Key", "atomic_write", "digest_of"]
