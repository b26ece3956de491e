"""Which images a build preloads, and which it only suggests."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from nodeimg.bundle.model import ImageUse
from nodeimg.config.model import ImageOptions
from nodeimg.kube.api import Api
from nodeimg.kube.fields import Finding, dig
from nodeimg.kube.images import Mention, reference_of, scan, stop_pulling
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.support.errors import Problem
from nodeimg.validate.between_addons import ByAddon
from nodeimg.validate.constraints import is_filled_at_boot


@dataclass(frozen=True)
class Images:
    preloaded: tuple[ImageUse, ...]
    candidates: tuple[str, ...]
    problems: tuple[Problem, ...]


def choose_images(addons: ByAddon, options: ImageOptions, api: Api) -> Images:
    """Also changes the objects' pull policies, so that pods use what is preloaded."""
    patterns = [entry for entry in options.local if reference_of(entry) is None]
    listed = [entry for entry in (*options.extra, *options.local) if entry not in patterns]
    forced = {reference_of(image) for image in listed}
    users: dict[str, list[tuple[str, ManifestObject, Mention]]] = {}
    candidates: set[str] = set()
    problems: list[Problem] = []
    for addon, objects in addons.items():
        changed: dict[str, None] = {}
        for obj in objects:
            mentions, maybe = scan(obj)
            candidates.update(maybe)
            for mention in mentions:
                if (reference := reference_of(mention.image)) is None:
                    problems += _not_a_reference(obj, mention)
                elif (
                    reference in forced
                    or reference.matches(patterns)
                    or not options.skips(mention.image)
                ):
                    users.setdefault(mention.image, []).append((addon, obj, mention))
                    if stop_pulling(mention, api.kind_of(obj)):
                        changed[mention.image] = None
        if changed:
            message = f"pull policy Always becomes IfNotPresent for {', '.join(changed)}"
            problems.append(Problem(message, object=f"addon {addon}", severity="note"))

    uses = [
        ImageUse(
            image,
            found[0][1].at,
            tuple(dict.fromkeys(addon for addon, _, _ in found)),
            never_pulled=any(m.holder.get(m.policy) == "Never" for _, _, m in found),
            as_volume=any(m.is_volume for _, _, m in found),
            in_user_namespace=any(dig(m.pod, "hostUsers") is False for _, _, m in found),
        )
        for image, found in users.items()
    ]
    uses += [ImageUse(image, None) for image in dict.fromkeys(listed) if image not in users]
    taken = {reference_of(use.image) for use in uses}
    rest = [c for c in candidates if reference_of(c) not in taken and not options.skips(c)]
    return Images(tuple(uses), tuple(sorted(rest)), tuple(problems))


def _not_a_reference(obj: ManifestObject, mention: Mention) -> Iterator[Problem]:
    """Only a warning: the API server takes it, and a webhook may yet replace it."""
    path = (*mention.path, mention.key)
    if is_filled_at_boot(mention.image):
        yield obj.problem(Finding(path, "is known only at boot, so it is not preloaded"), "note")
    elif mention.in_pod and mention.image:
        remedy = "Write it as [registry/]name[:tag][@sha256:digest], with the name in lower case."
        finding = Finding(path, "is not an image reference, so its pod cannot start", remedy)
        yield obj.problem(finding, "warning")
