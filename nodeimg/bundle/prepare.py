"""From a Config to a Bundle: fetch, read, check, and plan."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from nodeimg.bundle import memo
from nodeimg.bundle.fetch import fetch_all
from nodeimg.bundle.files import check_files
from nodeimg.bundle.model import Bundle
from nodeimg.config.model import Config
from nodeimg.support.context import Context
from nodeimg.support.errors import ExitCode, InvalidInput


def prepare(config: Config, ctx: Context) -> Bundle:
    """Faults in the input are in `problems`. Raises only if a server or a tool fails."""
    with _without_cycle_collector():
        inputs = fetch_all(config, ctx)
        settings = config.base.kubernetes, config.images, config.inputs, config.boot
        key = memo.key("bundle", settings, [i.key for i in inputs])
        bundle = memo.recall_bundle(ctx.cache, key)
        if bundle is None:
            from nodeimg.bundle.assemble import assemble

            with ctx.progress.task("Checking manifests"):
                bundle = assemble(config, inputs)
            memo.remember_bundle(ctx.cache, key, bundle)
    if leaks := tuple(check_files(config.files, ctx.cache)):
        bundle = replace(bundle, problems=bundle.problems + leaks, files={})
    for failure in (found.failure for found in inputs):
        # A server or a tool that fails has an exit code of its own, so that CI can try again.
        if failure and failure.code != ExitCode.INVALID:
            raise InvalidInput(bundle.problems, failure.code)
    return bundle


@contextmanager
def _without_cycle_collector() -> Iterator[None]:
    """Manifests are millions of values with no cycle, which it would scan again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
