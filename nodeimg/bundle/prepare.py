"""From a Config to a Bundle: fetch, read, check, and plan."""

from __future__ import annotations

from dataclasses import replace

from nodeimg.bundle.fetch import fetch_all
from nodeimg.bundle.files import check_files
from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.config.stray_variables import refuse_unused
from nodeimg.support.context import Context
from nodeimg.support.errors import ExitCode, InvalidInput
from nodeimg.support.memo import memo_key, memoized


def prepare(config: Config, ctx: Context) -> Bundle:
    """Faults in the input are in `problems`. Raises only if a server or a tool fails."""
    inputs = fetch_all(config, ctx)
    if not any(found.failure for found in inputs):
        texts = (manifest.data for found in inputs for manifest in found.fetched.manifests)
        refuse_unused(config.stray_variables, texts, ctx.progress)

    def check() -> Bundle:
        from nodeimg.bundle.assemble import assemble

        with ctx.progress.task("Checking manifests"):
            return assemble(config, inputs)

    settings = replace(
        config, base=replace(config.base, reference="", reason=""), addons=(), files=()
    )
    bundle = memoized(ctx.cache, memo_key("bundle", settings, [i.key for i in inputs]), check)
    if leaks := tuple(check_files(config.files, ctx.cache)):
        bundle = replace(bundle, problems=bundle.problems + leaks, files={})
    for failure in (found.failure for found in inputs):
        # A server or a tool that fails has an exit code of its own, so that CI can try again.
        if failure and failure.code != ExitCode.INVALID:
            raise InvalidInput(bundle.problems, failure.code)
    return bundle
