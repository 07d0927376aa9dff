import re

import pytest
import torch

from tritonlab.exercises import find_exercise
from tritonlab.widgets.lesson_05_rmsnorm import draw_contracts, draw_scopes, draw_traffic, outcome, stages

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
FUSED = "one fused kernel"


def test_the_stages_are_the_worked_example_in_their_scopes():
    x, residual = torch.tensor([[2.0, -1, 4]] * 2), torch.tensor([[-1.0, -4, 3], [-2, 1, -4]])
    values = stages(x, residual, torch.tensor([1, 2, 0.5]), 1e-6)
    assert values["mean square"].tolist() == [[25], [0]]
    assert values["inverse RMS"].flatten().tolist() == pytest.approx([0.2, 1000])
    assert values["out"].tolist() == [pytest.approx([0.2, -2, 0.7]), [0, 0, 0]]


@pytest.mark.parametrize(
    ("nudged", "says", "outlined"),
    [
        ("nothing", "Three scopes.", 0),
        ("x", "1 mean square and 3 of the 12 results", 3 + 2 + 3 + 3),
        # Row 3 is zero, whatever its weight.
        ("weight", "0 mean squares and 3 of the 12 results", 1 + 3),
    ],
)
def test_a_change_spreads_as_far_as_its_scope(nudged, says, outlined):
    html = draw_scopes(nudged, 1, 2, 1e-6)
    assert says in html
    assert len(re.findall(r'class="cell[^"]* focus', html)) == outlined


def test_only_eps_keeps_the_zero_row_from_nan():
    assert "NaN" not in draw_scopes("nothing", 0, 0, 1e-6)
    assert draw_scopes("nothing", 0, 0, 0.0).count(">NaN<") == 6


@pytest.mark.parametrize(
    ("plan", "returns_s", "matrices", "launches"),
    [
        ("the formula in PyTorch", False, 10, "7 launches"),
        ("add, then norm", False, 5, "2 launches"),
        ("add, then norm", True, 5, "2 launches"),
        (FUSED, False, 3, "1 launch"),
        (FUSED, True, 4, "1 launch"),
    ],
)
def test_traffic_counts_whole_matrices(plan, returns_s, matrices, launches):
    html = draw_traffic(plan, returns_s, F16, 1024)
    assert f"{(matrices * 1024 + 1) * 4096 * 2 / 1e6:.1f} MB in {launches}." in html
    assert f"read or written {matrices} times" in html


@pytest.mark.parametrize(
    ("returns_s", "dtype", "m", "ratios"),
    [
        (False, F16, 1024, ["3.33", "1.67", "1.00"]),
        (False, F32, 1024, ["3.33", "1.67", "1.00"]),
        (True, F16, 1024, ["2.50", "1.25", "1.00"]),
        (False, F16, 1, ["2.75", "1.50", "1.00"]),
    ],
)
def test_the_ratios_ignore_the_dtype_and_feel_the_weight_of_one_row(returns_s, dtype, m, ratios):
    assert re.findall(r"([\d.]+)×<", draw_traffic(FUSED, returns_s, dtype, m)) == ratios


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_rounding_once_costs_at_most_half_a_gap(dtype):
    assert all(gaps <= 0.5 for power in range(-5, 5) for gaps in outcome(10.0**power, dtype).gaps)


@pytest.mark.parametrize(("exercise", "rounded"), [("residual_rmsnorm", ""), ("add_and_rmsnorm", "s")])
def test_the_two_sides_are_the_two_exercises_contracts(exercise, rounded):
    values = outcome(1.0, F16, rounded).values
    x, residual, weight = (torch.tensor(values[name]).double() for name in ("x", "residual", "weight"))
    out = find_exercise(exercise).spec(x[None], residual[None], weight, 1e-12)[0]
    assert out.half().flatten().tolist() == values["out"]


@pytest.mark.parametrize(
    ("rounded", "dtype", "times", "says"),
    [
        ("s", F16, 1.0, "3 of 4 results differ."),
        ("s", BF16, 1.0, "2 of 4 results differ."),
        ("s", F32, 1.0, "No difference."),
        ("s", F16, 1e4, "Overflow."),
        ("s", BF16, 1e4, "2 of 4 results differ."),
        ("s * s", F16, 100.0, "Overflow."),
        ("s * s", F16, 1e-4, "Underflow."),
        ("normalised", F16, 1.0, "1 of 4 results differs."),
    ],
)
def test_the_lessons_experiments_on_rounding(rounded, dtype, times, says):
    assert f"<b>{says}</b>" in draw_contracts(rounded, dtype, times)


@pytest.mark.parametrize(("times", "says"), [(1e-5, "nothing to round"), (100.0, "hides the earlier one")])
def test_equal_results_are_put_down_to_the_right_cause(times, says):
    assert says in draw_contracts("s", torch.float16, times)


def test_a_few_bytes_are_not_shown_as_none():
    picture = draw_traffic("the formula in PyTorch", False, torch.float16, 1)
    assert ">4 bytes<" in picture
    assert ">0.0 kB<" not in picture
