"""A folder with an addons.yaml, loaded and fetched in process as the commands do it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from nodeimg.api.run import Settings
from nodeimg.bundle.fetch import built_in_kinds
from nodeimg.config.load import load_config
from nodeimg.config.vars import parse_sets
from nodeimg.sources.fetch import fetch_addon
from nodeimg.sources.model import ClusterView
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress


class Warnings(Progress):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


@dataclass
class Workspace:
    """Expects `path` to be the working folder."""

    path: Path
    progress: Warnings = field(default_factory=Warnings)

    def write(self, name, content):
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, sort_keys=False)
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(dedent(content).lstrip("\n").encode() if type(content) is str else content)
        return file

    def load(self, content=None, sets=(), **options):
        if content is not None:
            self.write("addons.yaml", content)
        options.setdefault("vars", parse_sets(sets))
        return load_config("addons.yaml", progress=self.progress, **options)

    def problems(self, content=None, **options):
        with pytest.raises(NodeimgError) as caught:
            self.load(content, **options)
        return [f"{problem} | {problem.remedy or ''}" for problem in caught.value.problems]

    def fetch(self, addon=None, *, kinds=(), sets=(), update=None, **flags):
        """Fetches the one addon, and saves the lock."""
        config = self.load(addon and {"kubernetes": "1.30", "addons": [addon]}, sets=sets)
        settings = Settings("addons.yaml", vars=parse_sets(sets), progress=self.progress, **flags)
        ctx = settings.context(update)
        (spec,) = config.addons
        version = config.base.kubernetes
        built_in = partial(built_in_kinds, version)
        fetched = fetch_addon(
            spec, ctx, ClusterView(version, built_in, frozenset(kinds), lambda _: [])
        )
        ctx.lock.save()
        return fetched

    def objects(self, addon=None, **options):
        manifests = self.fetch(addon, **options).manifests
        return [body for one in manifests for body in yaml.safe_load_all(one.data) if body]

    def failure(self, addon=None, **options):
        with pytest.raises(NodeimgError) as caught:
            self.fetch(addon, **options)
        return str(caught.value)

    @property
    def lock(self):
        return yaml.safe_load((self.path / "addons.lock").read_text())


def config_map(name, **data):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    return yaml.safe_dump(body)


def names(objects):
    return [body["metadata"]["name"] for body in objects]
