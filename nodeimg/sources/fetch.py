"""The manifest text of one addon, whatever its sources."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from nodeimg.config.model import (
    AddonSpec,
    HelmSource,
    InlineSource,
    KustomizeSource,
    PathSource,
    Source,
    UrlSource,
)
from nodeimg.sources.model import ClusterView, Fetched, Manifest, Origin
from nodeimg.sources.paths import fetch_path, kustomization_in
from nodeimg.sources.pins import Pins
from nodeimg.sources.urls import fetch_url
from nodeimg.support.cache import digest_of
from nodeimg.support.context import Context
from nodeimg.support.disk import unreadable
from nodeimg.support.errors import InvalidInput, NodeimgError

_AT_ONCE = 8


def fetch_addon(spec: AddonSpec, ctx: Context, cluster: ClusterView) -> Fetched:
    """Safe to call from any thread. Tries every source before it raises."""
    pins = Pins(ctx.lock, spec)

    def attempt(source: Source) -> Fetched | NodeimgError:
        try:
            if isinstance(source, HelmSource):
                from nodeimg.sources.helm.fetch import fetch_chart

                return fetch_chart(source, pins, ctx, cluster)
            return _fetch(source, pins, ctx)
        except NodeimgError as error:
            error.problems = error.placed(source.at)
            return error
        except OSError as error:
            return unreadable(error, source.at)

    if sum(isinstance(source, UrlSource) for source in spec.sources) > 1:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return _joined(list(pool.map(attempt, spec.sources)))
    return _joined(list(map(attempt, spec.sources)))


def _fetch(
    source: PathSource | UrlSource | InlineSource | KustomizeSource, pins: Pins, ctx: Context
) -> Fetched:
    if isinstance(source, InlineSource):
        data = source.text.encode()
        origin = Origin("inline", source.name, None, digest_of(data))
        return Fetched((Manifest(data, source.at),), (origin,))
    if isinstance(source, UrlSource):
        return fetch_url(source, pins, ctx)
    if isinstance(source, PathSource):
        path = source.folder / source.pattern
        if path != kustomization_in(path.parent) and not kustomization_in(path):
            return fetch_path(source)
        source = KustomizeSource(source.pattern, source.folder, source.at)
    from nodeimg.sources.kustomize.build import fetch_kustomization

    return fetch_kustomization(source, pins, ctx)


def _joined(results: Sequence[Fetched | NodeimgError]) -> Fetched:
    if errors := [result for result in results if isinstance(result, NodeimgError)]:
        problems = (problem for error in errors for problem in error.problems)
        raise InvalidInput(problems, min(error.code for error in errors))
    fetched = [result for result in results if isinstance(result, Fetched)]
    return Fetched(
        tuple(manifest for one in fetched for manifest in one.manifests),
        tuple(origin for one in fetched for origin in one.origins),
        next((one.release for one in fetched if one.release), None),
        tuple(warning for one in fetched for warning in one.warnings),
    )
