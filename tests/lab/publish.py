"""Keeping the lab's images in the registry and the engine, also after a test has removed one."""

import json
from pathlib import Path

from . import rest
from .host import LabError, say
from .images import oci
from .images.published import Published
from .services import DOCKER, REGISTRY


def reference(image: Published) -> str:
    return f"{REGISTRY}/{image.repository}:{image.tag}"


def ensure(image: Published) -> None:
    top = oci.top_descriptor(image.layout.path)
    target = f"/v2/{image.repository}/manifests/{image.tag}"
    found = rest.request(REGISTRY, "HEAD", target, media_type=top["mediaType"])
    if found.headers["Docker-Content-Digest"] != top["digest"]:
        say(f"pushing {reference(image)}")
        _push_manifest(image.repository, image.tag, image.layout.path, top)
    if image.in_engine and not _in_engine(image, top["digest"]):
        say(f"pulling {reference(image)}")
        _pull(image)


def _push_manifest(repository: str, name: str, layout: Path, descriptor: oci.Json) -> None:
    data = oci.blob_path(layout, descriptor).read_bytes()
    manifest = json.loads(data)
    if descriptor["mediaType"] == oci.MANIFEST_LIST:
        for child in manifest["manifests"]:
            _push_manifest(repository, child["digest"], layout, child)
    else:
        for blob in (manifest["config"], *manifest["layers"]):
            _push_blob(repository, layout, blob)
    target = f"/v2/{repository}/manifests/{name}"
    rest.request(REGISTRY, "PUT", target, data, descriptor["mediaType"]).expect(201)


def _push_blob(repository: str, layout: Path, descriptor: oci.Json) -> None:
    blobs, digest = f"/v2/{repository}/blobs", descriptor["digest"]
    if rest.request(REGISTRY, "HEAD", f"{blobs}/{digest}").status == 200:
        return
    upload = rest.request(REGISTRY, "POST", f"{blobs}/uploads/").expect(202).headers["Location"]
    with oci.blob_path(layout, descriptor).open("rb") as file:
        target = f"{upload}&digest={digest}"
        rest.request(REGISTRY, "PUT", target, file, "application/octet-stream").expect(201)


def _in_engine(image: Published, digest: str) -> bool:
    pinned = f"{REGISTRY}/{image.repository}@{digest}"
    found = rest.request(DOCKER.address, "GET", f"/images/{pinned}/json")
    names = {reference(image), image.alias or reference(image)}
    return found.status == 200 and names <= set(json.loads(found.body)["RepoTags"])


def _pull(image: Published) -> None:
    name = reference(image)
    events = rest.request(DOCKER.address, "POST", f"/images/create?fromImage={name}").expect(200)
    if error := json.loads(events.body.splitlines()[-1]).get("error"):
        raise LabError(f"cannot pull {name}: {error}")
    if image.alias:
        rest.request(DOCKER.address, "POST", f"/images/{name}/tag?repo={image.alias}").expect(201)
