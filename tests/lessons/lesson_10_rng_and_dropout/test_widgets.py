import re

import numpy as np
import pytest

from tritonlab.runtime import philox
from tritonlab.widgets import lesson_10_rng_and_dropout as lesson


def kept(**settings):
    html = lesson.draw_mask(**{"seed": 42, "p": 0.5, "block": 8, "counters": "offsets", **settings})
    return [radius == "5" for radius in re.findall(r'<circle [^>]* r="([\d.]+)"', html)]


def test_ten_rounds_give_the_numbers_of_tl_rand():
    assert re.findall(r'mono">([\d.]+)', lesson.draw_rounds(10, "counter"))[:4] == [
        "0.7741", "0.0246", "0.3483", "0.5408",
    ]  # fmt: skip


@pytest.mark.parametrize("vary", ["counter", "seed"])
def test_five_rounds_are_the_first_to_change_half_the_bits(vary):
    mixed = [abs(lesson.share_of_bits_changed(rounds, vary) - 0.5) < 0.01 for rounds in range(11)]
    assert mixed == [False] * 5 + [True] * 6


def test_the_mask_follows_the_seed_and_p_but_not_the_block():
    assert kept()[:4] == [True, False, False, True]
    assert kept(block=4) == kept(block=32) != kept(seed=43)
    assert all(np.array(kept(p=0.75)) <= kept())


def test_lane_numbers_repeat_the_first_block():
    assert kept(counters="lane numbers") == kept()[:8] * 4


def test_each_bad_scheme_has_the_symptom_that_it_is_given():
    lanes, pid, offset, lcg = (lesson.masks_of(scheme, 0) for _, scheme, _ in lesson.SCHEMES.values())
    assert (lanes[:, 8:] == lanes[:, :-8]).all()
    assert (pid[1:, :-8] == pid[:-1, 8:]).all()
    assert (offset[1:, :-1] == offset[:-1, 1:]).all()
    assert (lcg[1:] == lcg[:-1]).mean() > 0.95


@pytest.mark.parametrize("first_seed", [0, 31, 63])
def test_a_shifted_copy_tells_bad_seeding_from_good(first_seed):
    assert lesson.best_guess(lesson.masks_of(philox.rand, first_seed)) < 0.65
    for _, scheme, _ in lesson.SCHEMES.values():
        assert lesson.best_guess(lesson.masks_of(scheme, first_seed)) > 0.95
