"""Making a cluster: which base and kind config it gets, and what this machine must offer it."""

from __future__ import annotations

import hashlib
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodeimg.api.building import build_into_engine
from nodeimg.api.results import BuiltImage
from nodeimg.api.run import Run
from nodeimg.api.waiting import Wishes
from nodeimg.cluster import kind
from nodeimg.cluster.apply import give_inputs
from nodeimg.cluster.apply_update import check_names
from nodeimg.cluster.kind import KindConfig
from nodeimg.cluster.node import FIRST_NODE, Node, find_first_node, installed_providers
from nodeimg.cluster.survey import Creation, Survey, lacks_any, record_creation
from nodeimg.config.base import default_image_of_kind, host_needs, version_in
from nodeimg.config.model import Config
from nodeimg.config.starter import kind_yaml, needs_kind_config
from nodeimg.support.cache import digest_of
from nodeimg.support.errors import NodeimgError, Unavailable
from nodeimg.support.reference import Reference
from nodeimg.support.tools import run_tool


@dataclass(frozen=True)
class Recipe:
    """All that `kind create cluster` needs. `built` is set if `image` was built for it."""

    image: str
    kind_config: KindConfig
    creation: Creation | None = None
    built: BuiltImage | None = None


def recipe_of_project(
    run: Run, given: KindConfig, from_image: str | None, wishes: Wishes
) -> Recipe:
    """Builds the node image, unless `from_image` is to boot."""
    if from_image:
        kubernetes = _kubernetes_of(from_image, run)
        config = run.load(running=kubernetes, detect_version=lambda _: None)
        if config.files:
            message = "`files` go into a node image, and --from builds none"
            raise NodeimgError(message, "Use extraMounts, or drop --from.", at=config.files[0].at)
        if kubernetes:
            run.check(config)
    else:
        config = run.load(default_base=lambda: _default_base(run))
        check_names("input", wishes.inputs, list(config.inputs))
        check_names("addon", wishes.start, [addon.name for addon in config.addons])
        kubernetes = config.base.kubernetes
    kind_config = _or_derived(given, config)
    _check_host(kubernetes, kind_config)
    if from_image:
        return Recipe(from_image, kind_config, _creation(run, config, given, from_image))
    slug = re.sub("[^a-z0-9]+", "-", run.settings.folder.resolve().name.lower()).strip("-")
    own_tag = f"localhost/nodeimg/{slug[:40].rstrip('-') or 'node'}:{run.settings.identity}"
    built = build_into_engine(run, config, run.tags or [own_tag])
    # Another run of this project, with other variables, may move the tag before kind reads it.
    by_id = not run.tags and installed_providers()[0] == "docker"
    image = built.id if by_id and built.id else built.tags[0]
    return Recipe(image, kind_config, _creation(run, config, given, None), built)


def recipe_of_image(run: Run, image: str, kind_config: KindConfig) -> Recipe:
    _check_host(_kubernetes_of(image, run), kind_config)
    return Recipe(image, kind_config)


def create(name: str, recipe: Recipe, inputs: Mapping[str, str], kubeconfig: Path | None) -> Node:
    """Gives the first node. It gets the inputs while kubeadm runs, long before an addon starts."""
    ended, provided = threading.Event(), threading.Event()

    def provide(node: Node) -> None:
        give_inputs(node, inputs)
        if recipe.creation:
            record_creation(node, recipe.creation)
        provided.set()

    def provide_early() -> None:
        node = Node(installed_providers()[0], name + FIRST_NODE)
        while not provided.is_set() and not ended.wait(0.5):
            with suppress(NodeimgError):
                provide(node)

    (early := threading.Thread(target=provide_early, daemon=True)).start()
    try:
        kind.create(name, recipe.image, recipe.kind_config, kubeconfig)
    finally:
        ended.set()
    early.join()
    node = find_first_node(name)
    if not provided.is_set():
        provide(node)
    return node


