"""What makes lesson 08 an exam, and the claims in its sample answer."""

import pytest
import torch

from tests.answers import solution
from tritonlab import hint
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises import find_exercise
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.widgets.views.prompts import hints_html


@pytest.mark.parametrize(
    ("exercise", "earlier", "arguments"),
    [
        ("uneven_add", "vector_add", 2),
        ("sequence_sum", "row_sum", 1),
        ("column_softmax", "softmax", 1),
        ("checked_gate", "checked_multiply", 2),
    ],
)
def test_an_earlier_answer_earns_nothing(exercise, earlier, arguments, define):
    pasted = getattr(define(solution(earlier)), earlier)
    report = judge(
        find_exercise(exercise), in_process(lambda *args: pasted(*args[:arguments])), explains=False
    )
    assert (report.status, report.score) == ("failed", 0)


def test_asking_for_a_hint_is_told_that_there_are_none(capsys):
    hint("uneven_add")
    for text in (capsys.readouterr().out, hints_html(())):
        assert "the exam, which has no hints" in text


def test_the_sample_answer_predicts_what_the_solution_does(define):
    column_softmax = define(solution("column_softmax")).column_softmax
    x = torch.linspace(-2, 2, 15, dtype=torch.float64).view(5, 3)
    assert observe(column_softmax, [x.float(), -1.0], Options()).result.eq(0).all()
    result = observe(column_softmax, [x, 1.0], Options()).result
    assert result.dtype == torch.float64
    assert 1e-10 < (result - x.softmax(0)).abs().max() < 1e-6
