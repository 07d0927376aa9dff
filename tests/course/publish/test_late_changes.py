"""Changing a lesson's cells once there are submissions."""

import nbformat
import pytest

from scripts.demo import submit
from tests.answers import ROOT
from tests.conftest import open_gradebook
from tests.course.small_class import LESSON, cli, contents, run
from tritonlab.course.publish import releasing
from tritonlab.course.records.books import open_books
from tritonlab.course.records.standing import standings
from tritonlab.layout import Course, CourseError

WRITTEN, NEW = "written-tests", ("answer-vector_add", "test-vector_add")


def edit(course, change):
    path = course.notebook(course.source, LESSON)
    notebook = nbformat.read(path, 4)
    notebook.cells = change(notebook.cells)
    nbformat.write(notebook, path)


def add_exercise(course):
    whole = nbformat.read(Course.notebook(ROOT / "source", LESSON), 4).cells
    edit(course, lambda cells: [*cells, *(cell for cell in whole if cell.id in NEW)])


def remove(course, *ids):
    edit(course, lambda cells: [cell for cell in cells if cell.id not in ids])


def mark(course):
    with open_gradebook(course) as gradebook:
        gradebook.update_or_create_student("student-1")
        gradebook.update_or_create_submission(LESSON, "student-1")
        gradebook.find_grade("test-block_ranges", LESSON, LESSON, "student-1").auto_score = 2
        written = gradebook.find_grade(WRITTEN, LESSON, LESSON, "student-1")
        written.manual_score, written.needs_manual_grade = 2.5, False
        gradebook.find_comment(WRITTEN, LESSON, LESSON, "student-1").manual_comment = "Name a length."
        gradebook.db.commit()


def standing(course):
    with open_books(course) as books:
        return [(row.status, row.score, row.max_score) for row in standings(books, LESSON).values()]


@pytest.mark.slow
def test_an_exercise_added_after_grading_is_graded_and_manual_work_stays(small, judge_here):
    submit(small, LESSON, "student-1", [])
    cli(small, "grade", LESSON)
    mark(small)
    assert standing(small) == [("graded", 4.5, 5)]
    add_exercise(small)
    releasing.release(small, LESSON)
    assert standing(small) == [("not graded", None, 9)]
    submit(small, LESSON, "student-2", [])
    cli(small, "grade", LESSON)
    assert standing(small) == [("graded", 4.5, 9), ("awaiting manual grade", 6, 9)]
    assert "Name a length." in (small.root / "feedback/student-1" / LESSON / f"{LESSON}.html").read_text()


def test_nbgraders_own_command_adds_an_exercise_too(small):
    mark(small)
    add_exercise(small)
    output, code = run("nbgrader", small, "generate_assignment", LESSON, "--force")
    assert code == 0, output
    with open_gradebook(small) as gradebook:
        (notebook,) = gradebook.find_submission(LESSON, "student-1").notebooks
        scores = {grade.name: (grade.auto_score, grade.manual_score) for grade in notebook.grades}
        comments = {comment.name: comment.comment for comment in notebook.comments}
    assert scores == {"test-block_ranges": (2, None), WRITTEN: (None, 2.5), NEW[1]: (None, None)}
    assert comments == {"answer-block_ranges": None, WRITTEN: "Name a length.", NEW[0]: None}


@pytest.mark.parametrize("cell", [WRITTEN, "test-block_ranges"])
def test_removing_a_graded_cell_is_refused_and_changes_nothing(small, cell):
    mark(small)
    files = small.gradebook, small.notebook(small.release, LESSON)
    before = [file.read_bytes() for file in files]
    add_exercise(small)
    remove(small, cell)
    with pytest.raises(CourseError, match=f"was not released.*grades or comments for {cell}, .*0 points"):
        releasing.release(small, LESSON)
    assert [file.read_bytes() for file in files] == before


def test_a_cell_with_no_grade_yet_can_be_taken_out_again(small):
    mark(small)
    before = contents(small)
    add_exercise(small)
    releasing.release(small, LESSON)
    assert contents(small) != before
    remove(small, *NEW)
    releasing.release(small, LESSON)
    assert contents(small) == before
