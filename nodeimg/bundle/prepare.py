"""From a Config to a Bundle: fetch, read, check, and plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nodeimg.bundle.fetch import fetch_all, has_chart
from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.bundle.files import check_files
from nodeimg.bundle.influence import Influence
from nodeimg.bundle.model import Bundle, CheckedAddon
from nodeimg.config.model import Config
from nodeimg.config.stray_variables import refuse_unused
from nodeimg.support.context import Context
from nodeimg.support.errors import ExitCode, InvalidInput
from nodeimg.support.memo import keep, kept, memo_key, memoized


def prepare(config: Config, ctx: Context) -> Bundle:
    """Faults in the input are in `problems`. Raises if a server or tool fails, or past a limit."""
    inputs = fetch_all(config, ctx)
    if not any(found.failure for found in inputs):
        texts = (manifest.data for found in inputs for manifest in found.fetched.manifests)
        refuse_unused(config.stray_variables, texts, ctx.progress)

    bundle = _checked(config, inputs, ctx)
    if leaks := tuple(check_files(config.files, ctx.cache)):
        bundle = replace(bundle, problems=bundle.problems + leaks, files={})
    for failure in (found.failure for found in inputs):
        # A server or a tool that fails has an exit code of its own, so that CI can try again.
        if failure and failure.code != ExitCode.INVALID:
            raise InvalidInput(bundle.problems, failure.code)
    return bundle


def _checked(config: Config, inputs: Sequence[FetchedAddon], ctx: Context) -> Bundle:
    """Takes from the cache each addon that no change has influenced."""
    with ctx.progress.task("Reading manifests"):
        influence = Influence(inputs)
    base = replace(config.base, reference="", reason="")
    outline = [
        (s.name, s.phase, s.start, s.needs, s.namespace, has_chart(s)) for s in config.addons
    ]
    shared = memo_key(replace(config, base=base, addons=(), files=()), outline)
    keys = {name: (*shared, *key) for name, key in influence.keys().items()}
    addons: dict[str, CheckedAddon] = {name: kept(ctx.cache, key) for name, key in keys.items()}
    if stale := {name for name, addon in addons.items() if addon is None}:
        from nodeimg.bundle.assemble import assemble

        with ctx.progress.task("Checking manifests"):
            for name, addon in assemble(config, inputs, influence, stale).items():
                keep(ctx.cache, keys[name], addon)
                addons[name] = addon

    def joined() -> Bundle:
        from nodeimg.bundle.join import join

        return join(config, addons)

    bundle = memoized(ctx.cache, memo_key("bundle", shared, keys), joined)
    files = {path: data for addon in addons.values() for path, data in addon.files.items()}
    return replace(bundle, files={**bundle.files, **files}) if bundle.files else bundle
