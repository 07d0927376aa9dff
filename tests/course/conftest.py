import pytest

from tests.course.small_class import small_course


@pytest.fixture(scope="module", autouse=True)
def no_site_settings():
    """On a hub, they would lead these tests to a real exchange."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_NO_CONFIG", "1")
        yield


@pytest.fixture
def small(tmp_path):
    return small_course(tmp_path / "a course")
