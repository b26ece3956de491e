"""The jobs of `test` and `learn`: what a cluster does when it is really run."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from nodeimg.api import creating
from nodeimg.api.deploying import Deployment, check_choice, new_run
from nodeimg.api.results import Applied, Failure, Learned, Trial
from nodeimg.api.run import Run, Settings
from nodeimg.api.waiting import Wishes
from nodeimg.cluster import kind
from nodeimg.cluster.node import Node, find_nodes
from nodeimg.cluster.pulls import images_to_learn, unexpected_pulls
from nodeimg.cluster.survey import survey
from nodeimg.config.extra_images import add_extra_images
from nodeimg.image.inspection import engine_copy
from nodeimg.support.errors import ExitCode, NodeimgError, Unavailable, UsageError
from nodeimg.support.tools import run_tool

_GRACE_SECONDS = 10
_LEARN = (
    "`nodeimg test --learn` adds them to images.extra, which preloads them. "
    "images.skip allows a pull."
)


@dataclass(frozen=True)
class Subject:
    """What is tested: `image` as it is, or else the project, perhaps on top of `from_image`."""

    image: str | None
    from_image: str | None
    tags: Sequence[str]
    kind_config: Path | None


def test(
    settings: Settings,
    subject: Subject,
    wishes: Wishes,
    command: Sequence[str],
    learning: bool,
    stdout: int | IO[Any] | None,
) -> Trial:
    check_choice(settings, subject.from_image, subject.tags)
    if subject.image and (subject.from_image or subject.tags or settings.base or settings.images):
        raise UsageError("IMAGE is tested as it is", "Leave it out to build from addons.yaml.")
    if command and not shutil.which(command[0]):
        raise UsageError(f"cannot run {command[0]}: there is no such program")
    name = f"nodeimg-{secrets.token_hex(3)}"
    trial = Trial(subject.image or subject.from_image or "")
    try:
        with (
            ExitStack() as afterwards,
            new_run(settings, subject.tags) as run,
            Deployment(run, name, wishes) as deployment,
        ):
            if learning and subject.image:
                run.load(detect_version=lambda _: None)
            recipe = _recipe(run, subject, wishes)
            trial = replace(trial, image=recipe.built.tags[0] if recipe.built else recipe.image)
            started = time.monotonic()
            deployment.create(recipe, kind.own_kubeconfig(name))
            afterwards.callback(kind.delete, name, kind.own_kubeconfig(name))
            trial = replace(trial, create_seconds=_since(started))
            deployment.finish(on_top=bool(subject.from_image))
            trial = replace(trial, ready_seconds=_since(started))
            nodes = find_nodes(name)
            trial = replace(trial, image_id=_image_id(nodes[0]))
            if command:
                trial = replace(trial, exit_code=_run_command(command, name, stdout))
            if learning:
                trial = replace(trial, learned=learn(settings, nodes).added)
            else:
                # A command may leave nodes stopped, and its verdict is the one that counts.
                with suppress(*[Unavailable] if command else []):
                    trial = replace(trial, pulled=tuple(unexpected_pulls(nodes)))
            if trial.exit_code or (trial.pulled and not command):
                deployment.keep_logs()
            if trial.pulled and not command:
                raise NodeimgError(_pulled(trial), _LEARN, code=ExitCode.UNEXPECTED_PULL)
    except Failure as failure:
        assert isinstance(failure.result, Applied)
        raise Failure(failure, _with(trial, failure.result)) from failure
    if trial.pulled:
        settings.progress.warn(f"{_pulled(trial)}\n{_LEARN}")
    return replace(_with(trial, deployment.applied), passed=not trial.exit_code)


def learn(settings: Settings, nodes: Sequence[Node]) -> Learned:
    check_choice(settings, None, ())
    with Run(settings) as run:
        config = run.load(running=survey(nodes[0]).kubernetes)
    path = Path(settings.addons)
    return Learned(path, tuple(add_extra_images(path, images_to_learn(nodes), config.images)))


def _recipe(run: Run, subject: Subject, wishes: Wishes) -> creating.Recipe:
    if finished := subject.image or subject.from_image:
        _warn_of_another_copy(finished, run)
    if subject.image:
        given = kind.find_config(subject.kind_config, None)
        return creating.recipe_of_image(run, subject.image, given)
    given = kind.find_config(subject.kind_config, run.settings.folder)
    return creating.recipe_of_project(run, given, subject.from_image, wishes)


def _warn_of_another_copy(image: str, run: Run) -> None:
    with suppress(Unavailable):
        if (held := engine_copy(image, run.engine, run.ctx)) and held.differs_from:
            run.ctx.progress.warn(
                f"this boots the engine's {image}, and its registry has another. "
                f"For that one, name {image}@{held.differs_from}"
            )


def _image_id(node: Node) -> str:
    return run_tool([node.provider, "inspect", "--format={{.Image}}", node.name]).decode().strip()


def _run_command(command: Sequence[str], name: str, stdout: int | IO[Any] | None) -> int:
    """Its exit code, as a shell gives it. Unlike a tool, it shares our terminal."""
    env = {**os.environ, "KUBECONFIG": str(kind.own_kubeconfig(name)), "KIND_CLUSTER_NAME": name}
    try:
        process = subprocess.Popen(command, env=env, stdout=stdout)
    except OSError as error:
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        code = process.wait()
    except BaseException:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        process.kill()
        raise
    return code if code >= 0 else 128 - code


def _pulled(trial: Trial) -> str:
    return "the cluster pulled images that are not preloaded:\n" + "\n".join(trial.pulled)


def _with(trial: Trial, applied: Applied) -> Trial:
    addons = applied.verdict.addons if applied.verdict else ()
    return replace(trial, addons=addons, logs=applied.logs, problems=applied.problems)


def _since(started: float) -> float:
    return round(time.monotonic() - started, 1)
