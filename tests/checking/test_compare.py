from dataclasses import replace

import pytest
import torch

from tritonlab.checking.compare import Expectation, compare, from_spec
from tritonlab.checking.wording import describe_argument
from tritonlab.exercises import find_exercise
from tritonlab.exercises.inputs import FLOATS
from tritonlab.runtime.outcome import Opaque
from tritonlab.widgets.views.report import _mismatch_html


def kind_of(got, exercise, *args):
    finding, _ = compare(got, from_spec(find_exercise(exercise), list(args)))
    return finding and finding.kind


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e4])
def test_tolerance_follows_dtype_and_scale(dtype, scale):
    x = torch.full((3,), scale, dtype=dtype)
    assert kind_of(x + x, "vector_add", x, x) is None
    assert kind_of((x + x) * (1 + 4 * torch.finfo(dtype).eps), "vector_add", x, x) == "wrong-value"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [2.0**-14, 1.0, 1024.0])
def test_rounding_once_allows_only_the_nearest_number_or_a_references_neighbour(dtype, scale):
    exercise, gap = replace(find_exercise("vector_add"), rounds_once=True), scale * torch.finfo(dtype).eps
    x = torch.tensor([1.5 * scale], dtype=dtype)

    def passes(gaps, slack):
        return compare(x, Expectation(exercise, [x, x], x.double() + gaps * gap, slack))[0] is None

    assert [passes(0.5, slack=1), passes(0.51, slack=1)] == [True, False]
    assert [passes(1, slack=2), passes(2, slack=2)] == [True, False]


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_nan_and_infinity_never_pass(value):
    x = torch.ones(2)
    assert kind_of(torch.tensor([2, value]), "vector_add", x, x) == "wrong-value"


@pytest.mark.parametrize(
    ("got", "kind"),
    [
        ([[0, 3]], None),
        ([(0.0, 3.0)], "wrong-dtype"),
        ([(0, 4)], "wrong-value"),
        (Opaque("generator"), "wrong-shape"),
    ],
)
def test_plain_python_results(got, kind):
    assert kind_of(got, "block_ranges", 3, 16) == kind


@pytest.mark.parametrize(
    ("values", "shown"),
    [([0.123456, 1.0, 1 - 2**-24], "[0.1235, 1, 0.99999994]"), ([0.0] * 8 + [1 - 2**-24], "0 to 0.99999994")],
)
def test_an_input_just_below_one_is_not_shown_as_one(values, shown):
    assert describe_argument("u", torch.tensor(values)).endswith(shown)


def test_a_large_input_is_described_by_its_range():
    assert describe_argument("x", torch.arange(100.0)).endswith("values from 0 to 99")
    assert describe_argument("x", torch.full((100,), 7.0)).endswith("every value 7")


@pytest.mark.parametrize(
    ("first_expected", "first_got", "quoted"),
    [
        (1e-30, 2.5e-31, "[1, 30] is 0.25, and should be 1"),
        (0.01, 0.0025, "[0, 0] is 0.0025, and should be 0.01"),
        (0.0, 1e-30, "[0, 0] is 1e-30, and should be 0"),
        (1e-30, 0.5, "[0, 0] is 0.5, and should be 1e-30"),
        (1e-30, float("nan"), "[0, 0] is nan, and should be 1e-30"),
    ],
)
def test_a_gross_error_is_not_shown_by_an_element_too_tiny_to_matter(first_expected, first_got, quoted):
    expected, got = torch.zeros(2, 40), torch.zeros(2, 40)
    expected[0, 0], got[0, 0] = first_expected, first_got
    expected[1, 30], got[1, 30] = 1, 0.25
    finding, mismatch = compare(got, from_spec(find_exercise("vector_add"), [expected, expected * 0]))
    assert finding.explanation.startswith(f"Element {quoted}.")
    picture = _mismatch_html(mismatch)
    assert f"around element {quoted.partition(' is')[0]}" in picture
    assert (">0.25<" in picture) == quoted.startswith("[1, 30]")


def test_a_wrong_result_with_no_axes_is_quoted_and_drawn():
    x = torch.tensor(2.0)
    finding, mismatch = compare(x, from_spec(find_exercise("vector_add"), [x, x]))
    assert "is 2, and should be 4." in finding.explanation
    assert ">4<" in _mismatch_html(mismatch)
