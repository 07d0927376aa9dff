"""The checker against right and wrong answers to every exercise."""

import pytest

from tests.answers import ROOT, all_variants, assert_verdict, solution
from tritonlab.checking.judge import in_process, judge
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import all_exercises, find_exercise
from tritonlab.layout import Course
from tritonlab.widgets.views.report import report_html

VARIANTS = all_variants()


def is_quick(exercise, variant):
    """`make test` tries each kind of finding once for a kernel. Its solution and reference are the right answers."""
    task = find_exercise(exercise)
    if not task.is_kernel:
        return True
    if variant.kind is None or any(case.experiment for case in task.cases):
        return False
    return variant is [other for other in VARIANTS[exercise] if other.kind == variant.kind][-1]


def variants(*, right):
    return [
        pytest.param(
            exercise,
            variant,
            id=f"{exercise}: {variant.name}",
            marks=[] if is_quick(exercise, variant) else pytest.mark.slow,
        )
        for exercise, listed in VARIANTS.items()
        for variant in listed
        if (variant.kind is None) == right
    ]


@pytest.mark.parametrize("exercise", all_exercises().values(), ids=all_exercises())
def test_every_exercise_has_enough_answers(exercise):
    kinds = [variant.kind for variant in VARIANTS[exercise.id]]
    assert kinds.count(None) >= (3 if exercise.is_kernel else 1)
    assert len(kinds) - kinds.count(None) >= (6 if exercise.is_kernel else 3)


@pytest.mark.parametrize(("exercise", "variant"), variants(right=True))
def test_right_answer_earns_full_marks(exercise, variant, define):
    task, function = find_exercise(exercise), getattr(define(variant.apply(solution(exercise))), exercise)
    report = judge(task, in_process(function), hidden=load_hidden(Course(ROOT), task, seed=1), target=80)
    assert (report.status, report.score) == ("passed", 1.0), str(report)


@pytest.mark.parametrize(("exercise", "variant"), variants(right=False))
def test_wrong_answer_is_named_by_the_visible_check(exercise, variant, define):
    task, function = find_exercise(exercise), getattr(define(variant.apply(solution(exercise))), exercise)
    report = judge(task, in_process(function), explains=False)
    assert_verdict(variant, report)
    assert report.score < 1
    assert f'data-kind="{variant.kind}"' in report_html(report)
