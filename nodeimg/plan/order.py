"""Which addon waits for which."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from nodeimg.config.model import BUILT_IN_NEEDS, PHASES, AddonSpec
from nodeimg.kube.model import BUILT_IN_NAMESPACES, is_crd, is_namespace
from nodeimg.plan.model import Addon
from nodeimg.support.errors import Blamed, Problem
from nodeimg.support.spelling import did_you_mean


@dataclass(frozen=True)
class Order:
    """`follows` are the edges within a phase; `ancestors` are all addons that come first.

    A manual addon may never start, so it comes first only for those that need it.
    """

    follows: Mapping[str, tuple[str, ...]]
    ancestors: Mapping[str, Set[str]]


def phase_rank(spec: AddonSpec) -> int:
    return PHASES.index(spec.phase)


def check_needs(specs: Sequence[AddonSpec]) -> Iterator[Problem]:
    by_name = {spec.name: spec for spec in specs}
    for spec in specs:
        for need in spec.needs or ():
            if fault := _fault_of_need(spec, need, by_name):
                yield Problem(fault[0], spec.at, fault[1], f"addon {spec.name}", "needs")
    try:
        TopologicalSorter({spec.name: spec.needs or () for spec in specs}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield Problem(
            f"these addons wait for each other in a cycle: {' -> '.join(cycle)}",
            by_name[cycle[0]].at,
            "Remove one of these needs.",
            f"addon {cycle[0]}",
            "needs",
        )


def _fault_of_need(
    spec: AddonSpec, need: str, by_name: Mapping[str, AddonSpec]
) -> tuple[str, str] | None:
    if need in by_name:
        if by_name[need].start == "manual" and spec.start != "manual":
            return (
                f"{need} has `start: manual`, but {spec.name} starts at boot",
                f"Give {spec.name} `start: manual` too, or let {need} start at boot.",
            )
        if phase_rank(by_name[need]) > phase_rank(spec):
            return (
                f"{need} is in the later phase {by_name[need].phase}, so this would wait forever",
                f"Move {need} to the phase {spec.phase}, or remove the need.",
            )
    elif need not in BUILT_IN_NEEDS:
        known = [*by_name, *BUILT_IN_NEEDS]
        remedy = did_you_mean(need, known) or f"Choose from: {', '.join(known)}."
        return f"there is no addon named {need!r}", remedy
    elif need == "dns" and spec.phase != "addons":
        return (
            f"dns needs the pod network, so the phase {spec.phase} would wait for it forever",
            "Move this addon to the phase addons, or remove the need.",
        )
    return None


class _Addons(Set[str]):
    """A set as one bit for each addon, since a long list has millions of pairs."""

    def __init__(self, bits: int, positions: Mapping[str, int]) -> None:
        self._bits, self._positions = bits, positions

    def __contains__(self, name: object) -> bool:
        position = self._positions.get(str(name))
        return position is not None and bool(self._bits >> position & 1)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._positions if name in self)

    def __len__(self) -> int:
        return self._bits.bit_count()

    @classmethod
    def _from_iterable(cls, names: Iterable[Any]) -> frozenset[Any]:
        return frozenset(names)


def order_addons(specs: Sequence[AddonSpec]) -> Order:
    """Takes specs that passed `check_needs`."""
    positions = {spec.name: position for position, spec in enumerate(specs)}
    needs = [[positions[n] for n in spec.needs or () if n in positions] for spec in specs]
    ancestors = [0] * len(specs)
    for one in TopologicalSorter(dict(enumerate(needs))).static_order():
        for other in needs[one]:
            ancestors[one] |= 1 << other | ancestors[other]

    needed = {other for others in needs for other in others}
    follows: dict[str, tuple[str, ...]] = {}
    earlier_phases = 0
    for phase in PHASES:
        members = [one for one, spec in enumerate(specs) if spec.phase == phase]
        for one in members:
            ancestors[one] |= earlier_phases
        listed_before = 0
        for one in members:
            spec, edges = specs[one], [o for o in needs[one] if specs[o].phase == phase]
            if spec.needs is None:
                edges = _follow_list(one, listed_before, ancestors)
                for other in members if one in needed else ():
                    if ancestors[other] >> one & 1:
                        ancestors[other] |= ancestors[one]
            follows[spec.name] = tuple(specs[other].name for other in edges)
            listed_before |= (spec.start != "manual") << one
        earlier_phases |= listed_before
    return Order(
        follows, {name: _Addons(ancestors[one], positions) for name, one in positions.items()}
    )


def in_boot_order(
    specs: Sequence[AddonSpec],
) -> tuple[list[AddonSpec], Mapping[str, Set[str]]]:
    """Also gives, for each addon, all that it waits for. Takes any specs."""
    if any(check_needs(specs)):
        return list(specs), {}
    ancestors = order_addons(specs).ancestors
    return sorted(specs, key=lambda spec: len(ancestors[spec.name])), ancestors


def _follow_list(one: int, listed_before: int, ancestors: list[int]) -> list[int]:
    """Puts an addon after those listed before it, and gives the edges that this takes."""
    edges = []
    while listed_before := listed_before & ~ancestors[one]:
        other = listed_before.bit_length() - 1
        listed_before ^= 1 << other
        # List order gives way to an earlier addon that says it needs this one.
        if not ancestors[other] >> one & 1:
            edges.append(other)
            ancestors[one] |= 1 << other | ancestors[other]
    return edges


def check_manual(addons: Sequence[Addon]) -> Iterator[Blamed]:
    """Finds objects whose namespace or CRD comes only with a manual addon that may not start."""
    specs = [addon.spec for addon in addons]
    if all(spec.start != "manual" for spec in specs) or any(check_needs(specs)):
        return
    ancestors = order_addons(specs).ancestors
    providers: dict[tuple[str, str], list[AddonSpec]] = {}
    for addon in addons:
        for obj in addon.objects:
            if is_crd(obj) or (is_namespace(obj) and obj.name not in BUILT_IN_NAMESPACES):
                what = "CRD" if is_crd(obj) else "namespace"
                providers.setdefault((what, obj.name), []).append(addon.spec)
    for addon in addons:
        name = addon.spec.name
        for obj in addon.objects:
            crd = f"{obj.resource.plural}.{obj.group}" if obj.resource else ""
            for wanted in (("namespace", obj.namespace), ("CRD", crd)):
                found = providers.get(wanted, [])
                if found and not any(
                    p.start != "manual" or p.name == name or p.name in ancestors[name]
                    for p in found
                ):
                    problem = Problem(
                        f"its {' '.join(wanted)} comes only with the manual addon {found[0].name}",
                        obj.at,
                        f"Give {name} `start: manual` and `needs: [{found[0].name}]`, "
                        f"or move the {wanted[0]} to an addon that starts at boot.",
                        str(obj),
                    )
                    yield name, problem
