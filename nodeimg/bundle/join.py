"""Checked addons to one Bundle: what concerns them all, such as the index and the images."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from nodeimg.bundle.images import join_images
from nodeimg.bundle.model import Bundle, CheckedAddon
from nodeimg.config.model import Config
from nodeimg.kube.api import Api
from nodeimg.plan.build import plan_index
from nodeimg.plan.checks import unwatched
from nodeimg.plan.index import INDEX, checks_file
from nodeimg.plan.order import check_needs, in_boot_order
from nodeimg.support.errors import Problem
from nodeimg.validate.built_in import built_in


def join(config: Config, addons: Mapping[str, CheckedAddon]) -> Bundle:
    """Its `files` hold only the index, or after an error nothing."""
    in_order = [addons[spec.name].images for spec in in_boot_order(config.addons)[0]]
    images, candidates, problems = join_images(in_order, config.images)
    problems[:0] = (problem for addon in addons.values() for problem in addon.problems)
    problems += [*_version_warning(built_in(config.base.kubernetes)), *check_needs(config.addons)]
    records = tuple(addon.record for addon in addons.values())
    if any(problem.severity == "error" for problem in problems):
        return Bundle(records, images, candidates, _sorted(problems), {})
    index = plan_index([addon.entry for addon in addons.values()], config)
    checks = {checks_file(name): addon.files[checks_file(name)] for name, addon in addons.items()}
    return Bundle(
        records, images, candidates, _sorted(problems), {INDEX: index}, tuple(unwatched(checks))
    )


def _version_warning(api: Api) -> Iterator[Problem]:
    if api.minor != api.schema_minor:
        yield Problem(
            f"nodeimg has no schemas for Kubernetes 1.{api.minor}, so it uses those of "
            f"1.{api.schema_minor} and only warns of fields and kinds that it does not know",
            severity="warning",
        )


def _sorted(problems: Sequence[Problem]) -> tuple[Problem, ...]:
    """Notes, warnings and then errors, which so end up in view; each by file and line."""

    def position(problem: Problem) -> tuple[int, str, int]:
        rank = ("note", "warning", "error").index(problem.severity)
        return (rank, problem.at.file, problem.at.line or 0) if problem.at else (rank, "", 0)

    return tuple(sorted(dict.fromkeys(problems), key=position))
