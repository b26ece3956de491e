from functools import partial

import pytest

from tests.support.validation import checked_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files and an addons.yaml in the working folder, and checks them."""
    monkeypatch.chdir(tmp_path)
    return partial(checked_project, tmp_path)


@pytest.fixture
def check(project):
    """Checks one addon, `app`, made of one manifest, app.yaml."""

    def check(manifest, addon=None, **top):
        addons = [{"name": "app", "manifests": ["app.yaml"], **(addon or {})}]
        return project({"app.yaml": manifest}, addons, **top)

    return check
