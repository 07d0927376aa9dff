"""Recorded results, for the package's plain-Python exercises and for a course's own."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.answers import ROOT
from tritonlab.answers.answer_file import Answer
from tritonlab.checking.judge import in_process, judge
from tritonlab.checking.remote import judge_answer
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.course.publish.recorded_results import record, why_stale
from tritonlab.exercises import all_exercises, find_exercise
from tritonlab.exercises.model import Case, Mistake
from tritonlab.exercises.recorded import recorded_result
from tritonlab.layout import Course, CourseError

FILES = {
    "exercises/halves.py": """
from tritonlab.exercises.model import Case, Exercise

halves = Exercise(
    id="halves",
    parameters=("n",),
    title="Split in two",
    is_kernel=False,
    cases=(Case("even", 4), Case("even", 0), Case("odd", 7), Case("odd", -1, refused=True)),
)
""",
    "kernels_ref/halves.py": """
def halves(n):
    if n < 0:
        raise ValueError(n)
    return n // 2, n - n // 2
""",
    "kernels_ref/hidden/halves.py": """
from tritonlab.exercises.model import Case

def cases(rng):
    return [Case("even", 2 * int(rng.integers(10, 99))), Case("odd", 2 * int(rng.integers(10, 99)) + 1)]
""",
    "kernels_ref/mistakes/halves.py": """
from statistics import StatisticsError

from tritonlab.exercises.model import Mistake

