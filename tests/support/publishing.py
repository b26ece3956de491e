"""A small project to publish, on a base that is only a few files."""

import gzip
import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.cli import nodeimg, run
from tests.support.images import image_of, index_of, seeded_image, seeded_index, sha256, tar_of

IMAGE_SIZE = 1_500_000


def seed(registry):
    """Pushes the base and the images that a Project names."""
    bases = [
        image_of(
            [tar_of({"kind/version": b"v1.34.0\n"}), tar_of({"arch": arch.encode()})],
            arch=arch,
            docker=True,
            config={"Entrypoint": ["/init"], "Labels": {"from-base": "kept"}},
        )
        for arch in ("amd64", "arm64")
    ]
    registry.push("public/base:v1.34.0", index_of(bases))
    registry.push("web:1", seeded_index("web", size=IMAGE_SIZE))
    registry.push("db:1", seeded_index("db", size=IMAGE_SIZE, compression="zstd"))
    registry.push("db:2", seeded_image("db2", size=IMAGE_SIZE, compression=None))
    return registry


def new_name():
    return f"node-{secrets.token_hex(4)}:1"


@dataclass
class Project:
    """`host` serves what `seed` pushed. The cache is the project's own, and there is no engine."""

    folder: Path
    host: str
    env: dict = field(default_factory=dict)

    def __post_init__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.cache = self.folder / "cache"
        self.env = {
            "NODEIMG_CACHE_DIR": str(self.cache),
            "DOCKER_HOST": f"unix://{self.folder}/no-engine",
            **self.env,
        }
        self.write()

    def write(self, db="db:1", greeting="hello", more=""):
        containers = [
            {"name": "web", "image": f"{self.host}/web:1", "args": [greeting]},
            {"name": "db", "image": f"{self.host}/{db}"},
        ]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"}}
        (self.folder / "shop.json").write_text(
            json.dumps({**pod, "spec": {"containers": containers}})
        )
        config = f"base: {self.host}/public/base:v1.34.0\naddons: [shop.json]\n{more}"
        (self.folder / "addons.yaml").write_text(config)

    def nodeimg(self, *argv, env=None, **options):
        return nodeimg(*argv, cwd=self.folder, env={**self.env, **(env or {})}, **options)

    def build(self, name, *flags, platform="linux/amd64", **options):
        return self.nodeimg(
            "build", "-t", f"{self.host}/{name}", "--platform", platform, *flags, **options
        )

    def publish(self, name, *flags, **options):
        """Gives the digest."""
        return self.build(name, "--push", *flags, **options).stdout.split()[0].partition("@")[2]


def assert_valid(registry, name):
    """crane downloads every blob, and checks digests, sizes and diff IDs."""
    result = run("crane", "validate", "--remote", f"{registry.host}/{name}", env=registry.env)
    assert result.stdout.startswith("PASS")


def assert_whole(registry, name):
    """The same checks for a registry whose token service is on loopback, which crane refuses."""
    repository, _, tag = name.partition(":")
    manifest = registry.json(repository, f"manifests/{tag}")
    config = registry.json(repository, f"blobs/{manifest['config']['digest']}")
    for layer, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True):
        blob = registry.request("GET", repository, f"blobs/{layer['digest']}").content
        assert (sha256(blob), len(blob)) == (layer["digest"], layer["size"])
        assert sha256(gzip.decompress(blob)) == diff_id
