"""Lesson 15's references refuse what their contracts rule out, and its matmul can replace lesson 06's."""

import pytest
import torch

from tests.answers import ROOT, solution
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises import find_exercise
from tritonlab.layout import Course
from tritonlab.references import load_reference


def half(*shape):
    return torch.ones(shape, dtype=torch.float16)


BYTES = torch.ones(2, 5, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("exercise", "args", "complaint"),
    [
        ("grouped_order", (3, 3, 0), "must be positive"),
        ("grouped_matmul", (half(3, 4), half(4, 5), 0), "group_m must be"),
        ("grouped_matmul", (half(3, 4), half(5, 4), 2), "a has 4 columns, but b has 5 rows"),
        ("grouped_matmul", (half(3, 4).float(), half(4, 5).float(), 2), "a must be torch.float16"),
        ("fused_linear", (half(3, 4), half(4, 5).T, None, True), "weight must be contiguous"),
        ("fused_linear", (half(3, 4), half(4, 5), None, True), "x has 4 columns, but weight has 5"),
        ("fused_linear", (half(3, 4), half(5, 4), half(3), True), "bias has 3 elements"),
        ("int4_matmul", (half(3, 4), BYTES.char(), half(1, 5), 32), "packed must be torch.uint8"),
        ("int4_matmul", (half(3, 2), BYTES, half(1, 5), 32), "packed holds 4 rows"),
        ("int4_matmul", (half(3, 4), BYTES, half(2, 5), 32), "scales must have shape"),
        ("int4_matmul", (half(3, 4), BYTES, half(1, 5), 48), "group_size must be"),
        ("conv2d", (half(1, 2, 4, 4), half(1, 3, 3, 3), 1, 0), "2 channels"),
        ("conv2d", (half(1, 2, 2, 4), half(1, 2, 3, 3), 1, 0), "does not fit"),
        ("conv2d", (half(1, 2, 4, 4), half(1, 2, 3, 3), 0, 0), "stride must be"),
        ("conv2d", (half(1, 2, 4, 4), half(1, 2, 3, 3), 1, -1), "padding must be"),
    ],
)
def test_reference_says_what_is_wrong_with_its_input(exercise, args, complaint):
    with pytest.raises(ValueError, match=complaint):
        load_reference(Course(ROOT), find_exercise(exercise))(*args)


def test_the_grouped_answer_may_enter_the_race_for_matmul(define):
    report = judge(find_exercise("matmul"), in_process(define(solution("grouped_matmul")).grouped_matmul))
    assert report.passed, str(report)
