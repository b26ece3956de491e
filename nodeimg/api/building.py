"""The jobs that need no cluster: validate, lock, build and render."""

from __future__ import annotations

import tarfile
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nodeimg.api.results import (
    AddonSummary,
    BaseSummary,
    BuiltImage,
    Failure,
    ImageContents,
    ImageSummary,
    LockUpdate,
    PinChange,
    PlatformSummary,
    Rendering,
    Unwatched,
    Validation,
)
from nodeimg.api.run import Run, Settings
from nodeimg.bundle.model import Bundle
from nodeimg.bundle.prepare import prepare
from nodeimg.config.base import host_needs
from nodeimg.config.model import Config
from nodeimg.oci.model import Platform
from nodeimg.support.cache import Key, digest_of
from nodeimg.support.errors import ExitCode, NodeimgError, UsageError
from nodeimg.support.reference import Reference

if TYPE_CHECKING:
    from nodeimg.image.build import Build


def validate(settings: Settings, tags: Sequence[str]) -> Validation:
    parse_tags(tags)
    kubernetes = None
    try:
        with Run(settings, tags=tags) as run:
            config = run.load(detect_version=lambda _: None)
            kubernetes = config.base.kubernetes
            bundle = prepare(config, run.ctx)
    except NodeimgError as error:
        result = Validation(False, kubernetes, problems=error.problems)
        if error.code != ExitCode.INVALID:
            raise Failure(error, result) from error
        return result
    return Validation(
        valid=all(problem.severity != "error" for problem in bundle.problems),
        kubernetes=kubernetes,
        addons=_addons(bundle),
        objects=sum(addon.objects for addon in bundle.addons),
        images=tuple(use.image for use in bundle.images),
        image_candidates=bundle.image_candidates,
        unwatched=tuple(Unwatched(*one) for one in bundle.unwatched),
        problems=bundle.problems,
    )


def lock(
    settings: Settings,
    tags: Sequence[str],
    update: Literal[True] | Collection[str] | None,
    prune: bool,
) -> LockUpdate:
    parse_tags(tags)
    if settings.locked and (update or prune):
        raise UsageError("--locked forbids the changes that --update and --prune make")
    if update and settings.offline:
        raise UsageError("--update makes requests, and --offline forbids them")
    with Run(settings, tags=tags, update=update) as run:
        config, pins = run.load(), run.ctx.lock
        bundle = run.check(config)
        run.resolver.pin(config, bundle, pins.keys("bases") if update and not prune else ())
        changed = pins.save(prune=prune)
    changes = tuple(PinChange(**asdict(change)) for change in pins.changes)
    return LockUpdate(settings.lock_path, changed, changes, bundle.problems)


def render(
    settings: Settings, tags: Sequence[str], folder: Path, platform: str | None
) -> Rendering:
    from nodeimg.deliver.folder import check_folder, write_context

    parse_tags(tags)
    platforms = Platform.parse_all([platform]) if platform else [Platform.host()]
    if len(platforms) > 1:
        raise UsageError("a Dockerfile is for one platform", "Render each to its own folder.")
    check_folder(folder)
    with Run(settings, tags=tags, platforms=lambda _: platforms) as run:
        made = _start(run, run.load())
        write_context(made.blueprints[0], made.targets[0].base.name, folder, settings.progress)
    return Rendering(**vars(_contents(run, made)), dockerfile=folder / "Dockerfile")


