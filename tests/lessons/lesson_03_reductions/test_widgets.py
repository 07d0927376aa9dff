import itertools
import re

import numpy as np
import pytest
import torch

from kernels_ref.fold_levels import fold_levels
from tritonlab.widgets.lesson_03_reductions import (
    BITS,
    draw_rounding,
    draw_tree,
    rounding_to,
    sums,
    terms,
)

ROW, NEGATIVE = (2, -1, 4), (-3, -1, -7)


def test_the_worked_example_folds_step_by_step():
    assert "Loaded: [2, −1, 4, 0]." in draw_tree(ROW, 4, "sum", "0", 0)
    assert "Step 1 leaves [1, 4]." in draw_tree(ROW, 4, "sum", "0", 1)
    assert "The sum comes out as 5." in draw_tree(ROW, 4, "sum", "0", 2)


@pytest.mark.parametrize(("op", "padding"), [("sum", "0"), ("max", "−inf")])
def test_the_tree_drawn_is_the_first_exercises_answer(op, padding):
    row = (3, 1, 4, 1, 5)
    figure = draw_tree(row, 8, op, padding, 3).partition("tl-legend")[0]
    drawn = [float(text.replace("−", "-")) for text in re.findall(r">([^<>]+)</text></g>", figure)]
    assert drawn == [value for level in fold_levels(list(row), op) for value in level]


@pytest.mark.parametrize(
    ("row", "op", "padding", "tone", "says"),
    [
        (ROW, "mean", "0", "good", "5 / 3 = 1.667"),
        (ROW, "mean", "0", "good", "block would give 5 / 4 = 1.25"),
        (ROW, "sum", "1", "bad", "It should be 5"),
        (ROW, "sum", "−inf", "bad", "comes out as −inf"),
        (ROW, "max", "not given", "bad", "The max is undefined"),
        (ROW, "max", "0", "warn", "by luck"),
        (NEGATIVE, "max", "0", "bad", "It should be −1"),
        (NEGATIVE, "max", "−inf", "good", "comes out as −1"),
        ((-2, -6, -1, -4), "max", "0", "warn", "says nothing about the padding"),
    ],
)
def test_the_verdict_on_each_padding(row, op, padding, tone, says):
    html = draw_tree(row, 4, op, padding, 2)
    assert says in html
    assert f"tl-box {tone}" in html


@pytest.mark.parametrize("dtype", BITS)
def test_running_total_rounds_as_pytorch_does(dtype):
    values = torch.tensor(terms("random", dtype)[:1024], dtype=getattr(torch, dtype))
    assert sums("random", 1024, dtype, dtype)[0][1:] == [
        total.item() for total in itertools.accumulate(values)
    ]


def test_ties_go_to_even():
    assert [rounding_to("float16")(value) for value in (2049, 2051)] == np.float16([2049, 2051]).tolist()


@pytest.mark.parametrize(("dtype", "stall"), [("float16", 2048), ("bfloat16", 256)])
def test_a_narrow_total_of_ones_stalls_where_a_tree_and_float32_do_not(dtype, stall):
    results = sums("ones", 4096, dtype, dtype)[1]
    assert (results["first to last"], results["a tree"]) == (stall, 4096)
    assert "every order gives exactly that" in draw_rounding("ones", 4096, dtype, "float32")


def test_float32_orders_differ_only_in_the_last_digits():
    results = sums("random", 4096, "float32", "float32")[1].values()
    assert 0 < max(results) - min(results) < 1e-5 * max(results)
