"""`images.replace`: other names, tags or digests for images, as in kustomize's `images`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from nodeimg.kube.candidates import Text
from nodeimg.kube.fields import Finding
from nodeimg.kube.images import scan, split_image
from nodeimg.kube.manifest_object import ManifestObject
from nodeimg.support.errors import Problem
from nodeimg.support.reference import reference_of
from nodeimg.support.spelling import did_you_mean

Rules = Sequence[tuple[str, str]]


class Replacer:
    """Edits objects in place. `named` has the images that they named in one piece, before that."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._made: set[str] = set()
        self.named: set[str] = set()
        self.named_in_parts: set[str] = set()

    def edit(self, obj: ManifestObject) -> Iterator[Problem]:
        found = scan(obj)
        for mention in found.mentions:
            mention.holder[mention.key] = self._replaced(mention.image)
        for text in found.texts:
            self._edit_text(text)
        for parts in scan(obj).in_parts if found.in_parts else ():
            self.named_in_parts.add(parts.image)
            if (rule := _rule_for(parts.image, self._rules)) and parts.image not in self._made:
                message = f"gives {rule[0]} in parts, which `images.replace` cannot change"
                remedy = "Set the parts with a patch or with the chart's values."
                yield obj.problem(Finding((), message, remedy), "warning")

    def _edit_text(self, text: Text) -> None:
        value, pieces, end = text.value, [], 0
        for start, stop in text.spans():
            if start >= end:
                pieces += [value[end:start], self._replaced(value[start:stop])]
                end = stop
        text.holder[text.key] = "".join([*pieces, value[end:]])

    def _replaced(self, image: str) -> str:
        self.named.add(image)
        if rule := _rule_for(image, self._rules):
            self._made.add(image := _renamed(image, rule[1]))
        return image


def replaced(image: str, rules: Rules) -> str:
    rule = _rule_for(image, rules)
    return _renamed(image, rule[1]) if rule else image


def _renamed(image: str, new: str) -> str:
    (name, version), (new_name, new_version) = split_image(image), split_image(new)
    return (new_name or name) + (new_version or version)


def unused(rules: Rules, named: Collection[str]) -> Iterator[Problem]:
    for old in dict.fromkeys(old for old, _ in rules):
        if not any(_fits(old, image) for image in named):
            message = f"no addon names the image {old}, so it is not replaced"
            names = sorted({split_image(image)[0] for image in named})
            yield Problem(message, None, did_you_mean(old, names), severity="warning")


def _rule_for(image: str, rules: Rules) -> tuple[str, str] | None:
    """The last one that fits. One with a tag or a digest fits only that version."""
    return next((rule for rule in reversed(rules) if _fits(rule[0], image)), None)


def _fits(old: str, image: str) -> bool:
    wanted, found = reference_of(old), reference_of(image)
    if wanted is None or found is None:
        # A tag that is no tag, such as ${TAG}, can be replaced too.
        return old in (image, split_image(image)[0])
    return wanted.name == found.name and (
        not split_image(old)[1]
        or (wanted.tag in (None, found.tag) and wanted.digest in (None, found.digest))
    )
