import itertools

import pytest

from tritonlab.widgets.lesson_08_checkpoint import LAUNCHES, audit, draw_audit

WIDTHS, LAYOUTS, ORDERS = range(4, 11), ("contiguous", "a slice"), ("forwards", "backwards")


def runs(launch, memory):
    return [audit(launch, n, x, memory, order) for n, x, order in itertools.product(WIDTHS, LAYOUTS, ORDERS)]


def faults(run):
    return {state: run.offsets(state) for state in ("unwritten", "twice", "stray") if run.offsets(state)}


@pytest.mark.parametrize("launch", LAUNCHES)
def test_every_launch_matches_pytorch_as_the_widget_starts(launch):
    assert "The comparison passes." in draw_audit(launch, 8, "contiguous", "zeros", "forwards")


@pytest.mark.parametrize(
    ("launch", "n", "layout", "found"),
    [
        ("A", 5, "contiguous", {"unwritten": [4, 9, 14]}),
        ("C", 6, "contiguous", {"twice": [6, 7, 12, 13], "stray": [18, 19]}),
        ("D", 4, "contiguous", {}),
        ("D", 4, "a slice", {"unwritten": [4, 5, 10, 11], "stray": [12, 13, 14, 15]}),
        ("E", 4, "contiguous", {"unwritten": [2, 5, 8, 11]}),
    ],
)
def test_each_fault_leaves_its_own_pattern(launch, n, layout, found):
    assert faults(audit(launch, n, layout, "zeros", "forwards")) == found


def test_only_b_is_sound():
    assert [launch for launch in LAUNCHES if not any(map(faults, runs(launch, "NaN")))] == ["B"]


@pytest.mark.parametrize(("launch", "memory"), [("A", "an old result"), ("C", "NaN"), ("E", "zeros")])
def test_a_fault_can_pass_the_comparison(launch, memory):
    assert any(faults(run) and not any(run.wrong) for run in runs(launch, memory))


def test_nan_exposes_every_unwritten_element():
    for launch in LAUNCHES:
        for run in runs(launch, "NaN"):
            assert all(run.wrong[offset] for offset in run.offsets("unwritten"))


def test_zeros_mend_only_e():
    assert [launch for launch in LAUNCHES if not any(any(r.wrong) for r in runs(launch, "zeros"))] == [
        "B",
        "E",
    ]


def test_the_order_of_the_programs_decides_a_race():
    forwards, backwards = (draw_audit("C", 6, "contiguous", "NaN", order) for order in ORDERS)
    assert "The comparison passes." in forwards
    assert "Different from PyTorch&#x27;s: 2 values." in backwards
    for html in (forwards, backwards):
        assert "Written more than once: 4 elements. Written beyond the end: 2 elements." in html
