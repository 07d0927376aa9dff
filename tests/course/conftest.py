import pytest


@pytest.fixture(scope="module", autouse=True)
def no_site_settings():
    """On a hub, they would lead these tests to a real exchange."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_NO_CONFIG", "1")
        yield
