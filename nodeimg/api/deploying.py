"""The jobs of `up` and `apply`."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nodeimg.api import creating
from nodeimg.api.building import built_here, parse_tags
from nodeimg.api.creating import Recipe
from nodeimg.api.results import Applied, Failure, Verdict
from nodeimg.api.run import Run, Settings
from nodeimg.api.waiting import Wishes, wait
from nodeimg.bundle.model import Bundle
from nodeimg.cluster import images, kind
from nodeimg.cluster.apply import apply_plan, start_addons
from nodeimg.cluster.apply_session import session
from nodeimg.cluster.kind import KindConfig
from nodeimg.cluster.node import Node, find_nodes
from nodeimg.cluster.survey import Survey, survey
from nodeimg.config.model import Config
from nodeimg.image.preload_records import as_named
from nodeimg.oci.model import Platform
from nodeimg.support.errors import ExitCode, InvalidInput, NodeimgError, UsageError


def up(
    settings: Settings,
    name: str | None,
    config_path: Path | None,
    from_image: str | None,
    tags: Sequence[str],
    wishes: Wishes,
    use_context: bool,
) -> Applied:
    check_choice(settings, from_image, tags)
    given = kind.find_config(config_path, settings.folder)
    name = kind.cluster_name(name, given)
    with ExitStack() as sole_creator:
        sole_creator.enter_context(kind.sole_creator(name))
        # Only now is the lock read, which the run before this one may have written.
        run = new_run(settings, tags)
        with run, Deployment(run, name, wishes) as deployment:
            if not (nodes := _nodes_if_any(name)):
                recipe = creating.recipe_of_project(run, given, from_image, wishes)
                deployment.create(recipe, None if use_context else kind.own_kubeconfig(name))
                sole_creator.close()
                deployment.finish(on_top=bool(from_image))
            else:
                sole_creator.close()
                _update(run, deployment, nodes, given, from_image, use_context)
    return deployment.applied


def _update(
    run: Run,
    deployment: Deployment,
    nodes: Sequence[Node],
    given: KindConfig,
    from_image: str | None,
    use_context: bool,
) -> None:
    name = deployment.applied.cluster
    found = deployment.look_at(nodes)
    if use_context:
        kind.use_context(name, found.authority)
    config = _load_for(run, found, on_top=bool(from_image))
    creating.refuse_drift(run, nodes[0], found, config, given, from_image)
    deployment.apply(config, found)


def apply(
    settings: Settings, name: str, only: Sequence[str], wishes: Wishes, dry_run: bool
) -> Applied:
    check_choice(settings, None, ())
    with new_run(settings, ()) as run, Deployment(run, name, wishes) as deployment:
        found = deployment.look_at(find_nodes(name))
        deployment.apply(run.load(running=found.kubernetes), found, only, dry_run)
    return deployment.applied


def check_choice(settings: Settings, from_image: str | None, tags: Sequence[str]) -> None:
    parse_tags(tags)
    if settings.addons == "-":
        raise UsageError("a cluster remembers which file its addons came from", "Name a file.")
    if from_image and (settings.base or tags):
        raise UsageError("--from boots a finished image, so --base and --tag have no use")


def new_run(settings: Settings, tags: Sequence[str]) -> Run:
    return Run(settings, tags=tags, platforms=lambda run: [run.engine.platform])


class Deployment:
    """Takes one cluster to ready addons. A failure in its block comes with `applied` so far."""

    def __init__(self, run: Run, name: str, wishes: Wishes) -> None:
        self.applied = Applied(name)
        self._pool = ThreadPoolExecutor(16)
        self._run, self._wishes = run, wishes
        self._nodes: Sequence[Node] = ()
        self._held: dict[Node, Future[dict[str, str]]] = {}
        self._connection = ExitStack()

    def __enter__(self) -> Deployment:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        with suppress(NodeimgError):
            self._connection.close()
        self._note(seconds=self._run.seconds)
        if isinstance(error, NodeimgError):
            if isinstance(error, Failure) and isinstance(error.result, Verdict):
                self._note(verdict=error.result)
                self.keep_logs()
            problems = tuple(dict.fromkeys((*self.applied.problems, *error.problems)))
            raise Failure(InvalidInput(problems, error.code), self.applied) from error

    def create(self, recipe: Recipe, kubeconfig: Path | None) -> None:
        """Like kind, leaves no half-made cluster behind."""
        name = self.applied.cluster
        self._note(built=recipe.built, problems=recipe.built.problems if recipe.built else ())
        try:
            with self._run.ctx.progress.task(f"Creating the cluster {name}"):
                self._nodes = [creating.create(name, recipe, self._wishes.inputs, kubeconfig)]
        except BaseException as error:
            # kind refuses a name that somebody else has taken since we looked.
            if "already exist" not in str(error):
                if isinstance(error, NodeimgError):
                    self.keep_logs()
                with suppress(NodeimgError):
                    kind.delete(name, kubeconfig)
            raise
        self._note(created=True)

    def finish(self, *, on_top: bool) -> None:
        """Waits for a new cluster. With `on_top`, the addons file is not in its image yet."""
        if not on_top:
            if self._wishes.start:
                start_addons(self._nodes[0], self._wishes.start)
            self._wait()
            return
        if survey(self._nodes[0]).baked_plan:
            self._wait()
        found = self.look_at(find_nodes(self.applied.cluster))
        self.apply(self._run.load(running=found.kubernetes), found)

    def look_at(self, nodes: Sequence[Node]) -> Survey:
        """Also starts what `apply` needs from the nodes, to overlap with reading the addons."""
        self._nodes = nodes
        self._link = self._connection.enter_context(session(nodes[0]))
        self._held = {node: self._pool.submit(images.holdings, node) for node in nodes}
        return survey(nodes[0])

    def apply(
        self, config: Config, found: Survey, only: Sequence[str] = (), dry_run: bool = False
    ) -> None:
        run, wishes = self._run, self._wishes
        bundle = run.check(config)
        sending = _narrowed(bundle, config, [*only, *wishes.start]) if only else bundle
        shipment = self._shipment(config, sending, found)
        self._note(problems=bundle.problems, images_sent=shipment.names)
        if not dry_run:
            run.ctx.lock.save(complete=False)

        def send() -> None:
            blob = run.resolver.registries.blob
            self._note(bytes_sent=images.send(shipment, blob, run.ctx.progress))

        update = partial(
            apply_plan,
            files=bundle.files,
            project=run.settings.identity,
            owns_baked=self._owns_baked(found),
            only=only,
            start=wishes.start,
            inputs=wishes.inputs,
            dry_run=dry_run,
        )
        with self._connection:
            changes = update(self._link, stale_images=shipment.stale, send_images=send)
        self._note(changes=changes)
        if dry_run:
            return
        try:
            self._wait()
        except Failure as failure:
            # Only the verdict looks at the cluster, so only it finds what somebody has deleted.
            missing = _deleted(failure.result)
            if not missing:
                raise
            with session(self._nodes[0]) as link:
                again = update(link, stale_images=(), send_images=lambda: None, missing=missing)
            self._note(changes=replace(changes, created=(*changes.created, *again.created)))
            self._wait()

    def keep_logs(self) -> None:
        name, logs = self.applied.cluster, self._wishes.logs
        if logs and kind.export_logs(name, logs / name):
            self._note(logs=logs / name)

    def _shipment(self, config: Config, bundle: Bundle, found: Survey) -> images.Shipment:
        wanted = self._run.resolver.images(config, bundle, Platform.parse(f"linux/{found.machine}"))
        held = {node: future.result() for node, future in self._held.items()}
        return images.plan_shipment(held, as_named(wanted))

    def _owns_baked(self, found: Survey) -> bool:
        """Whether the node image was built from this addons file, by `up` or by `build`."""
        settings = self._run.settings
        if found.creation and found.creation.project == settings.identity:
            return True
        plan = found.baked_plan
        return bool(plan and self._run.ctx.cache.recall(built_here(settings, plan)))

    def _wait(self) -> None:
        self._note(verdict=wait(self._nodes[0], self._wishes.timeout, self._run.ctx.progress))

    def _note(self, **fields: Any) -> None:
        self.applied = replace(self.applied, **fields)


def _deleted(verdict: object) -> list[str]:
    assert isinstance(verdict, Verdict)
    causes = (cause for addon in verdict.addons for cause in addon.causes)
    return [cause["object"] for cause in causes if cause.get("gone")]


def _nodes_if_any(name: str) -> Sequence[Node]:
    try:
        return find_nodes(name)
    except NodeimgError as error:
        if error.code != ExitCode.NO_CLUSTER:
            raise
    return ()


def _load_for(run: Run, found: Survey, *, on_top: bool) -> Config:
    """As for a new cluster, but that the running one stands in for every default."""
    if on_top:
        return run.load(running=found.kubernetes)
    return run.load(
        default_base=lambda: f"kindest/node:{found.kubernetes.partition('+')[0]}",
        detect_version=lambda _: found.kubernetes,
    )


def _narrowed(bundle: Bundle, config: Config, names: Sequence[str]) -> Bundle:
    """With only the images of these addons, of those that they need, and of no addon."""
    needs = {addon.name: addon.needs or () for addon in config.addons}
    chosen = list(names)
    for name in chosen:
        chosen += [need for need in needs.get(name, ()) if need not in chosen]
    uses = (use for use in bundle.images if not use.addons or set(use.addons) & set(chosen))
    return replace(bundle, images=tuple(uses))
