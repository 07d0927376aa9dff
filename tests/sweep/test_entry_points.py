"""A sweep from a notebook, from the command line and from the manual."""

import json
import re
import sys

import nbformat
import pytest
import torch
from typer.testing import CliRunner

from tests.answers import IMPORTS, ROOT
from tests.sweep.kernels import SOFTPLUS, edited
from tritonlab import check, role
from tritonlab.checking import progress
from tritonlab.cli import app
from tritonlab.course.student.workspace import prepare_workspace
from tritonlab.layout import CourseError
from tritonlab.runtime import machine

OWN = ("--against", "g", "--inputs", "make")


def softmax(x):
    return x.softmax(-1)


def rope(x):
    return x


def make():
    return torch.randn(2, 3)


def test_a_function_with_an_exercises_name_is_no_progress_and_cannot_fail_validate(course, monkeypatch):
    prepare_workspace(course)
    monkeypatch.chdir(course.work / "04-softmax")
    assert check(softmax, against=softmax, inputs=make).passed
    assert progress.status_of(course, "softmax") == ""
    monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
    assert check("softmax", against=torch.neg, inputs=make).status == "failed"
    with role.Grading():
        assert check(softmax, against=torch.neg, inputs=make).status == "unavailable"


def test_two_functions_alone_are_told_what_to_add():
    with pytest.raises(
        CourseError, match=re.escape("`check(softmax_rows, against=softmax, inputs=make_inputs)`")
    ):
        check(type(rope)(rope.__code__, {}, "softmax_rows"), softmax)
    assert check(rope, torch.clone, inputs=make).passed


@pytest.fixture
def invoke(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(machine, "chosen", None)
    return lambda *arguments: CliRunner().invoke(app, ["check", *map(str, arguments)])


def test_the_command_takes_scripts_and_notebooks(tmp_path, invoke):
    (tmp_path / "own_widths.py").write_text("WIDTH = 512\n")
    source = IMPORTS + "from own_widths import WIDTH\nprint('noise')\n" + SOFTPLUS.replace("512", "WIDTH")
    (script := tmp_path / "as saved.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    cells = ["%time 1", edited(source, "1 + tl.exp", "2 + tl.exp"), "raise SystemExit"]
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))),
        notebook := tmp_path / "a.ipynb",
    )
    result = invoke(
        "f",
        script,
        notebook,
        *OWN,
        "--only",
        "n=5,600",
        "--only",
        "dtype=float16",
        "--json",
        "--card",
        "H100",
    )
    right, wrong = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert (
        right["status"] == "passed"
        and "`n` = 5 and 600; float16" in right["note"]
        and "sm_90" in right["note"]
    )
    assert "float32 and bfloat16" in right["untried"]
    assert (wrong["findings"][0]["kind"], wrong["findings"][0]["cell"]) == ("wrong-value", 2)
    assert invoke("f", notebook, *OWN, "--only", "n=5", "--only", "dtype=float16", "--atol", 1).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("FILE",), "--against PYTORCH_FUNCTION"),
        (("f", "FILE", "--against", "g"), "--inputs"),
        (("f", "FILE", *OWN, "--hidden"), "For a kernel of your own"),
        (("ff", "FILE", *OWN), "name 'ff' is not defined"),
        (("f", "FILE", *OWN, "--only", "64"), "NAME=VALUE"),
        (("f", "FILE", *OWN, "--real-size", "m=5"), "no parameter `m`"),
    ],
)
def test_a_wrong_command_names_its_cause(tmp_path, invoke, arguments, said):
    (script := tmp_path / "own.py").write_text(IMPORTS + SOFTPLUS)
    result = invoke(*(script if one == "FILE" else one for one in arguments))
    assert result.exit_code == 2 and said in result.stderr


@pytest.mark.slow
def test_the_manuals_example_fails_as_it_says_and_is_the_playgrounds(define):
    page = (ROOT / "docs/own-kernels.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    cells = {cell.id: cell.source for cell in nbformat.read(ROOT / "notebooks/playground.ipynb", 4).cells}
    assert cells["check"] in code
    report = define(code).report
    assert (
        f"Smallest failing input: {report.failure.arguments[0]}" in page
        and report.findings[0].explanation in page
    )
