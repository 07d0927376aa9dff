"""Hidden cases trust the references, so the references are tested against the specs."""

from dataclasses import replace

import pytest

from tests.answers import ROOT, solution
from tritonlab.checking.judge import in_process, judge
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import all_exercises
from tritonlab.layout import Course
from tritonlab.references import load_reference

COURSE = Course(ROOT)
every_exercise = pytest.mark.parametrize("exercise", all_exercises().values(), ids=all_exercises())


@pytest.mark.slow
@every_exercise
def test_reference_meets_the_spec_on_visible_and_hidden_cases(exercise, define):
    """`make test` leaves this out: there, each lesson's hidden tests compare its solutions with the references."""
    hidden = load_hidden(COURSE, exercise, seed=2).cases
    # With no spec, the lesson's own solution is the second opinion.
    spec = exercise.spec or getattr(define(solution(exercise.id)), exercise.id)
    everything = replace(exercise, spec=spec, cases=(*exercise.cases, *hidden))
    report = judge(everything, in_process(load_reference(COURSE, exercise)))
    assert report.passed, str(report)


@every_exercise
def test_hidden_cases_add_to_the_groups_that_students_see(exercise):
    hidden = load_hidden(COURSE, exercise, seed=1).cases
    assert {case.group for case in hidden} == {case.group for case in exercise.cases}
    assert all(len(case.args) == len(exercise.parameters) for case in (*hidden, *exercise.cases))


@every_exercise
def test_hidden_cases_follow_the_seed(exercise):
    def sizes(seed):
        return [case.size for case in load_hidden(COURSE, exercise, seed).cases]

    assert sizes(1) == sizes(1)
    assert any(sizes(1) != sizes(seed) for seed in (2, 3))
