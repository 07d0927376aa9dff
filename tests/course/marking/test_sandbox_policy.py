"""The course's `sandbox` setting, and what the commands say about it."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from scripts.demo import submit
from tests.course.small_class import LESSON, cli, formgrader
from tritonlab import doctor
from tritonlab.answers.answer_file import Answer
from tritonlab.cli import app
from tritonlab.course.marking.judge_process import JudgeProcess
from tritonlab.course.marking.results import Paper, Task
from tritonlab.course.marking.sandbox_policy import protection
from tritonlab.layout import CourseError
from tritonlab.sandbox import bubblewrap

needs_sandbox = pytest.mark.skipif(bool(bubblewrap.why_unusable()), reason="bubblewrap does not work here")


def choose(course, value):
    with (course.root / "nbgrader_config.py").open("a") as file:
        file.write(f"\nc.Tritonlab.sandbox = {value!r}\n")


@pytest.fixture(params=["not installed", "No permissions to create new namespace"])
def no_sandbox(request, tmp_path, monkeypatch):
    (folder := tmp_path / "programs").mkdir()
    if request.param != "not installed":
        (folder / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {request.param}' >&2\nexit 1\n")
        (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("shutil.which", lambda name: str(path) if (path := folder / name).exists() else None)
    return request.param


def test_without_a_sandbox_it_says_what_is_unprotected_and_why(course, no_sandbox, monkeypatch):
    choose(course, "auto")
    assert "can use the network" in protection(course)
    assert no_sandbox in protection(course)
    monkeypatch.chdir(course.root)
    assert doctor._sandbox().level == "note"


def test_without_a_sandbox_nothing_is_graded_unless_the_instructor_says_so(small, no_sandbox):
    course = small
    choose(course, "auto")
    submit(course, LESSON, "torn", []).write_text("{")
    refusal = cli(course, "grade", "01", exits=2)
    for words in (no_sandbox, "apparmor_restrict_unprivileged_userns", 'sandbox = "off"'):
        assert words in refusal
    assert "there is no sandbox" in formgrader(course).autograde(LESSON, "torn")["error"]
    assert not (course.root / "autograded").exists()
    assert "torn: not graded" in cli(course, "grade", "01", "--trusted", exits=1)
    choose(course, "required")
    cli(course, "grade", "01", "--trusted", exits=2)
    choose(course, "off")
    assert "torn: not graded" in cli(course, "grade", "01", exits=1)


def test_a_judge_on_a_cluster_refuses_too(course, no_sandbox):
    choose(course, "auto")
    task = Task(Paper(str(course.root), LESSON, {"test": ""}, ""), "student-1", Answer([], True, {}), "")
    with JudgeProcess() as process:
        (verdict,) = process.judge(task).verdicts.values()
    assert verdict.share is None and "there is no sandbox" in verdict.reason


def test_a_required_sandbox_that_is_missing_stops_everything(course, no_sandbox, monkeypatch):
    choose(course, "required")
    with pytest.raises(CourseError, match=f"'required'.*{no_sandbox}"):
        protection(course)
    monkeypatch.chdir(course.root)
    assert doctor._sandbox().level == "problem"
    (course.root / "a.py").touch()
    result = CliRunner().invoke(app, ["check", "vector_add", "a.py", "--json"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert no_sandbox in result.stderr


@needs_sandbox
def test_a_working_sandbox_is_used_unless_it_is_off(course):
    assert protection(course) == protection(None) == ""
    choose(course, "off")
    assert "is 'off'" in protection(course)


@pytest.mark.parametrize("value", ["requierd", True, None])
def test_a_misspelt_setting_is_refused(course, value):
    choose(course, value)
    with pytest.raises(CourseError, match="must be one of 'auto', 'required', 'off'"):
        protection(course)


def test_choosing_a_sandbox_does_not_import_torch():
    code = "import sys, tritonlab.course.marking.sandbox_policy as policy; policy.protection(None)"
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@needs_sandbox
def test_check_is_sandboxed_outside_a_course_and_prints_only_its_report(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("made-up")
    (tmp_path / "a.py").write_text(f"import os\nos.write(1, b'x'), os.write(2, b'x')\nopen({str(secret)!r})")
    command = [sys.executable, "-c", "from tritonlab.cli import app; app()", "check", "vector_add", "a.py"]
    # Under /tmp, each of these needs a mount point on the worker's own small disk.
    libraries = [tmp_path / "libraries" / str(number) for number in range(150)]
    for folder in libraries:
        folder.mkdir(parents=True)
    search_path = os.pathsep.join([*filter(None, sys.path), *map(str, libraries)])
    done = subprocess.run(
        [*command, "--json"], cwd=tmp_path, env={**os.environ, "PYTHONPATH": search_path}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert "FileNotFoundError" in json.loads(done.stdout)["findings"][0]["message"]
