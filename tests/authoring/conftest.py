import pytest

from tests.authoring.own_course import follow_the_manual


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_NO_CONFIG", "1")
    return follow_the_manual(tmp_path / "my course")
