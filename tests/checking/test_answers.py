"""The checker against right and wrong answers to every exercise. `--thorough` leaves no case out."""

import pytest

from tests.answers import ROOT, all_variants, assert_verdict, solution
from tritonlab.checking.judge import in_process, judge
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import all_exercises, find_exercise
from tritonlab.layout import Course
from tritonlab.references import load_mistakes
from tritonlab.widgets.views.report import report_html

#: An answer to one of these can take a minute to judge.
COSTLY = ("metropolis_step", "metropolis_chain")


def marks(exercise):
    """An experiment calls an answer dozens of times, which is too slow for `make test`."""
    return [pytest.mark.slow] if any(case.experiment for case in find_exercise(exercise).cases) else []


def variants(*, right):
    return [
        pytest.param(exercise, variant, id=f"{exercise}: {variant.name}", marks=marks(exercise))
        for exercise, listed in all_variants().items()
        for variant in listed
        if (variant.kind is None) == right
    ]


def stands_for_its_kind(exercise, variant):
    """The last right answer, and the last wrong one with each kind of finding."""
    return variant is [other for other in all_variants()[exercise] if other.kind == variant.kind][-1]


def skip_if_costly(exercise, variant, config):
    is_spare = exercise in COSTLY and not stands_for_its_kind(exercise, variant)
    if is_spare and not config.getoption("thorough"):
        pytest.skip("runs under `make test-answers`")


@pytest.mark.parametrize("exercise", all_exercises().values(), ids=all_exercises())
def test_every_exercise_has_enough_answers(exercise):
    kinds = [variant.kind for variant in all_variants()[exercise.id]]
    assert kinds.count(None) >= (3 if exercise.is_kernel else 1)
    assert len(kinds) - kinds.count(None) >= (6 if exercise.is_kernel else 3)


@pytest.mark.parametrize(("exercise", "variant"), variants(right=True))
def test_right_answer_earns_full_marks(exercise, variant, define, pytestconfig):
    skip_if_costly(exercise, variant, pytestconfig)
    task, function = find_exercise(exercise), getattr(define(variant.apply(solution(exercise))), exercise)
    is_graded = stands_for_its_kind(exercise, variant) or pytestconfig.getoption("thorough")
    hidden = load_hidden(Course(ROOT), task, seed=1) if is_graded else None
    report = judge(task, in_process(function), hidden=hidden, target=80)
    assert (report.status, report.score) == ("passed", 1.0), str(report)


@pytest.mark.parametrize(("exercise", "variant"), variants(right=False))
def test_wrong_answer_is_named_by_the_visible_check(exercise, variant, define, pytestconfig):
    skip_if_costly(exercise, variant, pytestconfig)
    task, function = find_exercise(exercise), getattr(define(variant.apply(solution(exercise))), exercise)
    # Later cases can change the first finding only by naming a known mistake.
    mistakes = load_mistakes(Course(ROOT), task)
    names_a_mistake = variant.says and any(variant.says in mistake.explanation for mistake in mistakes)
    goes_on = names_a_mistake or pytestconfig.getoption("thorough")
    report = judge(task, in_process(function), stop_at_fault=not goes_on)
    assert_verdict(variant, report)
    assert report.score < 1
    assert f'data-kind="{variant.kind}"' in report_html(report)
