import re

import numpy as np
import pytest
import torch

from tritonlab.widgets.lesson_14_attention import (
    KEYS,
    NO_GUARD,
    NO_RESCALING,
    QUERIES,
    RIGHT,
    ROWS,
    SCORES,
    VALUES,
    N,
    Tiling,
    contributors,
    draw_normaliser,
    draw_tiles,
    running_state,
)

SIZES = (1, 2, 4, 8)


def ends_right(row, size, update):
    return "which is right" in draw_normaliser(row, size, 8 // size - 1, update)


@pytest.mark.parametrize("update", [RIGHT, NO_RESCALING])
@pytest.mark.parametrize("row", ROWS)
def test_the_bars_add_up_to_the_sum_at_every_step(row, update):
    for step in range(4):
        html = draw_normaliser(row, 2, step, update)
        terms = [float(text) for text in re.findall(r'text-anchor="middle" class="small">([\d.]+)<', html)]
        assert len(terms) == 2 * (step + 1)
        assert sum(terms) == pytest.approx(float(re.search(r"The sum is ([\d.]+),", html)[1]), abs=0.005)


def test_the_right_update_is_right_everywhere():
    assert all(ends_right(row, size, RIGHT) for row in ROWS for size in SIZES)


def test_a_falling_row_or_a_single_block_hides_the_missing_rescaling():
    assert [row for row in ROWS if ends_right(row, 2, NO_RESCALING)] == ["falling"]
    assert [size for size in SIZES if all(ends_right(row, size, NO_RESCALING) for row in ROWS)] == [8]


def test_the_missing_guard_shows_only_if_the_first_block_is_all_minus_infinity():
    assert [size for size in SIZES if ends_right("starts with −inf", size, NO_GUARD)] == [4, 8]
    assert "The sum is NaN" in draw_normaliser("starts with −inf", 2, 3, NO_GUARD)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("length", [1, 5, N])
def test_the_last_step_reaches_pytorchs_attention(length, causal):
    tiling = Tiling(3, length, causal)
    scores = torch.tensor(SCORES).double().masked_fill(torch.arange(N) >= length, -np.inf)
    if causal:
        scores += torch.full((N, N), -np.inf).triu(1)
    for query, expected in enumerate(scores.softmax(1).numpy() @ VALUES):
        _, total, acc = running_state(tiling, query, 3 * tiling.steps(query // 3))
        assert acc / total == pytest.approx(expected)


@pytest.mark.parametrize(
    ("causal", "length", "block", "tiles"),
    [(False, N, 3, "16 of 16"), (True, N, 6, "3 of 4"), (True, N, 2, "21 of 36"), (True, 5, 3, "7 of 16")],
)
def test_hidden_tiles_are_skipped(causal, length, block, tiles):
    assert f"{tiles} tiles" in draw_tiles(causal, length, block, 0, 0)


def test_each_way_of_sharing_the_tiles_finishes_one_side():
    alone, tiling = [{0}, {1}, {2}, {3}], Tiling(3, N, True)
    assert contributors(tiling, QUERIES) == (alone, [{0, 1, 2, 3}, {1, 2, 3}, {2, 3}, {3}])
    assert contributors(tiling, KEYS) == ([{0}, {0, 1}, {0, 1, 2}, {0, 1, 2, 3}], alone)
