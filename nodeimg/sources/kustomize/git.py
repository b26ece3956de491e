"""A kustomization in a git repository, at the commit that the lock pins."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from nodeimg.config.git_urls import Remote
from nodeimg.sources.kustomize.overlay import Overlay, gather
from nodeimg.sources.model import Origin
from nodeimg.sources.pins import Pins
from nodeimg.support.context import Context
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.memo import memo_key, memoized
from nodeimg.support.net import retrying
from nodeimg.support.tools import ToolFailed, fetch_failure, find_tool, run_tool

# Set while one of git's hooks runs, these would point every command at the user's repository.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|SHALLOW_FILE|\w*OBJECT_DIRECTOR\w+)"
)
_SETTINGS = (
    *("-c", "core.autocrlf=false"),
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "http.lowSpeedLimit=1024"),
    *("-c", "http.lowSpeedTime=60"),
)


def lock_key(remote: Remote) -> str:
    return f"{remote.shown} {remote.ref or 'HEAD'}"


def fetch_overlay(remote: Remote, pins: Pins, ctx: Context) -> tuple[Overlay, Origin]:
    ref = remote.ref or "HEAD"
    key = lock_key(remote)
    with ExitStack() as stack:

        @cache
        def clone() -> _Clone:
            ctx.http.require_online(key)
            stack.enter_context(ctx.progress.task(f"Fetching {key}"))
            return _Clone(remote, stack.enter_context(ctx.cache.scratch()))

        commit = pins.pin("git", key, lambda: ctx.latest(("git", key), lambda: clone().fetch(ref)))

        def read() -> Overlay:
            return clone().read(commit, ref, lambda found: pins.verify(key, commit, found))

        inputs = memo_key("git-overlay", commit, remote.folder, remote.submodules)
        with ctx.cache.locked(inputs):
            overlay = memoized(ctx.cache, inputs, read)
    origin = Origin("git", remote.location, remote.ref or None, commit)
    return overlay, origin


class _Clone:
    def __init__(self, remote: Remote, folder: Path) -> None:
        self._remote, self._folder = remote, folder
        self._program = find_tool("git")
        self._git("init", "--quiet", "--template=")
        self._git("remote", "add", "--", "origin", remote.repository)

    def fetch(self, ref: str) -> str:
        retrying(lambda: self._fetch(ref, "--depth=1"))
        return self._git("rev-parse", "FETCH_HEAD^{commit}")

    def read(self, commit: str, ref: str, verify: Callable[[str], None]) -> Overlay:
        if not self._has(commit):
            with suppress(Unavailable):
                self.fetch(commit)
        if not self._has(commit):
            # The server gives out no commit by its hash, or this one is gone.
            retrying(lambda: self._fetch(ref))
        if not self._has(commit):
            verify(self._git("rev-parse", "FETCH_HEAD^{commit}"))
        try:
            self._git("checkout", "--quiet", "--detach", commit)
            if self._remote.submodules and (self._folder / ".gitmodules").exists():
                self._git("submodule", "update", "--quiet", "--init", "--recursive")
        except ToolFailed as error:
            raise fetch_failure(self._remote.shown, error) from None
        folder = self._folder / self._remote.folder
        if not folder.is_dir() or folder.resolve() != self._folder.resolve() / self._remote.folder:
            raise NodeimgError(f"{self._remote.shown} has no folder {self._remote.folder} at {ref}")
        return gather(folder, self._folder, self._remote.shown)

    def _fetch(self, ref: str, *flags: str) -> None:
        try:
            self._git("fetch", "--quiet", "--no-tags", *flags, "--", "origin", ref)
        except ToolFailed as error:
            if not flags or "shallow" not in error.said:
                raise fetch_failure(f"{self._remote.shown} at {ref}", error) from None
            self._fetch(ref)

    def _has(self, commit: str) -> bool:
        with suppress(ToolFailed):
            return self._git("cat-file", "-t", commit) == "commit"
        return False

    def _git(self, *argv: str) -> str:
        env = {k: v for k, v in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
        env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        output = run_tool([self._program, *_SETTINGS, *argv], self._folder, env)
        return output.decode(errors="replace").strip()
