"""One addon's fetched text, and the objects in it, which are read only if a run needs them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from nodeimg.bundle import memo
from nodeimg.config.model import AddonSpec
from nodeimg.sources.model import Fetched
from nodeimg.support import limits
from nodeimg.support.cache import Cache, Key
from nodeimg.support.errors import NodeimgError, Problem
from nodeimg.support.memo import memo_key

if TYPE_CHECKING:
    from nodeimg.sources.objects import Contents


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
        return self.failure.problems if self.failure else ()

    @cached_property
    def contents(self) -> Contents:
        """The objects, with variables and patches applied."""
        from nodeimg.kube.patches import apply_patches
        from nodeimg.sources.objects import Contents, read_manifest
        from nodeimg.validate.built_in import built_in

        objects, problems = [], list(self._fetch_problems)
        try:
            for manifest in self.fetched.manifests:
                found = read_manifest(manifest, self.spec.vars, partial(memo.parse, self.cache))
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
    def capabilities(self) -> frozenset[str]:
        """The API versions that this addon's CRDs add."""
        name = (*self.key, "capabilities")
        if (found := self.cache.recall(name)) is None:
            from nodeimg.kube.api import capabilities, custom_kinds

            found = sorted(capabilities(custom_kinds(self.contents.objects)))
            self.cache.remember(name, found)
        return frozenset(found)
