"""One addon's fetched text, and the objects in it, which are read only if a run needs them."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import orjson

from nodeimg.config.model import AddonSpec
from nodeimg.kube.model import Json
from nodeimg.sources.model import ApiKind, Fetched, Lookup
from nodeimg.support import limits
from nodeimg.support.cache import Cache, Key
from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.memo import memo_key, memoized
from nodeimg.support.yaml.documents import Document, Source, load_documents

if TYPE_CHECKING:
    from nodeimg.sources.objects import Contents

# Parsing a manifest of fewer bytes takes too little time to be worth remembering.
_LARGE = 256 * 1024


@dataclass(frozen=True)
class FetchedAddon:
    """`failure` is why nothing could be fetched."""

    spec: AddonSpec
    kubernetes: str
    cache: Cache = field(repr=False)
    fetched: Fetched = field(default=Fetched((), ()), repr=False)
    failure: NodeimgError | None = None

    @cached_property
    def key(self) -> Key:
        spec = replace(self.spec, sources=())
        return memo_key(spec, self.kubernetes, self.fetched, self._fetch_problems)

    @property
    def _fetch_problems(self) -> tuple[Problem, ...]:
        return self.failure.problems if self.failure else self.fetched.warnings

    @cached_property
    def contents(self) -> Contents:
        """The objects, with variables and patches applied."""
        from nodeimg.kube.patches import apply_patches
        from nodeimg.sources.objects import Contents, read_manifest
        from nodeimg.validate.built_in import built_in

        objects, problems = [], list(self._fetch_problems)
        try:
            for manifest in self.fetched.manifests:
                found = read_manifest(manifest, self.spec.vars, partial(_parse, self.cache))
                objects += found.objects
                problems += found.problems
                if len(objects) > limits.MAX_OBJECTS:
                    raise limits.too_many(manifest.at)
        except NodeimgError as error:
            return Contents([], [*problems, *error.problems])
        # What could not be read may be what a patch is for.
        complete = all(problem.severity != "error" for problem in problems)
        objects, misfits = apply_patches(objects, self.spec, built_in(self.kubernetes))
        return Contents(objects, problems + misfits if complete else problems)

    @cached_property
    def kinds(self) -> frozenset[ApiKind]:
        """What this addon adds to the API."""

        def read() -> frozenset[ApiKind]:
            from nodeimg.sources.objects import added_kinds

            return frozenset(added_kinds(self.contents.objects))

        return memoized(self.cache, (*self.key, "kinds"), read)

    def find(self, lookup: Lookup) -> list[Json]:
        """Remembered, so that an unchanged addon is not parsed only to answer a chart."""

        def read() -> list[Json]:
            from nodeimg.sources.objects import looked_up

            return list(looked_up(lookup, self.contents.objects, self.spec.namespace or "default"))

        return memoized(self.cache, (*self.key, *astuple(lookup)), read)


def _parse(cache: Cache, data: bytes, at: Location) -> list[Document]:
    """`load_documents`, which need not read a large file again when another one was edited."""
    if len(data) < _LARGE:
        return load_documents(data, at)
    name = memo_key("documents", data, at.line)
    if (digest := cache.recall(name)) and (stored := cache.read(digest)):
        source, found = Source(data, at), orjson.loads(stored)
        return [Document(value, line, source, index) for index, (value, line) in enumerate(found)]
    documents = load_documents(data, at)
    cache.remember(name, cache.put(orjson.dumps([(d.value, d.line) for d in documents])).digest)
    return documents
