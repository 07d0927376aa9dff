import functools
import shlex
import shutil
import tarfile

import pytest
from nbgrader import api
from typer.testing import CliRunner

from tests.answers import ROOT
from tests.course.small_class import LESSON, copy_of, judging_here, small_course
from tritonlab.cli import app
from tritonlab.course.publish import releasing
from tritonlab.layout import Course


@pytest.fixture(scope="module", autouse=True)
def no_site_settings():
    """On a hub, they would lead these tests to a real exchange."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_NO_CONFIG", "1")
        yield


@pytest.fixture(scope="session", autouse=True)
def one_alembic_process():
    """nbgrader starts one for each new gradebook, to ask for the same version number."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "get_alembic_version", functools.cache(api.get_alembic_version))
        yield


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    """Shared, so tests take copies."""
    return small_course(tmp_path_factory.mktemp("small"))


@pytest.fixture
def small(small_original, tmp_path):
    return copy_of(small_original, tmp_path / "a course")


@pytest.fixture
def judge_here(server):
    with judging_here(server):
        yield


@pytest.fixture(scope="session")
def released_lesson(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.copytree(ROOT / "source" / LESSON, folder / "source" / LESSON)
    shutil.copy(ROOT / "nbgrader_config.py", folder)
    releasing.release(course := Course.at(folder), LESSON)
    return course


@pytest.fixture
def one_lesson(released_lesson, tmp_path):
    """One released lesson and no students."""
    return copy_of(released_lesson, tmp_path / "my course")


@pytest.fixture
def old(tmp_path):
    """Made by commit 8cb04c7's own commands, from model-written answers, with its export in `grades.csv`."""
    with tarfile.open(ROOT / "tests/course/course-at-8cb04c7.tar.xz") as archive:
        for member in (member for member in archive if member.isfile()):
            (path := tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    shutil.copytree(ROOT / "kernels_ref", tmp_path / "kernels_ref")
    return Course.at(tmp_path)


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
