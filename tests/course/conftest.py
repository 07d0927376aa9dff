import shlex
import shutil

import pytest
from typer.testing import CliRunner

from tests.answers import ROOT
from tests.course.small_class import LESSON, small_course
from tritonlab.cli import app
from tritonlab.course.publish import releasing
from tritonlab.layout import Course


@pytest.fixture(scope="module", autouse=True)
def no_site_settings():
    """On a hub, they would lead these tests to a real exchange."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_NO_CONFIG", "1")
        yield


@pytest.fixture
def small(tmp_path):
    return small_course(tmp_path / "a course")


@pytest.fixture(scope="session")
def released_lesson(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.copytree(ROOT / "source" / LESSON, folder / "source" / LESSON)
    shutil.copy(ROOT / "nbgrader_config.py", folder)
    releasing.release(Course.at(folder), LESSON)
    return folder


@pytest.fixture
def one_lesson(released_lesson, tmp_path):
    """One released lesson and no students."""
    return Course.at(shutil.copytree(released_lesson, tmp_path / "my course"))


@pytest.fixture
def run(course, tmp_path, monkeypatch):
    """Runs a command beside the test's files, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, status=0):
        arguments = ["--course", str(course.root), *shlex.split(command)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
