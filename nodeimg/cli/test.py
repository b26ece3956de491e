"""`nodeimg test`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodeimg.cli.options import timeout_option
from nodeimg.cli.output import json_option, print_json, say
from nodeimg.support.errors import ExitCode, NodeimgError

if TYPE_CHECKING:
    from nodeimg.cluster.trial import Trial


@click.command("test")
@click.argument("image")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A kind config for the cluster.",
)
@click.option(
    "--logs",
    type=click.Path(file_okay=False, path_type=Path),
    default="nodeimg-logs",
    show_default=True,
    help="Where to keep the logs of a failed test.",
)
@timeout_option
@json_option
def command(
    image: str, config: Path | None, logs: Path, timeout: int | None, as_json: bool
) -> None:
    """Boot IMAGE in a throwaway cluster, and check it.

    Fails if an addon does not become ready, or if a node pulls an image that images.skip does not
    allow.
    """
    from nodeimg.cluster.trial import trial

    result: dict[str, Any] = {"image": image, "passed": False}
    with trial() as cluster:
        try:
            _boot(cluster, image, config, timeout, result)
        except NodeimgError:
            if cluster.export_logs(logs / cluster.name):
                result["logs"] = str(logs / cluster.name)
                say(f"The cluster's logs are in {result['logs']}.", err=True)
            if as_json:
                print_json(result)
            raise
    if as_json:
        print_json({**result, "passed": True})
    else:
        say(
            f"{image} passed: cluster created in {result['createSeconds']} s, "
            f"addons ready at {result['readySeconds']} s, no unexpected pull."
        )


def _boot(
    cluster: Trial, image: str, config: Path | None, timeout: int | None, result: dict[str, Any]
) -> None:
    from nodeimg.cli.addon_states import show_states
    from nodeimg.cli.progress import show_progress
    from nodeimg.cluster.follow import follow, verdict
    from nodeimg.cluster.node import find_first_node
    from nodeimg.cluster.trial import unexpected_pulls

    start = time.monotonic()
    with show_progress() as progress, progress.task(f"Creating the cluster {cluster.name}"):
        cluster.create(image, config)
    result["createSeconds"] = round(time.monotonic() - start, 1)

    node = find_first_node(cluster.name)
    status = show_states(follow(node, timeout))
    result["addons"] = status["addons"]
    if failure := verdict(status):
        raise failure
    result["readySeconds"] = round(time.monotonic() - start, 1)

    result["pulled"] = unexpected_pulls(node)
    if result["pulled"]:
        raise NodeimgError(
            "the cluster pulled images that are not preloaded:\n" + "\n".join(result["pulled"]),
            "Add them to images.extra to preload them, or to images.skip to allow the pull.",
            code=ExitCode.UNEXPECTED_PULL,
        )
