"""What `apply` must know of an addon to tell what has changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from nodeimg.kube.fields import dig
from nodeimg.kube.images import scan
from nodeimg.kube.model import Json, KubeObject
from nodeimg.plan.keys import Keys, digest
from nodeimg.plan.model import Addon
from nodeimg.plan.paths import object_path
from nodeimg.support.reference import reference_of

# What gives each kind of object new pods.
_RENEWALS = {
    ("apps", "DaemonSet"): "restart",
    ("apps", "Deployment"): "restart",
    ("apps", "StatefulSet"): "restart",
    ("batch", "Job"): "replace",
    ("", "Pod"): "replace",
}


def inventory(addon: Addon, tasks: Sequence[Json], keys: Keys, files: Mapping[str, bytes]) -> Json:
    """`objects` go by their label, and `mentioned` are all labels that the steps have."""
    objects: dict[str, Json] = {}
    for obj in addon.objects:
        entry = _entry(obj, keys)
        if twin := objects.get(str(obj)):
            entry["digest"] = digest([twin["digest"], entry["digest"]])
        objects[str(obj)] = entry
    if addon.spec.script is not None:
        whole = keys.whole
        objects[f"script {addon.spec.name}"] = {
            "digest": whole.digest,
            "inputs": sorted(whole.inputs),
        }
    steps = [step for task in tasks for step in task["steps"]]
    labels = {part.get("object") for step in steps for part in (step, *step.get("calls", ()))}
    return {
        "objects": objects,
        "mentioned": sorted(labels - {None} - objects.keys()),
        "files": {
            path: keys.files[path].digest if path in keys.files else digest(data)
            for path, data in files.items()
        },
    }


def _entry(obj: KubeObject, keys: Keys) -> Json:
    content = keys.of_object(obj)
    entry: Json = {"digest": content.digest, "inputs": sorted(content.inputs)}
    if dig(obj.body, "metadata", "annotations", "helm.sh/resource-policy") == "keep":
        entry["keep"] = True
    if renewal := _RENEWALS.get((obj.group, obj.kind)):
        references = filter(None, (reference_of(mention.image) for mention in scan(obj).mentions))
        entry |= {
            "renewal": renewal,
            "path": object_path(obj),
            "images": sorted({str(reference) for reference in references}),
            "template": digest(dig(obj.body, "spec", "template")),
            "keys": keys.about[id(obj)],
        }
    return entry
