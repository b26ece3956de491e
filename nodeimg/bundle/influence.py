"""Which addons can change how another is checked and planned, so that an edit redoes only those.

An addon offers and reads topics, and is influenced by all that offer one which it reads. Any code
that looks from one addon's objects at another's must have its topic in `_topics`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import orjson

from nodeimg.bundle.fetched_addon import FetchedAddon
from nodeimg.kube.fields import dig, items_at
from nodeimg.kube.model import BUILT_IN_NAMESPACES, KubeObject, is_crd, is_namespace
from nodeimg.support import limits
from nodeimg.support.cache import Key, digest_of

_EVERYTHING = "everything"
# Where nobody offers such a topic, the warning suggests from all that are on offer.
_SUGGESTED = ("kind", "namespace")


class _Topics(NamedTuple):
    objects: int
    offers: list[str]
    reads: list[str]


class Influence:
    """A set of addons is held as one bit for each. Raises if there are too many objects."""

    def __init__(self, inputs: Sequence[FetchedAddon]) -> None:
        self._inputs = inputs
        self._bits = {found.spec.name: 1 << place for place, found in enumerate(inputs)}
        self._reach = dict(zip(self._bits, _closed(_direct(inputs)), strict=True))

    def on(self, names: Iterable[str]) -> set[str]:
        """These addons, and all that influence them."""
        reach = 0
        for name in names:
            reach |= self._reach[name]
        return {name for name, bit in self._bits.items() if reach & bit}

    def of(self, names: Iterable[str]) -> set[str]:
        """These addons, and all that they influence."""
        bits = sum(self._bits[name] for name in set(names))
        return {name for name, reach in self._reach.items() if reach & bits}

    def keys(self) -> dict[str, Key]:
        """For each addon, one that covers its own content and that of all that influence it."""
        own = [orjson.dumps(found.key) for found in self._inputs]
        digests = {
            reach: digest_of(b"".join(own[place] for place in _places(reach)))
            for reach in set(self._reach.values())
        }
        return {name: (name, digests[reach]) for name, reach in self._reach.items()}


def _places(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


def _direct(inputs: Sequence[FetchedAddon]) -> list[int]:
    offerers: dict[str, int] = defaultdict(int)
    readers: dict[str, int] = defaultdict(int)
    all_topics, count = [], 0
    for place, found in enumerate(inputs):
        all_topics.append(topics := _remembered_topics(found))
        if (count := count + topics.objects) > limits.MAX_OBJECTS:
            raise limits.too_many(found.spec.at)
        for holders, names in ((offerers, topics.offers), (readers, topics.reads)):
            for name in names:
                holders[name] |= 1 << place
    given = {f"namespace {n}" for n in (*BUILT_IN_NAMESPACES, *(i.spec.namespace for i in inputs))}
    direct = []
    for topics in all_topics:
        bits = 0
        for topic in topics.reads:
            bits |= offerers[topic]
            sort = topic.partition(" ")[0]
            if sort in _SUGGESTED and not offerers[topic] and topic not in given:
                bits |= offerers[sort] | readers[topic]
        direct.append(bits)
    return direct


def _closed(direct: Sequence[int]) -> list[int]:
    """For each addon: itself, those that influence it, those that influence them, and so on."""
    closed: list[int] = []
    for place, pending in enumerate(direct):
        reach = 1 << place
        while pending := pending & ~reach:
            other = next(_places(pending))
            reach |= closed[other] if other < place else 1 << other
            pending |= direct[other]
        closed.append(reach)
    return closed


def _remembered_topics(found: FetchedAddon) -> _Topics:
    key = (*found.key, "topics")
    if (topics := found.cache.recall(key)) is None:
        found.cache.remember(key, topics := tuple(_topics(found)))
    return _Topics(*topics)


def _topics(found: FetchedAddon) -> _Topics:
    from nodeimg.kube.api import custom_kinds
    from nodeimg.kube.images import is_custom
    from nodeimg.plan.stages import is_workload
    from nodeimg.plan.wait_entries import waits_for_others
    from nodeimg.validate.built_in import built_in

    spec, objects, api = found.spec, found.contents.objects, built_in(found.kubernetes)
    home = spec.namespace or "default"
    # A repeated object is applied once.
    shared = {f"object {obj.kind} {obj.name}" for obj in objects}
    offers, reads = {_EVERYTHING, *shared}, {"runtime classes", f"namespace {home}", *shared}
    offers.update(f"kind {v} {name}" for (v, name), kind in custom_kinds(objects) if kind.served)
    for obj in objects:
        namespace = obj.namespace or home
        reads.add(f"namespace {namespace}")
        if not (kind := api.kind_of(obj)) or not kind.served:
            reads.add(f"kind {obj.api_version} {obj.kind}")
        if is_crd(obj):
            offers.add("kind")
        elif is_namespace(obj):
            offers.update(("namespace", f"namespace {obj.name}"))
        elif obj.kind == "RuntimeClass":
            offers.add("runtime classes")
        # A webhook belongs to the addon that serves it.
        elif is_workload(obj) or obj.kind == "Service":
            offers.add(f"servers {namespace}")
            reads.add(f"webhooks {namespace}")
        for called in _called_namespaces(obj):
            offers.add(f"webhooks {called}")
            reads.add(f"servers {called}")
        # Whether a custom resource's image is used depends on its peers, and on who names it.
        if is_custom(obj):
            offers.update([f"peers {obj.kind}", *["specs"] * ("spec" in obj.body)])
            if b'"image":' in orjson.dumps(obj.body):
                reads.update((f"peers {obj.kind}", "specs"))
    if waits_for_others(spec, objects, api):
        reads.add(_EVERYTHING)
    return _Topics(len(objects), sorted(offers), sorted(reads))


def _called_namespaces(obj: KubeObject) -> Iterator[object]:
    for _, webhook in items_at(obj.body, "webhooks"):
        yield dig(webhook, "clientConfig", "service", "namespace")
