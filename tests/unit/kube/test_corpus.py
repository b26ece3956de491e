import pytest

from tests.support.corpus import corpus_addons
from tests.support.validation import validate, write

# Their manifests hold Secrets, which from a file and not a public URL need the user's word.
SECRETS = {"kube-prometheus": ["alertmanager-main", "grafana-config", "grafana-datasources"]}
WARNINGS = {"csi-driver-host-path": ["VolumeSnapshotClass csi-hostpath-snapclass"]}


@pytest.mark.parametrize("number", range(17))
def test_a_real_addon_is_valid_and_its_images_are_found(corpus, request, tmp_path, number):
    addon = corpus_addons(corpus)[number]
    if addon.kustomization:
        request.getfixturevalue("tools")
    entry = {
        "name": addon.name,
        "manifests": [str(addon.kustomization or addon.folder)],
        "bakeSecrets": SECRETS.get(addon.name, []),
    }
    write(tmp_path, {"addons.yaml": {"kubernetes": "1.34", "addons": [entry]}})

    code, result = validate(cwd=tmp_path)

    faults = [p["object"] for p in result["problems"] if p["severity"] != "note"]
    assert (code, faults) == (0, WARNINGS.get(addon.name, []))
    assert result["objects"] == addon.objects
    in_resources = {image for image, where in addon.hidden.items() if where.startswith("CR:")}
    assert set(result["images"]) == addon.images | in_resources
    assert set(result["imageCandidates"]) == addon.hidden.keys() - in_resources
