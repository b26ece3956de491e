import pytest

from tests.support.validation import prepared, write


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files and an addons.yaml in the working folder, and checks them."""
    monkeypatch.chdir(tmp_path)

    def check(files, /, addons=None, kubernetes="1.34", **top):
        addons = list(files) if addons is None else addons
        write(
            tmp_path, {**files, "addons.yaml": {"kubernetes": kubernetes, "addons": addons, **top}}
        )
        return prepared("addons.yaml")

    return check


@pytest.fixture
def check(project):
    """Checks one addon, `app`, made of one manifest, app.yaml."""

    def check(manifest, addon=None, **top):
        addons = [{"name": "app", "manifests": ["app.yaml"], **(addon or {})}]
        return project({"app.yaml": manifest}, addons, **top)

    return check
