"""Which images a build preloads, and which it only suggests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nodeimg.bundle.model import AddonImages, ImageUse
from nodeimg.bundle.replacing import Replacer, replaced, unused
from nodeimg.config.model import ImageOptions
from nodeimg.kube.api import Api
from nodeimg.kube.fields import Finding, dig, walk
from nodeimg.kube.images import (
    INJECTED,
    Mention,
    is_custom,
    is_runnable,
    only_offers,
    scan,
    split_image,
    stop_pulling,
    stop_pulling_parts,
)
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.kube.placement import ARCHITECTURES, architectures_for
from nodeimg.support.errors import Problem
from nodeimg.support.reference import reference_of
from nodeimg.validate.between_addons import ByAddon
from nodeimg.validate.constraints import is_filled_at_boot


def choose_images(
    addons: ByAddon, options: ImageOptions, api: Api
) -> dict[str, tuple[AddonImages, list[Problem]]]:
    """Also edits the objects: applies `images.replace`, and makes pods use what is preloaded."""
    replacers = {addon: Replacer(options.replace) for addon in addons}
    problems: dict[str, list[Problem]] = {addon: [] for addon in addons}
    for addon, objects in addons.items() if options.replace else ():
        problems[addon] += (problem for obj in objects for problem in replacers[addon].edit(obj))
    chooser = _Chooser([obj for objects in addons.values() for obj in objects], options, api)
    return {
        name: (chooser.of(name, objects, replacers[name], problems[name]), problems[name])
        for name, objects in addons.items()
    }


def join_images(
    addons: Sequence[AddonImages], options: ImageOptions
) -> tuple[tuple[ImageUse, ...], tuple[str, ...], list[Problem]]:
    """The images to preload, those to suggest, and the rules of `replace` that fit nothing."""
    named = {image for addon in addons for image in addon.named}
    extra = (replaced(i, options.replace) if i in named else i for i in options.extra)
    uses = [use for addon in addons for use in addon.uses]
    if any(addon.injects for addon in addons):
        uses += (use for addon in addons for use in addon.proxies if not options.skips(use.image))
    uses += (ImageUse(image, None) for image in (*extra, *options.local) if reference_of(image))
    preloaded = _merged(uses)
    taken = {None, *(reference_of(use.image) for use in preloaded)}
    candidates = {c for addon in addons for c in addon.candidates if reference_of(c) not in taken}
    suggested = tuple(sorted(c for c in candidates if not options.skips(c)))
    named.update(image for addon in addons for image in addon.named_in_parts)
    return preloaded, suggested, list(unused(options.replace, named))


def _merged(uses: Iterable[ImageUse]) -> tuple[ImageUse, ...]:
    found: dict[str, ImageUse] = {}
    for use in uses:
        if (first := found.setdefault(use.image, use)) is not use:
            found[use.image] = replace(
                first,
                addons=tuple(dict.fromkeys(first.addons + use.addons)),
                never_pulled=first.never_pulled or use.never_pulled,
                as_volume=first.as_volume or use.as_volume,
                in_user_namespace=first.in_user_namespace or use.in_user_namespace,
                only_on=first.only_on if first.only_on == use.only_on else None,
            )
    return tuple(found.values())


@dataclass
class _Found:
    uses: list[ImageUse] = field(default_factory=list)
    candidates: set[str] = field(default_factory=set)
    injects: bool = False


class _Chooser:
    def __init__(self, objects: Sequence[ManifestObject], options: ImageOptions, api: Api) -> None:
        self._objects = objects
        self._options = options
        self._api = api
        self._patterns = [entry for entry in options.local if reference_of(entry) is None]
        extra = (*options.extra, *(replaced(image, options.replace) for image in options.extra))
        self._listed_references = set(map(reference_of, (*extra, *options.local)))
        self._runtime_classes = {o.name: o.body for o in objects if o.kind == "RuntimeClass"}
        self._kinds = Counter((obj.group, obj.kind) for obj in objects)

    def of(
        self,
        addon: str,
        objects: Sequence[ManifestObject],
        replacer: Replacer,
        problems: list[Problem],
    ) -> AddonImages:
        """Adds to `problems`."""
        own, proxies = _Found(), []
        changed: list[str] = []
        for obj in objects:
            found = scan(obj)
            for mention in found.mentions:
                if reference_of(mention.image) is None:
                    problems += _not_a_reference(obj, mention)
                elif self._add_mention(addon, obj, mention, own):
                    changed += [mention.image] * stop_pulling(mention, self._api.kind_of(obj))
            whole = {parts.image for parts in found.in_parts}
            words = {t.value[start:end] for t in found.texts for start, end in t.spans()}
            own.candidates |= whole | (words - _endings(whole))
            for parts in found.in_parts:
                if self._is_listed(parts.image):
                    changed += [parts.image] * stop_pulling_parts(parts)
                if "proxy" in parts.path[-2:] and reference_of(parts.image):
                    proxies.append(ImageUse(parts.image, obj.at, (addon,)))
        if changed:
            message = (
                f"pull policy Always becomes IfNotPresent for {', '.join(dict.fromkeys(changed))}"
            )
            problems.append(Problem(message, object=f"addon {addon}", severity="note"))
        return AddonImages(
            _merged(own.uses),
            frozenset(own.candidates),
            tuple(proxies),
            own.injects,
            frozenset(replacer.named),
            frozenset(replacer.named_in_parts),
        )

    def _add_mention(self, addon: str, obj: ManifestObject, mention: Mention, own: _Found) -> bool:
        """True if its pod is to use a preloaded image."""
        image, listed = mention.image, self._is_listed(mention.image)
        # A custom resource may say where its pods go in the mapping that names their image.
        architectures = architectures_for(mention.pod or mention.holder, self._runtime_classes)
        if not architectures or (self._options.skips(image) and not listed):
            return False
        if image == INJECTED:
            own.injects = True
            return True
        is_idle = self._only_offers(obj) and obj.name not in self._asked_for
        if not listed and (is_idle or not is_runnable(mention, obj, self._api.kind_of(obj))):
            own.candidates.add(image)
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
        own.uses.append(use)
        return True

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