MISTAKES = (
    Mistake("One is lost.", lambda n: (n // 2, n // 2)),
    Mistake("Only small numbers.", lambda n: (n % 16 // 2, n - n // 2)),
    Mistake("Undefined at 0.", lambda n: (n // n, n)),
    Mistake("No median.", raises=StatisticsError),
)
""",
}
EXERCISE, REFERENCE, _, MISTAKES = FILES
RIGHT = in_process(lambda n: int("x") if n < 0 else (n // 2, n - n // 2))


@pytest.fixture
def own(tmp_path):
    for name, text in {**FILES, "source/01-own/01-own.ipynb": "{}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    course = Course.at(tmp_path)
    assert record(course, halves(course))
    return course


def halves(course):
    return find_exercise("halves", course)


def edit(course, name, old, new):
    text = (course.root / name).read_text()
    assert old in text
    (course.root / name).write_text(text.replace(old, new))


@pytest.mark.parametrize("exercise", all_exercises().values(), ids=all_exercises())
def test_the_packages_results_are_up_to_date(exercise):
    assert why_stale(Course(ROOT), exercise) == ""


def test_no_file_outlives_its_exercise():
    wanted = {exercise.results_file for exercise in all_exercises().values() if exercise.is_recorded}
    assert set((ROOT / "tritonlab").rglob("*.recorded")) == wanted


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (lambda n: (n // 2, n // 2), "One is lost."),
        (lambda n: __import__("statistics").median([]), "No median."),
        (lambda n: (9, 9), ""),
    ],
)
def test_a_student_needs_only_the_exercises_folder(own, answer, named):
    (own.root / "kernels_ref").rename(own.root / "elsewhere")
    assert halves(own).results_file == own.exercises / "halves.recorded"
    assert judge(halves(own), RIGHT).passed
    assert judge(halves(own), in_process(answer)).findings[0].mistake == named


def test_a_mistake_that_shows_only_on_a_hidden_case_is_named_in_a_grade(own, server):
    source = FILES[REFERENCE].replace("return n //", "return n % 16 //")
    hidden = load_hidden(own, halves(own), seed=1)
    answer = Answer([source], False, {})
    assert judge_answer(halves(own), answer, server).passed
    report = judge_answer(halves(own), answer, server, hidden=hidden)
    assert (report.score, report.findings[0].mistake) == (0, "Only small numbers.")


def test_mistakes_are_optional(own):
    (own.root / MISTAKES).unlink()
    assert record(own, halves(own))
    assert judge(halves(own), RIGHT, hidden=load_hidden(own, halves(own), seed=1)).score == 1
    assert judge(halves(own), in_process(lambda n: (n // 2, n // 2))).findings[0].mistake == ""


def test_every_kind_of_value_is_kept(own):
    value = (
        "((1,), [2.0], -2**200, float('inf'), -float('inf'), float('nan'), -0.0, None, True, 'inf ×\\n', [])"
    )
    edit(own, REFERENCE, "n // 2, n - n // 2", value)
    assert record(own, halves(own)) and not record(own, halves(own))
    assert repr(recorded_result(halves(own), [4])) == repr(eval(value))


def test_what_cannot_be_kept_is_refused(own):
    (own.root / MISTAKES).unlink()
    with pytest.raises(CourseError, match="cannot be recorded"):
        record(own, replace(halves(own), cases=(Case("odd", math.floor, refused=True),)))
    edit(own, REFERENCE, "n // 2, n - n // 2", "{n: n}")
    with pytest.raises(CourseError, match="cannot be recorded"):
        record(own, halves(own))


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (EXERCISE, '"odd", 7', '"odd", 11', "lacks one of the cases"),
        (EXERCISE, '"odd", 7', '"odd", 7.0', "lacks one of the cases"),
        ("exercises/halves.recorded", "'format': 1", "'format': 2", "cannot be read"),
        ("exercises/halves.recorded", "{'format'", "<<<<<<< HEAD\n{'format'", "cannot be read"),
        ("exercises/halves.recorded", "'cases': [", "'cases': [print(1), ", "cannot be read"),
    ],
)
def test_a_file_that_does_not_fit_gives_no_verdict(own, name, old, new, said):
    edit(own, name, old, new)
    for use in (lambda: judge(halves(own), RIGHT), lambda: load_hidden(own, halves(own), seed=1)):
        with pytest.raises(CourseError, match=f"halves.recorded {said}.*verify --record halves"):
            use()
    assert why_stale(own, halves(own)) and record(own, halves(own)) and not why_stale(own, halves(own))


def test_a_missing_file_gives_no_verdict(own, server):
    halves(own).results_file.unlink()
    assert "is missing" in why_stale(own, halves(own))
    with pytest.raises(CourseError, match="is missing"):
        judge_answer(halves(own), Answer([FILES[REFERENCE]], False, {}), server)


def test_nobody_is_graded_on_results_that_the_reference_has_left_behind(own):
    edit(own, REFERENCE, "n // 2, n - n // 2", "n - n // 2, n // 2  # The larger first.")
    assert "out of date" in why_stale(own, halves(own))
    with pytest.raises(CourseError, match=r"disagrees with kernels_ref/halves\.py"):
        load_hidden(own, halves(own), seed=1)


@pytest.mark.parametrize(("old", "new"), [("One is lost.", "One goes."), ("(n // n, n)", "(n // n, n + 1)")])
def test_a_changed_mistake_makes_the_file_stale(own, old, new):
    edit(own, MISTAKES, old, new)
    assert "out of date" in why_stale(own, halves(own))


def test_a_floats_last_digit_does_not(own):
    edit(own, REFERENCE, "n // 2, n - n // 2", "n * 0.3")
    record(own, halves(own))
    edit(own, REFERENCE, "0.3", "(0.1 + 0.2)")
    assert not record(own, halves(own))


def test_a_drawn_argument_is_judged_until_numpy_draws_another(own, monkeypatch):
    (own.root / MISTAKES).unlink()
    (own.root / REFERENCE).write_text("def halves(n):\n    return n / 2\n")
    edit(own, EXERCISE, "from tritonlab", "from tritonlab.exercises.inputs import Tensor\nfrom tritonlab")
    edit(
        own,
        EXERCISE,
        '("even", 4), Case("even", 0), Case("odd", 7), Case("odd", -1, refused=True)',
        '("drawn", Tensor((3,))),',
    )
    record(own, halves(own))
    assert judge(halves(own), in_process(lambda n: n * 0.5)).passed
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.Philox(seed)))
    with pytest.raises(CourseError, match="lacks one of the cases"):
        judge(halves(own), in_process(lambda n: n * 0.5))


def test_an_exercise_with_a_spec_needs_no_file(own):
    halves(own).results_file.unlink()
    exercise = replace(halves(own), spec=lambda n: (n // 2, n - n // 2))
    assert not record(own, exercise) and not exercise.results_file.exists()
    assert judge(exercise, RIGHT, hidden=load_hidden(own, exercise, seed=1)).score == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"mistakes": (Mistake("Wrong.", abs),)}, "belong in kernels_ref/mistakes/halves.py"),
        ({"cases": (Case("any", 1, experiment=print),)}, "needs a `spec`"),
        ({"is_kernel": True}, "has no `spec`"),
    ],
)
def test_what_needs_a_spec_is_refused_without_one(own, change, said):
    with pytest.raises(CourseError, match=said):
        replace(halves(own), **change)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("MISTAKES =", "ERRORS_ALL =", "must define `MISTAKES`"),
        ("lambda n:", "lambda n, m:", "cannot be called"),
    ],
)
def test_a_faulty_file_of_mistakes_is_named(own, old, new, said):
    edit(own, MISTAKES, old, new)
    with pytest.raises(CourseError, match=f"mistakes/halves.py .*{said}"):
        record(own, halves(own))
