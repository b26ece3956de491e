"""Adds the images that kind's releases list to nodeimg/config/node-images.json.

    python scripts/update_node_images.py [URL]

URL is a list of releases in the form of GitHub's API; the default is kind's own. Tags of
kindest/node get overwritten, so where two releases list one version, the later one wins.
"""

from __future__ import annotations

import json
import re
import sys
from typing import Any

from nodeimg.config.base import NODE_IMAGES, known_images
from nodeimg.support.net import Http

RELEASES = "https://api.github.com/repos/kubernetes-sigs/kind/releases?per_page=100"
IMAGE = re.compile(r"kindest/node:v(1\.\d+\.\d+)@(sha256:[0-9a-f]{64})")


def numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def updated(table: dict[str, str], releases: list[dict[str, Any]]) -> dict[str, str]:
    """Minor versions older than any in the table stay out: nodeimg has no schemas for them."""
    oldest = min(map(numbers, table))[:2]
    published = [r for r in releases if not r["draft"] and not r["prerelease"]]
    found = dict(table)
    for release in sorted(published, key=lambda release: release["published_at"]):
        found |= dict(IMAGE.findall(release["body"] or ""))
    return {v: found[v] for v in sorted(found, key=numbers) if numbers(v) >= oldest}


def main(url: str = RELEASES) -> None:
    table = updated(known_images(), json.loads(Http().get(url).body))
    for version, digest in table.items():
        if known_images().get(version) != digest:
            print(version, digest)
    NODE_IMAGES.write_text(json.dumps(table, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
