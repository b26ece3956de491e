"""Reading a large manifest once, however often the files beside it are edited."""

from __future__ import annotations

import orjson

from nodeimg.support.cache import Cache
from nodeimg.support.errors import Location
from nodeimg.support.memo import memo_key
from nodeimg.support.yaml.documents import Document, Source, load_documents

key = memo_key
WORTH_CACHING = 64 * 1024


def parse(cache: Cache, data: bytes, at: Location) -> list[Document]:
    """`load_documents`, which need not read a large file again when another one was edited."""
    if len(data) < WORTH_CACHING:
        return load_documents(data, at)
    name = memo_key("documents", data, at.line)
    if (digest := cache.recall(name)) and (stored := cache.read(digest)):
        source, found = Source(data, at), orjson.loads(stored)
        return [Document(value, line, source, index) for index, (value, line) in enumerate(found)]
    documents = load_documents(data, at)
    cache.remember(name, cache.put(orjson.dumps([(d.value, d.line) for d in documents])).digest)
    return documents
