"""Where the API server serves an object."""

from __future__ import annotations

from urllib.parse import quote

from nodeimg.kube.model import KubeObject

# The `locate` step fills these for a kind that only appears at run time.
LOCATED_COLLECTION = "${located.collection}"
LOCATED_CHECK = "${located.check}"


def escape(segment: str) -> str:
    """Leaves `${cluster.*}` for the node to fill."""
    return quote(segment, safe="${}")


def group_path(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"


def collection_path(obj: KubeObject) -> str:
    if obj.resource is None:
        return LOCATED_COLLECTION
    scope = f"/namespaces/{escape(obj.namespace)}" if obj.resource.namespaced else ""
    return f"{group_path(obj.api_version)}{scope}/{escape(obj.resource.plural)}"


def object_path(obj: KubeObject) -> str:
    return f"{collection_path(obj)}/{escape(obj.name)}"