def refuse_drift(
    run: Run, node: Node, found: Survey, config: Config, given: KindConfig, from_image: str | None
) -> None:
    """Fails if the cluster differs from a new one in something that `apply` cannot change."""
    then, now = found.creation, _creation(run, config, given, from_image)
    reasons = []
    wanted, running = config.base.kubernetes.split("."), found.kubernetes.lstrip("v").split(".")
    if config.base.named and wanted[:2] != running[:2]:
        reasons.append(f"it runs Kubernetes {found.kubernetes}, not {config.base.kubernetes}")
    elif then and (from_image or config.base.named) and now.base not in _spellings(then.base):
        reasons.append(f"its base is {then.base}, not {now.base}")
    if then and then.project and then.boot != now.boot:
        reasons.append(f"it was made with `boot: {then.boot}`")
    if then.files != now.files if then else lacks_any(node, [file.to for file in config.files]):
        reasons.append("its nodes do not hold the current `files`")
    if then and then.kind_config != now.kind_config and (given.path or not then.kind_config_given):
        reasons.append("it was made from another kind config")
    if reasons:
        name = node.name.removesuffix(FIRST_NODE)
        raise NodeimgError(
            f"only a new cluster can change this about {name}: {'; '.join(reasons)}",
            f"Run `nodeimg down --name {name}` and then `up` again. "
            "`nodeimg apply` changes only the addons.",
        )


def _creation(run: Run, config: Config, given: KindConfig, from_image: str | None) -> Creation:
    files = hashlib.sha256()
    for file in sorted(config.files, key=lambda file: file.to):
        with file.source.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        files.update(f"{file.to}\0{file.mode}\0{digest}\0".encode())
    return Creation(
        project=None if from_image else run.settings.identity,
        base=str(Reference.parse(from_image)) if from_image else _pinned_base(run, config),
        boot=config.boot,
        files=files.hexdigest(),
        kind_config=digest_of(_or_derived(given, config).content.encode()),
        kind_config_given=given.path is not None,
    )


def _spellings(base: str) -> tuple[str, str]:
    """With no lock, a base goes by its name alone."""
    return base, base.partition("@")[0]


def _pinned_base(run: Run, config: Config) -> str:
    reference = Reference.parse(config.base.reference)
    pin = None if reference.digest else run.ctx.lock.pinned("bases", str(reference))
    return f"{reference}@{pin}" if pin else str(reference)


def _or_derived(given: KindConfig, config: Config) -> KindConfig:
    if given.path or not needs_kind_config(config.addons):
        return given
    return KindConfig(kind_yaml(config.addons).encode())


def _default_base(run: Run) -> str | None:
    """The installed kind's default, unless the lock holds only other bases."""
    default, locked = default_image_of_kind(kind.version()), run.ctx.lock.keys("bases")
    if not locked or (default and str(Reference.parse(default)) in locked):
        return default
    return max(locked)


def _kubernetes_of(image: str, run: Run) -> str | None:
    """By the image's record, else by its tag. kind says what is wrong with one that is missing."""
    from nodeimg.image.inspection import inspect_image
    from nodeimg.oci.model import Platform

    Reference.parse(image)
    with suppress(NodeimgError):
        found = inspect_image(image, Platform.host(), run.ctx, exact=False, remote=False)
        return str(found.record["kubernetes"])
    return version_in(image)


def _check_host(kubernetes: str | None, kind_config: KindConfig) -> None:
    """Refuses at once what kubeadm would fail at after minutes."""
    installed = kind.version()
    if kubernetes is None:
        return
    needs = host_needs(kubernetes)
    older = 'set `kubernetes: "1.34"` in addons.yaml'
    if needs.kind and installed and tuple(map(int, installed.split("."))) < needs.kind:
        raise Unavailable(
            f"Kubernetes {kubernetes} needs {needs}, and this is kind {installed}",
            f"Upgrade kind, or {older}.",
        )
    if needs.cgroup_v2 and b"failCgroupV1" not in kind_config.text and _has_cgroup_v1():
        raise Unavailable(
            f"Kubernetes {kubernetes} needs cgroup v2, and the engine has cgroup v1",
            f"Switch the host to cgroup v2, or {older}.",
        )


def _has_cgroup_v1() -> bool:
    info = run_tool([installed_providers()[0], "info", "--format", "{{json .}}"])
    return bool(re.search(rb'"cgroupVersion": ?"v?1"', info, re.IGNORECASE))
