import numpy as np
import pytest
import torch
from torch.nn import functional

from tritonlab.widgets.lesson_15_fast_matmul import (
    BY_AXES,
    BY_OFFSET,
    IMAGE,
    SIDE,
    STEPS,
    WINDOW,
    draw_nibbles,
    draw_order,
    draw_patches,
    fetches,
    patch_lanes,
    quantise,
    total_fetched,
)

GROUPS = range(1, SIDE + 1)


@pytest.mark.parametrize(("group_m", "strips"), [(1, 17), (4, 8), (16, 17)])
def test_the_first_wave_fetches_the_strips_that_the_question_counts(group_m, strips):
    assert len(fetches(group_m, 16, 48)[0]) == strips * STEPS


def test_row_major_order_finds_nothing_in_a_cache_smaller_than_b():
    assert {len(wave) for wave in fetches(1, 16, 48)} == {17 * STEPS}


def test_a_group_keeps_its_strips_of_a_until_it_ends():
    matrices = [{matrix for matrix, _, _ in wave} for wave in fetches(4, 16, 48)[:5]]
    assert matrices == [{"A", "B"}, {"B"}, {"B"}, {"B"}, {"A", "B"}]
    assert "4 strips of A and 4 of B, which is 32 tiles, and fetches 16" in draw_order(4, 16, 48, 1)


@pytest.mark.parametrize(
    ("at_once", "capacity", "best"), [(16, 24, 4), (16, 48, 8), (16, 80, 1), (64, 24, 8)]
)
def test_the_best_group_follows_the_card(at_once, capacity, best):
    assert min(GROUPS, key=lambda group_m: total_fetched(group_m, at_once, capacity)) == best


def test_order_does_not_matter_when_the_inputs_fit_in_the_cache():
    assert {total_fetched(group_m, 16, 128) for group_m in GROUPS} == {2 * SIDE * STEPS}


def test_quantising_errs_by_at_most_half_a_scale():
    weights = np.random.default_rng(0).normal(size=64)
    codes, scales = quantise(weights, 8)
    assert 1 <= codes.min() <= codes.max() <= 15
    assert (np.abs((codes - 8) * scales.repeat(8) - weights) <= scales.repeat(8) / 2).all()


def test_the_first_byte_is_the_one_packed_by_hand():
    even, odd = (draw_nibbles(8, False, row) for row in (0, 1))
    assert "0x1B" in even
    assert "(11 − 8) × 0.100 = 0.30" in even
    assert "(1 − 8) × 0.100 = −0.70" in odd


def test_small_groups_confine_an_outlier():
    assert "12 weights came back as 0" in draw_nibbles(16, True, 0)
    assert " 2 weights came back as 0" in draw_nibbles(4, True, 0)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("padding", [0, 1])
def test_the_patch_matrix_is_pytorchs(stride, padding):
    unfolded = functional.unfold(torch.tensor(IMAGE).float(), WINDOW, padding=padding, stride=stride)
    assert patch_lanes(stride, padding, BY_AXES)[0].tolist() == unfolded.T.tolist()


def test_a_mask_on_the_offset_spoils_only_the_sides_and_only_with_padding():
    values, is_padding = patch_lanes(1, 1, BY_OFFSET)
    spoilt = (values * is_padding).any(axis=1).reshape(4, 5)
    assert spoilt.tolist() == [[True, False, False, False, True]] * 4
    assert "neighbouring row" in draw_patches(1, 1, BY_OFFSET, (0, 0))
    assert "neighbouring row" not in draw_patches(1, 0, BY_OFFSET, (0, 0))
