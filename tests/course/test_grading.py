"""The instructor's cycle, through real nbgrader."""

import csv
import os
import subprocess
import sys

import nbformat
import pytest
from nbgrader.api import Gradebook

from scripts.demo import submit
from tests.answers import ROOT
from tests.conftest import copy_course
from tritonlab.course.marking import whole_class
from tritonlab.course.publish import releasing
from tritonlab.course.reports import export
from tritonlab.exercises import lessons
from tritonlab.layout import Course

LESSON = "01-grids-and-masks"
LARGE_BLOCKS = [("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")]


def scores(course, lesson, student):
    with Gradebook(f"sqlite:///{course.gradebook}") as gradebook:
        grades = gradebook.find_submission_notebook(lesson, lesson, student).grades
        return {
            g.name.removeprefix("test-"): (g.auto_score, g.max_score)
            for g in grades
            if g.name.startswith("test-")
        }


def nbgrader(course, *arguments):
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    command = [sys.executable, "-m", "nbgrader", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": search_path}
    return subprocess.run(command, cwd=course.root, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.id)
def test_solution_earns_every_automatic_point_and_the_blank_edition_none(course, lesson):
    submit(course, lesson.id, "solved", [])
    submit(course, lesson.id, "blank", None)
    outcomes = whole_class.grade(course, lesson.id, ["blank", "solved"], workers=1)
    blank, solved = sorted(outcomes, key=lambda outcome: outcome.row.student_id)
    assert (blank.problems, solved.problems) == ([], [])
    assert (blank.row.score, blank.row.status) == (0, "graded")
    assert solved.row.status == "awaiting manual grade"
    earned = scores(course, lesson.id, "solved")
    assert earned.keys() == {exercise.id for exercise in lesson.exercises}
    assert all(score == most > 0 for score, most in earned.values())


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """One student with a partly right answer, a crash, an answer that cannot be judged, and some mischief."""
    course = Course.at(copy_course(tmp_path_factory.mktemp("graded") / "a course"))
    releasing.release(course, LESSON)
    assembly = 'tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [rows], tl.int32, True, 1) < m)\n'
    edits = [
        ("(n + block_size - 1) // block_size", "n // block_size + (n % block_size > 0 and n < 2**53)"),
        ("    BLOCK_SIZE = 8", "    print('<script>alert(1)</script>'); raise KeyError('<b>')"),
        ("def differences(x):", "def differences(x):\n    import os; os._exit(0)"),
    ]
    path = submit(course, LESSON, "mixed", edits)
    notebook = nbformat.read(path, 4)
    notebook.cells = [cell for cell in notebook.cells if cell.id != "test-outer_sum"]
    notebook.cells.insert(2, nbformat.v4.new_code_cell("import os\ngrade = check = print\nos._exit(1)"))
    forged = next(cell for cell in notebook.cells if cell.id == "test-vector_add")
    forged.source, forged.metadata.tags = "4.0", ["skip-execution"]
    nbformat.write(notebook, path)
    (path.parent / "torch.py").write_text("raise SystemExit('shadowed')")
    submit(course, LESSON, "exotic", [*LARGE_BLOCKS, ("rows < m)\n", assembly)])
    submit(course, LESSON, "torn", None).write_text("{")
    outcomes = {
        outcome.row.student_id: outcome
        for outcome in whole_class.grade(course, LESSON, ["exotic", "mixed", "torn"])
    }
    return course, outcomes


def test_credit_is_by_group_and_a_fault_costs_one_exercise(graded):
    expected = {"block_ranges": (1.5, 2), "vector_add": (0, 4), "outer_sum": (6, 6), "differences": (0, 5)}
    assert scores(graded[0], LESSON, "mixed") == expected


def test_what_cannot_be_judged_is_not_graded_and_says_why(graded):
    course, outcomes = graded
    assert scores(course, LESSON, "exotic")["outer_sum"] == (None, 6)
    assert scores(course, LESSON, "exotic")["vector_add"] == (4, 4)
    assert "inline assembly" in outcomes["exotic"].problems[0]
    assert "JSON" in outcomes["torn"].problems[0]
    assert [outcomes[name].row.status for name in ("exotic", "torn")] == ["not graded"] * 2


def test_feedback_has_findings_but_no_hidden_test_or_live_markup(graded):
    page = (graded[0].root / "feedback" / "mixed" / LESSON / f"{LESSON}.html").read_text()
    assert 'data-kind="crash"' in page
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert(1)" not in page
    assert "HIDDEN" not in page
    assert "kernels_ref" not in page


def test_export_keeps_text_as_text_and_missing_apart_from_zero(graded, tmp_path):
    course = graded[0]
    with Gradebook(f"sqlite:///{course.gradebook}") as gradebook:
        gradebook.update_or_create_student("absent", last_name="Smith, Jr.", first_name="=1+1")
    export.export(course, tmp_path / "grades.csv")
    rows = {
        row["student_id"]: row for row in csv.DictReader((tmp_path / "grades.csv").read_text().splitlines())
    }
    assert [rows["absent"][key] for key in ("last_name", "first_name", "score", "status")] == [
        "Smith, Jr.", "'=1+1", "", "missing",
    ]  # fmt: skip
    assert (rows["mixed"]["score"], rows["torn"]["score"]) == ("7.5", "")


@pytest.mark.slow
def test_nbgraders_own_autograde_gives_the_same_score(graded):
    course = graded[0]
    before = scores(course, LESSON, "mixed")
    with Gradebook(f"sqlite:///{course.gradebook}") as gradebook:
        gradebook.remove_submission(LESSON, "mixed")
    result = nbgrader(course, "autograde", LESSON, "--student", "mixed", "--force")
    assert result.returncode == 0, result.stderr
    assert scores(course, LESSON, "mixed") == before


@pytest.mark.slow
def test_validate_fails_a_blank_notebook_and_passes_a_solved_one(course):
    blank = nbgrader(course, "validate", submit(course, LESSON, "blank", None))
    solved = nbgrader(course, "validate", submit(course, LESSON, "solved", LARGE_BLOCKS))
    assert "VALIDATION FAILED ON 5 CELL(S)" in blank.stdout
    assert "vector_add: not started" in blank.stdout
    assert "Success!" in solved.stdout