def build(
    settings: Settings,
    names: Sequence[str],
    push: bool,
    output: Path | None,
    platform_names: Sequence[str],
    compression: Literal["gzip", "zstd"] | None,
) -> BuiltImage:
    tags, platforms = parse_tags(names), Platform.parse_all(platform_names)
    if not tags:
        raise UsageError("an image needs a tag")
    if not push and not output:
        if compression:
            raise UsageError("--compression is for --push and -o")
        if len(platforms) > 1:
            raise UsageError("the engine takes one platform", "For several, add --push or -o FILE.")
        with Run(settings, tags=names, platforms=lambda r: platforms or [r.engine.platform]) as run:
            return build_into_engine(run, run.load(), names)
    if push and settings.offline:
        raise UsageError("--push makes requests, and --offline forbids them")
    if output:
        _check_archive_path(output)
    with Run(settings, tags=names, platforms=lambda _: platforms or [Platform.host()]) as run:
        config = run.load()
        if output:
            _refuse_to_replace(output, [*config.images.archives, *(f.source for f in config.files)])
        made = _start(run, config)
        if output:
            from nodeimg.deliver.archive import write_archive

            digest = write_archive(
                made.blueprints, tags, made.blob, output, run.ctx, compression or "gzip"
            )
        if push:
            from nodeimg.deliver.registry import push as publish

            digest = publish(made.blueprints, tags, made.blob, run.ctx, compression or "gzip")
    references = tuple(dict.fromkeys(f"{tag.name}@{digest}" for tag in tags))
    return BuiltImage(
        **vars(_contents(run, made)),
        tags=tuple(names),
        references=references,
        archive=output,
        digest=digest,
    )


def build_into_engine(run: Run, config: Config, names: Sequence[str]) -> BuiltImage:
    from nodeimg.deliver.engine import build_in_engine

    made = _start(run, config)
    image = build_in_engine(made, parse_tags(names), run.engine, run.ctx)
    return BuiltImage(
        **vars(_contents(run, made)),
        tags=tuple(names),
        references=tuple(names),
        archive=None,
        id=image,
    )


def built_here(settings: Settings, plan_digest: str) -> Key:
    """What the cache remembers of each build, so that `apply` knows a cluster of its own file."""
    return "built", settings.identity, plan_digest


def parse_tags(names: Sequence[str]) -> list[Reference]:
    try:
        tags = list(dict.fromkeys(map(Reference.parse, names)))
    except NodeimgError as error:
        raise UsageError(f"--tag: {error.problems[0]}", error.problems[0].remedy) from error
    for tag in tags:
        if tag.digest:
            raise UsageError(f"--tag: {tag} has a digest", "Write name:tag.")
    return tags


def _start(run: Run, config: Config) -> Build:
    from nodeimg.image.build import start_build

    bundle = run.check(config)
    run.ctx.cache.remember(built_here(run.settings, digest_of(bundle.files["plan.json"])), True)
    return start_build(config, bundle, run.resolver, run.ctx)


def _check_archive_path(path: Path) -> None:
    """Only an archive is replaced. Any other file may be a manifest, the lock or addons.yaml."""
    if path == Path("-") or not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"cannot write {path}", "Give -o a file in a folder that exists.")
    if not path.is_file() or not path.stat().st_size or path.resolve().suffix == ".tar":
        return
    try:
        tarfile.open(path, "r:").close()
    except tarfile.ReadError:
        raise UsageError(
            f"-o would overwrite {path}, which is no archive", "Name another file, or delete it."
        ) from None


def _refuse_to_replace(path: Path, inputs: Sequence[Path]) -> None:
    if path.resolve() in {each.resolve() for each in inputs}:
        raise UsageError(f"-o would overwrite {path}, which the build reads", "Name another file.")


def _addons(bundle: Bundle) -> tuple[AddonSummary, ...]:
    return tuple(AddonSummary(addon.name, addon.phase, addon.objects) for addon in bundle.addons)


def _contents(run: Run, made: Build) -> ImageContents:
    chosen, first = made.config.base, made.targets[0]
    return ImageContents(
        base=BaseSummary(
            name=first.base.image.reference.brief,
            digest=first.base.image.reference.digest,
            kubernetes=chosen.kubernetes,
            reason=chosen.reason,
            local=first.base.engine_id is not None,
            needs=str(host_needs(chosen.kubernetes)),
        ),
        platforms=tuple(
            PlatformSummary(str(one.base.platform), sum(x.result().size for x in one.layers))
            for one in made.blueprints
        ),
        addons=_addons(made.bundle),
        images=tuple(
            ImageSummary(one.reference.brief, one.reference.digest, sum(x.size for x in one.layers))
            for one in first.images.values()
        ),
        image_candidates=made.bundle.image_candidates,
        problems=made.bundle.problems,
        lock_changed=bool(run.ctx.lock.changes),
        seconds=run.seconds,
    )
