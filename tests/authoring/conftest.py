import pytest

from tests.answers import ROOT
from tests.authoring.own_course import follow_the_manual
from tritonlab.course_code import import_from
from tritonlab.layout import Course


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_NO_CONFIG", "1")
    yield follow_the_manual(tmp_path / "my course")
    # Later tests import the checkout's references by name.
    import_from(Course(ROOT), "kernels_ref")
