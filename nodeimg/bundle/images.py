"""Which images a build preloads, and which it only suggests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nodeimg.bundle.model import ImageUse
from nodeimg.bundle.replacing import Replacer
from nodeimg.config.model import ImageOptions
from nodeimg.kube.api import Api
from nodeimg.kube.fields import Finding, dig, walk
from nodeimg.kube.images import (
    INJECTED,
    Mention,
    is_custom,
    is_runnable,
    only_offers,
    reference_of,
    scan,
    split_image,
    stop_pulling,
    stop_pulling_parts,
)
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.placement import ARCHITECTURES, architectures_for
from nodeimg.support.errors import Problem
from nodeimg.validate.between_addons import ByAddon
from nodeimg.validate.constraints import is_filled_at_boot


@dataclass(frozen=True)
class Images:
    preloaded: tuple[ImageUse, ...]
    candidates: tuple[str, ...]
    problems: tuple[Problem, ...]


def choose_images(addons: ByAddon, options: ImageOptions, api: Api) -> Images:
    """Also edits the objects: applies `images.replace`, and makes pods use what is preloaded."""
    objects = [obj for found in addons.values() for obj in found]
    problems: list[Problem] = []
    if options.replace:
        replacer = Replacer(options.replace)
        problems += [problem for obj in objects for problem in replacer.edit(obj)]
        problems += replacer.unused()
        extra = tuple(replacer.done.get(image, image) for image in options.extra)
        options = replace(options, extra=extra)
    chooser = _Chooser(objects, options, api)
    for addon, found in addons.items():
        problems += chooser.add_addon(addon, found)
    return Images(*chooser.finish(), tuple(problems))


class _Chooser:
    def __init__(self, objects: Sequence[ManifestObject], options: ImageOptions, api: Api) -> None:
        self._objects = objects
        self._options = options
        self._api = api
        self._patterns = [entry for entry in options.local if reference_of(entry) is None]
        self._listed = [entry for entry in (*options.extra, *options.local) if reference_of(entry)]
        self._listed_references = set(map(reference_of, self._listed))
        self._runtime_classes = {o.name: o.body for o in objects if o.kind == "RuntimeClass"}
        self._kinds = Counter((obj.group, obj.kind) for obj in objects)
        self._uses: dict[str, ImageUse] = {}
        self._candidates: set[str] = set()
        self._proxies: list[ImageUse] = []
        self._injects = False

    def add_addon(self, addon: str, objects: Sequence[ManifestObject]) -> Iterator[Problem]:
        changed: list[str] = []
        for obj in objects:
            found = scan(obj)
            for mention in found.mentions:
                if reference_of(mention.image) is None:
                    yield from _not_a_reference(obj, mention)
                elif self._add_mention(addon, obj, mention):
                    changed += [mention.image] * stop_pulling(mention, self._api.kind_of(obj))
            whole = {parts.image for parts in found.in_parts}
            words = {t.value[start:end] for t in found.texts for start, end in t.spans()}
            self._candidates |= whole | (words - _endings(whole))
            for parts in found.in_parts:
                if self._is_listed(parts.image):
                    changed += [parts.image] * stop_pulling_parts(parts)
                if "proxy" in parts.path[-2:] and reference_of(parts.image):
                    self._proxies.append(ImageUse(parts.image, obj.at, (addon,)))
        if changed:
            message = (
                f"pull policy Always becomes IfNotPresent for {', '.join(dict.fromkeys(changed))}"
            )
            yield Problem(message, object=f"addon {addon}", severity="note")

    def finish(self) -> tuple[tuple[ImageUse, ...], tuple[str, ...]]:
        for use in self._proxies if self._injects else ():
            if not self._options.skips(use.image):
                self._add_use(use)
        for image in self._listed:
            self._add_use(ImageUse(image, None))
        taken = {None, *map(reference_of, self._uses)}
        rest = (c for c in self._candidates if reference_of(c) not in taken)
        return tuple(self._uses.values()), tuple(
            sorted(c for c in rest if not self._options.skips(c))
        )

    def _add_mention(self, addon: str, obj: ManifestObject, mention: Mention) -> bool:
        """True if its pod is to use a preloaded image."""
        image, listed = mention.image, self._is_listed(mention.image)
        # A custom resource may say where its pods go in the mapping that names their image.
        architectures = architectures_for(mention.pod or mention.holder, self._runtime_classes)
        if not architectures or (self._options.skips(image) and not listed):
            return False
        if image == INJECTED:
            self._injects = True
            return True
        is_idle = self._only_offers(obj) and obj.name not in self._asked_for
        if not listed and (is_idle or not is_runnable(mention, obj, self._api.kind_of(obj))):
            self._candidates.add(image)
            return False
        use = ImageUse(
            image,
            obj.at,
            (addon,),
            never_pulled=mention.holder.get(mention.policy) == "Never",
            as_volume=mention.is_volume,
            in_user_namespace=dig(mention.pod, "hostUsers") is False,
            only_on=None if architectures == ARCHITECTURES else min(architectures),
        )
        self._add_use(use)
        return True

    def _add_use(self, use: ImageUse) -> None:
        first = self._uses.setdefault(use.image, use)
        if first is not use:
            self._uses[use.image] = replace(
                first,
                addons=tuple(dict.fromkeys(first.addons + use.addons)),
                never_pulled=first.never_pulled or use.never_pulled,
                as_volume=first.as_volume or use.as_volume,
                in_user_namespace=first.in_user_namespace or use.in_user_namespace,
                only_on=first.only_on if first.only_on == use.only_on else None,
            )

    def _is_listed(self, image: str) -> bool:
        """Whether `images.extra` or `images.local` asks for it, which wins over `skip`."""
        if (reference := reference_of(image)) is None:
            return False
        return reference in self._listed_references or reference.matches(self._patterns)

    def _only_offers(self, obj: ManifestObject) -> bool:
        return only_offers(obj, self._kinds[obj.group, obj.kind])

    @cached_property
    def _asked_for(self) -> set[str]:
        """The names by which the custom resources that do start something refer to others."""
        return {
            value
            for obj in self._objects
            if is_custom(obj) and not self._only_offers(obj)
            for path, value in walk(obj.body.get("spec"))
            if isinstance(value, str) and _is_reference(path)
        }


def _is_reference(path: Sequence[str | int]) -> bool:
    """`runtime: a` or `taskRef: {name: a}`, but not the name of a container or another item."""
    return not (len(path) > 1 and isinstance(path[-2], int) and path[-1] == "name")


def _endings(images: set[str]) -> set[str]:
    """For r.test/org/app:1, the names in its parts: r.test/org/app, org/app and app."""
    names = (split_image(image)[0].split("/") for image in images)
    return {"/".join(steps[start:]) for steps in names for start in range(len(steps))}


def _not_a_reference(obj: ManifestObject, mention: Mention) -> Iterator[Problem]:
    """Only a warning: the API server takes it, and a webhook may yet replace it."""
    path = (*mention.path, mention.key)
    if is_filled_at_boot(mention.image):
        yield obj.problem(Finding(path, "is known only at boot, so it is not preloaded"), "note")
    elif mention.pod is not None and mention.image and not is_custom(obj):
        remedy = "Write it as [registry/]name[:tag][@sha256:digest], with the name in lower case."
        finding = Finding(path, "is not an image reference, so its pod cannot start", remedy)
        yield obj.problem(finding, "warning")
