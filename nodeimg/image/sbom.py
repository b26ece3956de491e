"""A node image's record as a CycloneDX bill of materials."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from nodeimg.image.inspection import Inspection
from nodeimg.support.reference import Reference

Json = dict[str, Any]


def cyclonedx(image: Inspection) -> Json:
    """Lists the base, the addons with their sources, and the images; not the packages in them."""
    record = image.record
    architecture = record["platform"].split("/")[1]
    base = _container("base", record["base"], architecture)
    parts = [
        {**base, "properties": _properties(kubernetes=record["kubernetes"])},
        *map(_addon, record["addons"]),
        *(
            _container(f"image/{number}", preloaded, architecture)
            for number, preloaded in enumerate(record["images"])
        ),
    ]
    node = _container("node", {"name": str(image.reference), "digest": image.digest}, architecture)
    if image.source == "engine":
        del node["purl"]  # An engine's ID need not be a digest that any registry knows.
    tool = {"type": "application", "name": "nodeimg", "version": record["nodeimg"]}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, f"{image.digest}/{architecture}").urn,
        "version": 1,
        "metadata": {
            "timestamp": image.created,
            "tools": {"components": [tool]},
            "component": node,
        },
        "components": parts,
        "dependencies": [{"ref": "node", "dependsOn": [part["bom-ref"] for part in parts]}],
    }


def _container(key: str, image: Mapping[str, str], architecture: str) -> Json:
    digest = image["digest"]
    reference = Reference.parse(f"{image['name'].partition('@')[0]}@{digest}")
    tag = {"tag": reference.tag} if reference.tag else {}
    qualifiers = urlencode({"arch": architecture, "repository_url": reference.name, **tag})
    return {
        "bom-ref": key,
        "type": "container",
        "name": reference.name,
        "version": reference.tag or digest,
        "purl": f"pkg:oci/{reference.repository.rpartition('/')[2]}@{quote(digest)}?{qualifiers}",
        **_hashes(digest),
    }


def _addon(addon: Json) -> Json:
    key = f"addon/{addon['name']}"
    version = addon.get("catalog", "").partition("@")[2]
    return {
        "bom-ref": key,
        "type": "application",
        "name": addon["name"],
        **({"version": version} if version else {}),
        "properties": _properties(phase=addon["phase"], catalog=addon.get("catalog")),
        "components": [
            _source(f"{key}/{number}", source) for number, source in enumerate(addon["sources"])
        ],
    }


def _source(key: str, source: Mapping[str, str]) -> Json:
    digest = source.get("digest", "")
    return {
        "bom-ref": key,
        "type": "application" if source["kind"] == "helm" else "file",
        "name": source["location"],
        **({"version": source["version"]} if "version" in source else {}),
        **_hashes(digest),
        "properties": _properties(source=source["kind"], pin=digest),
    }


def _hashes(digest: str) -> Json:
    algorithm, _, value = digest.partition(":")
    return {"hashes": [{"alg": "SHA-256", "content": value}]} if algorithm == "sha256" else {}


def _properties(**values: str | None) -> list[Json]:
    return [{"name": f"nodeimg:{name}", "value": value} for name, value in values.items() if value]
