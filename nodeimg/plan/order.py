"""Which addon waits for which."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from nodeimg.config.model import BUILT_IN_NEEDS, PHASES, AddonSpec
from nodeimg.support.errors import Problem
from nodeimg.support.spelling import did_you_mean


@dataclass(frozen=True)
class Order:
    """`follows` are the edges within a phase; `ancestors` are all addons that come first."""

    follows: Mapping[str, tuple[str, ...]]
    ancestors: Mapping[str, frozenset[str]]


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


def order_addons(specs: Sequence[AddonSpec]) -> Order:
    """Takes specs that passed `check_needs`."""
    follows: dict[str, tuple[str, ...]] = {}
    ancestors: dict[str, frozenset[str]] = {}
    for phase in PHASES:
        earlier = frozenset(ancestors)
        within = _order_phase([spec for spec in specs if spec.phase == phase])
        follows |= within.follows
        ancestors |= {name: found | earlier for name, found in within.ancestors.items()}
    return Order(follows, ancestors)


def _order_phase(specs: Sequence[AddonSpec]) -> Order:
    names = [spec.name for spec in specs]
    follows = {s.name: [need for need in s.needs or () if need in names] for s in specs}
    ancestors: dict[str, set[str]] = {}
    for name in TopologicalSorter(follows).static_order():
        ancestors[name] = set(follows[name]).union(*(ancestors[n] for n in follows[name]))

    for position, spec in enumerate(specs):
        if spec.needs is not None:
            continue
        own = ancestors[spec.name]
        for before in reversed(names[:position]):
            # List order gives way to an earlier addon that says it needs this one.
            if before not in own and spec.name not in ancestors[before]:
                follows[spec.name].append(before)
                own |= {before, *ancestors[before]}
        for found in ancestors.values():
            if spec.name in found:
                found |= own
    return Order(
        {name: tuple(edges) for name, edges in follows.items()},
        {name: frozenset(found) for name, found in ancestors.items()},
    )
