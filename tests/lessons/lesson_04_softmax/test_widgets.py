import math

import pytest
import torch

from tritonlab.widgets.lesson_04_softmax import draw_shift, draw_softmax, exponent_range, trace

TRUE = [0.0900306, 0.2447285, 0.6652410]
every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])


@pytest.mark.parametrize("shift", [-20, 0, 3, 50])
def test_a_shift_cancels(shift):
    assert trace([1, 2, 3], shift, torch.float32).result == pytest.approx(TRUE, rel=1e-5)


def test_the_maximum_makes_every_exponent_nonpositive_but_does_not_normalise():
    run = trace([1001, 1002, 1003], 1003, torch.float32)
    assert run.exponents == [-2, -1, 0]
    assert run.total == pytest.approx(1.5032, abs=1e-4)


def test_zero_padding_adds_to_the_denominator_and_minus_infinity_does_not():
    plain, zero, neutral = (trace([1, 2, 3], 3, torch.float32, pad) for pad in ([], [0], [-math.inf]))
    assert "z = x − 3" in draw_softmax((1, 2, 3), 0, "max", 0, torch.float32)
    assert zero.total - plain.total == pytest.approx(math.exp(0 - 3), rel=1e-4)
    assert zero.wrong == [True] * 3
    assert (neutral.total, neutral.result) == (plain.total, [*plain.result, 0])


@every_dtype
def test_the_range_drawn_is_where_exp_works(dtype):
    low, high = exponent_range(dtype)
    below, lowest, highest, above = torch.tensor([low - 1, low + 1, high - 1, high + 1], dtype=dtype).exp()
    assert below == 0 < lowest < highest < above == math.inf


@every_dtype
def test_the_right_kernel_is_always_called_right(dtype):
    for logits in [(1, 2, 3), (1, 2, 3, 4), (2, -1, 3, 0, 1)]:
        for add in (-20_000, -1000, -110, -5, 0, 10, 90, 1000):
            assert "<b>Right.</b>" in draw_softmax(logits, add, "max", -math.inf, dtype)


@pytest.mark.parametrize(
    ("add", "shift", "padding", "dtype", "says"),
    [
        (0, "max", 0, torch.float32, "It adds 0.0498 to the sum, so the stored values add up to 0.96794"),
        (20, "max", 0, torch.float32, "Right, by luck."),
        (-20_000, "max", -10_000, torch.float32, "larger than every real logit"),
        (10, "none", -math.inf, torch.float32, "Right."),
        (10, "none", -math.inf, torch.float16, "Overflow."),
        (-1000, "none", -math.inf, torch.float32, "Underflow."),
    ],
)
def test_the_lessons_experiments_on_padding(add, shift, padding, dtype, says):
    assert says in draw_softmax((1, 2, 3), add, shift, padding, dtype)


@pytest.mark.parametrize(
    ("logits", "shift", "says"),
    [
        ((100, 101, 102), 0, "Overflow."),
        ((100, 101, 102), 102, "Right."),
        ((100, 101, 102), 240, "Underflow."),
        ((10, 110, 210), 110, "Overflow."),
        ((10, 110, 210), 210, "Right."),
    ],
)
def test_the_lessons_experiments_on_shifts(logits, shift, says):
    assert says in draw_shift(logits, torch.float32, shift)
