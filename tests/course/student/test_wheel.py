"""The built wheel: what it holds, and the course that `tritonlab lab` makes from it."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from tests.answers import ROOT, solution
from tests.cli.test_cli import invoke
from tests.course.publish.test_bundle import distinctive, given_away, solution_lines, texts_in
from tritonlab.course.student import packaged
from tritonlab.exercises import lessons
from tritonlab.layout import Course

LESSON = "01-grids-and-masks"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl"))


@pytest.fixture
def installed(wheel, tmp_path):
    """Runs Python with the wheel ahead of the checkout."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])}
    (home := tmp_path / "my home").mkdir()
    return lambda *arguments: (
        subprocess.run(
            [sys.executable, *arguments],
            cwd=home,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    )


@pytest.fixture
def lab(monkeypatch, tmp_path):
    """Runs `tritonlab lab` in `tmp_path`, up to the start of JupyterLab."""
    monkeypatch.setattr(os, "execv", lambda program, arguments: print("serving", os.getcwd()))

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        return invoke("lab", *arguments)

    return run


def test_it_holds_the_editions_and_nothing_that_grades(wheel):
    texts = texts_in(wheel)
    assert {name.removeprefix("tritonlab/editions/") for name in texts if name.endswith(".ipynb")} == {
        *(f"notebooks/{name}.ipynb" for name in ("start-here", "playground", "bug-gallery")),
        *(f"release/{lesson.id}/{lesson.id}.ipynb" for lesson in lessons()),
    }
    package = [path for path in (ROOT / "tritonlab").rglob("[!.]*.*") if "__pycache__" not in path.parts]
    assert {str(path.relative_to(ROOT)) for path in package} <= texts.keys()
    assert any(name.endswith("/LICENSE") for name in texts)
    references = {path: distinctive(path.read_text()) for path in (ROOT / "kernels_ref").rglob("*.py")}
    assert (
        given_away(solution_lines() | {path: lines for path, lines in references.items() if lines}, texts)
        == []
    )


@pytest.mark.slow
def test_from_the_wheel_alone_a_course_is_made_and_an_answer_judged(installed, tmp_path):
    said = installed("-m", "tritonlab", "lab", "--version")
    assert said.startswith(f"Made a course in {tmp_path / 'my home'}.")
    course = Course.at(tmp_path / "my home")
    assert course.lessons(course.work) == [lesson.id for lesson in lessons()]
    assert (course.root / "docs/glossary.md").is_file()
    (course.root / "add.py").write_text(solution("vector_add"))
    assert (
        json.loads(installed("-m", "tritonlab", "check", "vector_add", "add.py", "--json"))["status"]
        == "passed"
    )


def test_a_bundle_made_from_the_wheel_asks_for_the_same_packages(installed):
    code = (
        "import json; from tritonlab.course.publish import bundle; print(json.dumps(bundle._requirements()))"
    )
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"], project["optional-dependencies"]["cuda"]
    for found, needs in zip(json.loads(installed("-c", code)), wanted, strict=True):
        assert set(map(Requirement, found)) == set(map(Requirement, needs))


def test_among_other_files_the_course_gets_a_folder_which_is_found_again(lab, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert lab().stdout.endswith(f"serving {tmp_path / 'tritonlab-course'}\n")
    assert {path.name for path in tmp_path.iterdir()} == {"thesis.tex", "tritonlab-course"}
    assert lab().stdout == f"serving {tmp_path / 'tritonlab-course'}\n"


def test_a_named_folder_is_made_unless_it_holds_something_else(lab, tmp_path):
    assert lab("--course", "a/new one").stdout.endswith(f"serving {tmp_path / 'a/new one'}\n")
    refused = lab("--course", "a")
    assert (refused.exit_code, os.listdir(tmp_path / "a")) == (2, ["new one"])
    assert "is not a course folder" in refused.stderr


def test_an_upgrade_brings_new_editions_and_overwrites_nothing_that_was_edited(lab, tmp_path, monkeypatch):
    lab()
    course, editions = Course.at(tmp_path), packaged._editions()
    mine, edited = course.notebook(course.work, LESSON), course.notebook(course.release, "02-strides")
    before = mine.read_bytes()
    edited.write_text("I worked in the wrong folder.")
    monkeypatch.setattr(
        packaged, "_editions", lambda: {name: text + b"\n" for name, text in editions.items()}
    )
    said = lab().stdout
    assert course.notebook(course.release, LESSON).read_bytes() == before + b"\n"
    assert (mine.read_bytes(), edited.read_text()) == (before, "I worked in the wrong folder.")
    assert "02-strides.ipynb has been edited" in said
    assert LESSON in said.partition("There is a newer edition of")[2]
