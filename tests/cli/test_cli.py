import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.answers import ROOT, solution
from tritonlab import doctor
from tritonlab.cli import app
from tritonlab.course.marking.sandbox_policy import protection

ADD = solution("vector_add").replace("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_json_is_one_line_a_file_and_nothing_else(tmp_path, course):
    answers = {
        "right.py": "print('noise')\nimport os; os.write(1, b'more noise')\n" + ADD,
        "wrong one.py": ADD.replace("y_ptr + offsets, mask=mask", "y_ptr + offsets"),
        "blank.py": "",
        "torn.ipynb": "{",
    }
    for name, source in answers.items():
        (tmp_path / name).write_text(source)
    files = [str(tmp_path / name) for name in answers]
    (course.private / "secret-seed").unlink()
    command = ["check", "vector_add", *files, "--json", "--hidden", "--course", str(course.root)]
    result = subprocess.run(
        [sys.executable, "-m", "tritonlab", *command], capture_output=True, text=True, cwd=ROOT
    )
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    warning = f"tritonlab: {unprotected}\n" if (unprotected := protection(course)) else ""
    assert (result.returncode, result.stderr) == (1, warning)
    assert [line["file"] for line in lines] == files
    assert [line["status"] for line in lines] == ["passed", "failed", "not-started", "unavailable"]
    assert (lines[1]["findings"][0]["kind"], lines[1]["findings"][0]["line"]) == ("out-of-bounds-read", 13)
    assert (course.private / "secret-seed").stat().st_mode & 0o077 == 0


def test_judging_others_work_with_no_sandbox_warns_on_standard_error(tmp_path, course):
    with (course.root / "nbgrader_config.py").open("a") as settings:
        settings.write('c.Tritonlab.sandbox = "off"\n')
    (blank := tmp_path / "blank.py").touch()
    result = invoke("check", "block_ranges", blank, "--hidden", "--json", "--course", course.root)
    assert json.loads(result.stdout)["status"] == "not-started"
    assert "Workers are not sandboxed" in result.stderr


def test_solution_says_whose_work_it_is():
    result = invoke("--course", ROOT, "check", "block_ranges", "--solution")
    assert result.exit_code == 0
    assert "not your work" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "vector_ad", ROOT / "kernels_ref/vector_add.py"], "Did you mean 'vector_add'?"),
        (["check", "vector_add"], "either the files to judge or --solution"),
        (["check", "vector_add", "nowhere.py"], "no file nowhere.py"),
        (["check", "vector_add", ROOT / "README.md"], "neither a .py nor an .ipynb"),
        (["release", "01-grid-and-mask", "--course", ROOT], "Did you mean '01-grids-and-masks'?"),
        (["grade", "01", "--course", ROOT / "docs"], "not a course folder"),
    ],
)
def test_a_wrong_call_exits_2_and_names_the_cause(arguments, words):
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_grade_and_export_with_nothing_to_do(course):
    assert "Nothing to grade" in invoke("grade", "01", "--course", course.root).stderr
    assert "Release and grade a lesson first" in invoke("export", "--course", course.root).stderr
    assert not course.gradebook.exists()


def test_doctor_passes_here_and_says_how_to_mend_a_wrong_version(monkeypatch):
    monkeypatch.delitem(doctor._PACKAGES, "jupyterlab")  # A machine that only grades need not have it.
    healthy = invoke("doctor")
    assert (healthy.exit_code, "✓ Guard" in healthy.stdout) == (0, True)
    monkeypatch.setitem(doctor._PACKAGES, "triton", ">=99")
    broken = invoke("doctor")
    assert (broken.exit_code, "make setup" in broken.stdout) == (1, True)


@pytest.mark.slow
def test_a_script_is_checked_on_a_machine_with_none_of_jupyter(tmp_path):
    for name in ("IPython", "nbformat", "nbgrader", "traitlets", "jupyter_core", "openpyxl", "bs4"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    (tmp_path / "right.py").write_text(solution("block_ranges"))
    (tmp_path / "broken.py").write_text("def block_ranges(n, block_size)\n")
    command = [sys.executable, "-m", "tritonlab", "check", "block_ranges", "right.py", "broken.py"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "right.py: block_ranges: passed" in said.stdout and "SyntaxError" in said.stdout, said
