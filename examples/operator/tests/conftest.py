import pytest


@pytest.fixture(scope="session")
def nodeimg_options():
    return {"inputs": {"signature": "Yours, the tests"}, "start": ["samples"]}
