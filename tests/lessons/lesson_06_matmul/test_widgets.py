import re

import numpy as np
import pytest
import torch

from kernels_ref.tile_steps import tile_steps
from tritonlab.exercises.lesson_06_matmul.tile_steps import EXAMPLE_A, EXAMPLE_B
from tritonlab.widgets.lesson_06_matmul import (
    FORMATS,
    NO_MASK,
    NO_OTHER,
    PADDED,
    draw_accumulator,
    draw_formats,
    draw_steps,
    load_tile,
    rounding_errors,
    steps_widget,
)


def accumulator_drawn(html):
    return re.findall(r">([^<>]+)</text>", html.partition("acc now")[0].rpartition(">=</text>")[2])


def test_the_worked_example_has_nine_programs_of_three_steps():
    view = steps_widget().view({})
    counts = {control["name"]: control["count"] for control in view["controls"]}
    assert (counts["program"], counts["step"]) == (9, 3)
    assert "3 × 3 = 9 programs" in view["html"]


def test_the_last_tile_has_one_real_row_column_and_term():
    html = draw_steps(2, 3, 2, (2, 2), 2, PADDED)
    assert "1 of 2 along M, 1 of 3 along N, 1 of 2 along K" in html
    assert "stores 1 element." in html
    assert accumulator_drawn(html) == ["20", "0", "0", "0", "0", "0"]


@pytest.mark.parametrize("blocks", [(2, 3, 2), (5, 4, 3), (1, 5, 1)])
def test_the_accumulator_drawn_is_the_first_exercises_answer(blocks):
    for program in np.ndindex(-(-5 // blocks[0]), -(-7 // blocks[1])):
        for step, acc in enumerate(tile_steps(EXAMPLE_A, EXAMPLE_B, program, blocks)):
            drawn = accumulator_drawn(draw_steps(*blocks, program, step, PADDED))
            assert drawn == [str(value) for row in acc for value in row]


def test_with_no_mask_along_k_a_tile_runs_on_into_the_next_row():
    tile = load_tile("A", (0, 4), (2, 2), NO_MASK)
    assert tile.values[:, 1].tolist() == [EXAMPLE_A[1][0], EXAMPLE_A[2][0]]
    assert tile.stray.tolist() == [[False, True]] * 2


@pytest.mark.parametrize("edge", [NO_OTHER, NO_MASK])
def test_a_fault_beyond_k_spoils_a_whole_tile_unless_the_block_divides_k(edge):
    for block_k in range(1, 6):
        drawn = accumulator_drawn(draw_steps(2, 3, block_k, (0, 0), 4 // block_k, edge))
        assert drawn.count("?") == (0 if block_k in (1, 5) else 6)


def test_the_bits_drawn_are_each_formats_own():
    assert [form.bits(torch.tensor(-1.5)) for form in FORMATS] == [
        "1" + "01111111" + "1" + "0" * 22,
        "1" + "01111111" + "1" + "0" * 9,
        "1" + "01111" + "1" + "0" * 9,
        "1" + "01111111" + "1" + "0" * 6,
    ]


@pytest.mark.parametrize(
    ("number", "held"),
    [
        ("1/3", ["0.33333334", "0.33325195", "0.33325195", "0.33398438"]),
        ("1.0009", ["1.0009", "1", "1.0009766", "1"]),
        ("2047", ["2047", "2047", "2047", "2048"]),
        ("2049", ["2049", "2048", "2048", "2048"]),
        ("1e6", ["1000000", "999936", "inf", "999424"]),
    ],
)
def test_tf32_truncates_where_the_others_round(number, held):
    assert re.findall(r'class="mono[^"]*">([^<]+)<', draw_formats(number)) == held


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("values", ["random", "rise and fall"])
def test_early_rounding_shows_only_with_several_steps(dtype, values):
    assert all(errors.max() < 0.51 for errors in rounding_errors(dtype, values, 128, 128).values())
    once, partials, totals = rounding_errors(dtype, values, 1024, 16).values()
    assert once.max() < 0.6
    assert partials.max() > 1
    assert once.median() < partials.median() < totals.median()


def test_a_float16_running_total_overflows_where_the_result_fits():
    once, _, totals = rounding_errors(torch.float16, "rise and fall, × 20", 256, 16).values()
    assert once.isfinite().all()
    assert totals.isinf().all()
    assert ">inf<" in draw_accumulator(torch.float16, "rise and fall, × 20", 256, 16)
    assert ">inf<" not in draw_accumulator(torch.bfloat16, "rise and fall, × 20", 256, 16)
