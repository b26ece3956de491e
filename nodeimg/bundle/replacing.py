"""`images.replace`: other names, tags or digests for images, as in kustomize's `images`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nodeimg.kube.candidates import Text
from nodeimg.kube.fields import Finding
from nodeimg.kube.images import reference_of, scan, split_image
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.support.errors import Problem
from nodeimg.support.spelling import did_you_mean


class Replacer:
    """Edits objects in place. `done` maps each image that it replaced to what took its place."""

    def __init__(self, rules: Sequence[tuple[str, str]]) -> None:
        self._rules = rules
        self._used: set[str] = set()
        self._seen: set[str] = set()
        self.done: dict[str, str] = {}

    def edit(self, obj: ManifestObject) -> Iterator[Problem]:
        found = scan(obj)
        for mention in found.mentions:
            mention.holder[mention.key] = self._replaced(mention.image)
        for text in found.texts:
            self._edit_text(text)
        for parts in scan(obj).in_parts if found.in_parts else ():
            if (rule := self._rule_for(parts.image)) and parts.image not in self.done.values():
                message = f"gives {rule[0]} in parts, which `images.replace` cannot change"
                remedy = "Set the parts with a patch or with the chart's values."
                yield obj.problem(Finding((), message, remedy), "warning")

    def unused(self) -> Iterator[Problem]:
        for old in dict.fromkeys(old for old, _ in self._rules if old not in self._used):
            message = f"no addon names the image {old}, so it is not replaced"
            yield Problem(message, None, did_you_mean(old, sorted(self._seen)), severity="warning")

    def _edit_text(self, text: Text) -> None:
        value, pieces, end = text.value, [], 0
        for start, stop in text.spans():
            if start >= end:
                pieces += [value[end:start], self._replaced(value[start:stop])]
                end = stop
        text.holder[text.key] = "".join([*pieces, value[end:]])

    def _replaced(self, image: str) -> str:
        name, version = split_image(image)
        self._seen.add(name)
        if not (rule := self._rule_for(image)):
            return image
        new_name, new_version = split_image(rule[1])
        self.done[image] = (new_name or name) + (new_version or version)
        return self.done[image]

    def _rule_for(self, image: str) -> tuple[str, str] | None:
        """The last one that fits. One with a tag or a digest fits only that version."""
        fitting = [rule for rule in self._rules if _fits(rule[0], image)]
        self._used.update(old for old, _ in fitting)
        return fitting[-1] if fitting else None


def _fits(old: str, image: str) -> bool:
    wanted, found = reference_of(old), reference_of(image)
    if wanted is None or found is None:
        # A tag that is no tag, such as ${TAG}, can be replaced too.
        return old in (image, split_image(image)[0])
    return wanted.name == found.name and (
        not split_image(old)[1]
        or (wanted.tag in (None, found.tag) and wanted.digest in (None, found.digest))
    )
