"""A test cell that gives points for speed, from the notebook to the gradebook and the feedback."""

import itertools
import threading
import types

import nbformat
import pytest

from scripts.demo import solved_edition, submit
from tests.answers import ROOT
from tests.benchmarks.workloads import change_workload
from tests.course.small_class import LESSON, run
from tritonlab.answers.answer_file import answer_from_notebook
from tritonlab.course.lock import using_card
from tritonlab.course.marking import sitting
from tritonlab.course.marking.results import Paper, Task
from tritonlab.course.publish import releasing
from tritonlab.runtime import machine

CELL = """\
race("vector_add")
### BEGIN HIDDEN TESTS
from tritonlab.course.grading import grade_speed

grade_speed("vector_add", no_marks=0, full_marks=1e-9)
### END HIDDEN TESTS"""
WRONG = [("x + y, mask", "x - y, mask")]


def test_no_lesson_gives_points_for_speed():
    assert not [path for path in ROOT.glob("source/*/*.ipynb") if "grade_speed" in path.read_text()]


@pytest.fixture
def verdicts(course, server, monkeypatch):
    change_workload(monkeypatch, "vector_add", smaller=(64,))
    monkeypatch.setattr(sitting, "machine", types.SimpleNamespace(has_gpu=lambda: True))

    def judge(edits, *cells):
        answer = answer_from_notebook(solved_edition(course, LESSON, edits))
        tests = {f"speed-{place}": cell for place, cell in enumerate(cells)}
        task = Task(Paper(str(course.root), LESSON, tests, ""), "student-1", answer, "")
        return sitting.run_tests(task, server).verdicts.values()

    return judge


def test_a_right_answer_is_timed_and_the_tuned_reference_sets_the_pace_only_if_asked(verdicts, monkeypatch):
    paces = []
    for loader in ("load_reference", "load_tuned"):
        monkeypatch.setattr(sitting, loader, lambda *_, by=loader: lambda x, y: (paces.append(by), x + y)[1])
    for earned in verdicts([], CELL, CELL.replace("1e-9", "1e-9, tuned=True")):
        (report,) = earned.reports
        speed = report["speed"]
        assert earned.share == speed["share"] == 1
        assert f"{speed['reference_ms'] / speed['ms']:.2f} times the reference" in report["html"]
    assert [by for by, _ in itertools.groupby(paces)] == ["load_reference", "load_tuned"]


@pytest.mark.parametrize(("edits", "status"), [(WRONG, "failed"), (None, "not-started")])
def test_only_a_right_answer_is_timed(edits, status, verdicts):
    (earned,) = verdicts(edits, CELL)
    assert (earned.share, earned.reports[0]["status"]) == (0, status)
    assert "speed" not in earned.reports[0]


def test_an_exercise_with_no_workload_is_the_instructors_to_mend(verdicts):
    (earned,) = verdicts([], CELL.replace("vector_add", "outer_sum"))
    assert earned.share is None
    assert "outer_sum cannot be timed. These can: vector_add" in earned.reason


def test_a_judge_that_times_has_the_card_alone(course):
    def enters(*, alone):
        entered = threading.Event()

        def enter():
            with using_card(course, alone=alone):
                entered.set()

        threading.Thread(target=enter, daemon=True).start()
        return entered

    with using_card(course, alone=False):
        assert enters(alone=False).wait(10)
        assert not (timing := enters(alone=True)).wait(0.3)
    assert timing.wait(10)
    with using_card(course, alone=True):
        assert not (judging := enters(alone=False)).wait(0.3)
    assert judging.wait(10)


@pytest.mark.slow
def test_the_cell_is_released_and_graded(course):
    path = course.notebook(course.source, LESSON)
    notebook = nbformat.read(path, 4)
    notebook.cells = [c for c in notebook.cells if c.id in ("setup", "answer-vector_add", "test-vector_add")]
    speed = nbformat.from_dict(notebook.cells[-1])
    speed.source, speed.id = CELL, "test-vector_add-speed"
    speed.metadata.nbgrader |= {"grade_id": speed.id, "points": 2}
    notebook.cells.append(speed)
    nbformat.write(notebook, path)
    releasing.release(course, LESSON)
    assert "grade_speed" not in course.notebook(course.release, LESSON).read_text()
    submit(course, LESSON, "right", []), submit(course, LESSON, "wrong", WRONG)
    said, code = run("tritonlab", course, "grade", LESSON)
    right, wrong = (course.root / "feedback" / who / LESSON / f"{LESSON}.html" for who in ("right", "wrong"))
    assert "Only a right answer is timed." in wrong.read_text()
    if machine.has_gpu():
        assert code == 0
        assert "times the reference" in right.read_text()
    else:
        assert code == 1
        assert "Points for speed need a GPU" in said
        assert "This is not a zero" in right.read_text()
