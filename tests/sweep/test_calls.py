"""The shapes that a user's three functions may take. No kernel is needed to judge these."""

import functools
import re

import pytest
import torch

from tritonlab.layout import CourseError
from tritonlab.sweep.judge import sweep
from tritonlab.testing import assert_matches


def vector(n=8, dtype=torch.float32):
    return (torch.randn(n, dtype=dtype),)


def few(f, g, make=vector, **choices):
    return sweep(f, g, make, **{"n": [3, 8]} | choices)


def twice(x):
    return 2 * x


def test_integers_flags_and_dtype_are_swept_and_the_rest_is_named_as_untried():
    seen = []

    def make(n=8, flag=True, axis=0, eps=1e-5, dtype=torch.bfloat16):
        seen.append((n, flag, axis, dtype))
        return torch.randn(n, dtype=dtype)

    report = assert_matches(twice, against=twice, inputs=make)
    sizes, flags, axes, dtypes = map(set, zip(*seen, strict=True))
    assert sizes >= {1, 2, 3, 8, 63, 64, 65, 1025} and flags == {True, False} and axes == {0}
    assert dtypes == {torch.float32, torch.float16, torch.bfloat16}
    assert "No kernel was launched" in report.note and "other values of `axis` and `eps`" in report.untried


def test_listed_values_are_the_only_ones():
    seen = set()

    def make(n=8, dtype=torch.float32):
        seen.add((n, dtype))
        return vector(n, dtype)

    report = sweep(twice, twice, make, n=(5, 70), dtype="float16")
    assert seen == {(5, torch.float16), (70, torch.float16)}
    assert "float32 and bfloat16" in report.untried


def test_listed_values_that_look_alike_are_all_tried():
    assert not sweep(torch.abs, torch.relu, lambda x=None: x, x=[torch.ones(2), -torch.ones(2)]).passed


def test_each_listed_value_is_tried_even_if_not_each_combination():
    def make(a=1, b=1):
        return torch.tensor([a, b])

    report = sweep(lambda x: x * (x[0] != 57), lambda x: x + 0, make, a=range(100), b=range(100))
    assert "a=57" in report.failure.arguments[0]
    assert any("of the 10,000 combinations" in what for what in report.untried)


@pytest.mark.parametrize(
    ("make", "choices"),
    [
        (lambda n=8: (torch.randn(n), {"by": 3}), {}),
        (lambda n=8: ((torch.randn(n),), {"by": 3}), {}),
        (lambda n=8: {"x": torch.randn(n), "by": 3}, {}),
        (vector, {"by": [2, 3]}),
    ],
)
def test_keywords(make, choices):
    def g(x, *, by=2):
        return by * x

    assert few(lambda x, *, by=2: x * by, g, make, **choices).passed
    assert "`by` = 3" in str(few(lambda x, *, by=2: x * 2, g, make, **choices))


def test_tensors_within_arguments_and_results_are_named():
    def make(n=8):
        return [torch.randn(n), torch.randn(n)], {"scale": torch.randn(n)}

    def g(parts, options):
        return {"sum": parts[0] + parts[1], "count": len(parts[0]), "scaled": parts[0] * options["scale"]}

    def f(parts, options):
        return dict(reversed(g(parts, options).items())) | {"scaled": parts[1] * options["scale"]}

    assert few(g, g, make).passed
    report = few(f, g, make)
    assert "result `['scaled']`" in report.findings[0].title and "`options_scale`" in str(report)


@pytest.mark.parametrize(
    ("f", "kind", "said"),
    [
        (lambda x: None, "wrong-shape", "Is the `return` missing?"),
        (lambda x: (2 * x, x), "wrong-shape", "returns 1 tensor, and this returned 2 tensors"),
        (lambda x: 2 * x[1:], "wrong-shape", "should have (3,)"),
        (lambda x: 2 * x.double(), "wrong-dtype", "should be float32"),
        (lambda x: x.mul_(2), "input-modified", "Changes the input `x`"),
        (lambda x: x * float("nan"), "wrong-value", "is nan"),
        (lambda x: x[100], "error", "IndexError"),
    ],
)
def test_a_wrong_function(f, kind, said):
    finding = few(f, twice).findings[0]
    assert finding.kind == kind and said in finding.message


def test_working_in_place_is_held_to_what_the_reference_does():
    def g(x):
        return x.mul_(2)

    def silent(x):
        x += x

    assert few(g, g).passed and few(silent, g).passed and few(g, silent).passed
    assert "updated `x`" in few(twice, g).findings[0].title
    assert few(g, g, gradients=True).passed


def test_the_reference_runs_in_float64_whatever_it_converts_to_or_holds():
    layer, seen = torch.nn.Linear(8, 2), set()

    def g(x):
        hidden = layer(x.float().cpu()) + torch.arange(2) / 3
        seen.add(hidden.dtype)
        return hidden.to(torch.float16)

    report = sweep(g, g, lambda: torch.randn(8))
    assert report.passed and seen == {torch.float32, torch.float64} and layer.weight.dtype == torch.float32
    assert torch.get_default_dtype() == torch.float32


def test_a_reference_that_reads_bits_is_its_own_truth():
    def g(x):
        return x.view(torch.int32) >> 23

    report = few(g, g, dtype=torch.float32)
    assert report.passed and any("in float64" in what for what in report.untried)
    assert not few(lambda x: g(x) + 1, g, dtype=torch.float32).passed


def test_the_dtypes_own_lowest_number_is_not_taken_for_an_error_of_the_reference():
    def g(x):
        return x.masked_fill(x < 0, torch.finfo(x.dtype).min)

    assert few(g, g).passed
    assert not any(group.passed for group in few(lambda x: x + 0, g).groups)
    assert not any(group.passed for group in few(lambda x: torch.where(x < 0, g(x), 1.2 * x), g).groups)


def test_equal_values_may_come_in_any_order_unless_they_are_whole_numbers():
    def last_first(x):
        values, places = x.flip(1).sort(descending=True, stable=True)
        return values[:, :4], x.shape[1] - 1 - places[:, :4]

    def g(x):
        return x.topk(4)

    assert sweep(last_first, g, lambda: torch.randn(200, 2000, dtype=torch.bfloat16)).passed
    assert not sweep(last_first, g, lambda: torch.randint(3, (4, 50)).bfloat16()).passed
    assert not sweep(
        lambda x: (g(x)[0], g(x)[1].flip(1)), g, lambda: torch.randn(4, 50, dtype=torch.bfloat16)
    ).passed


def test_many_rows_of_a_few_elements_are_tried_in_every_dtype():
    def floored(x):
        return x.amax(1).clamp(min=0 if x.shape[1] == 3 and len(x) > 30 else -100)

    report = sweep(floored, lambda x: x.amax(1), lambda m=2, n=64, dtype=None: torch.randn(m, n, dtype=dtype))
    assert [group.passed for group in report.groups] == [False] * 3


def test_inputs_may_be_made_for_cuda():
    def make(n=8):
        generator = torch.Generator(device="cuda").manual_seed(n)
        return torch.nn.Linear(n, 2).cuda(), torch.randn(n, device="cuda", generator=generator)

    real = torch.Generator
    assert few(lambda layer, x: layer(x), lambda layer, x: layer.weight @ x + layer.bias, make).passed
    assert torch.Generator is real


def test_nan_and_infinity_must_be_where_the_reference_has_them():
    assert few(torch.log, torch.log).passed
    assert not few(lambda x: x.log().nan_to_num(), torch.log).passed
    assert not few(lambda x: x * 1e30, lambda x: x / 0, dtype=torch.float32).passed


def test_only_the_inputs_that_ask_for_a_gradient_get_one():
    def f(x, w):
        return x * w.detach()

    assert "None reaches `w`" in str(few(f, torch.mul, lambda n=8: 2 * vector(n), gradients=True))
    assert few(
        f, torch.mul, lambda n=8: (torch.randn(n, requires_grad=True), torch.randn(n)), gradients=True
    ).passed


def test_a_size_that_the_function_refuses_fails_and_says_how_to_leave_it_out():
    def f(x):
        assert x.shape[1] % 16 == 0
        return 2 * x

    report = sweep(f, twice, lambda m=4, n=64: torch.randn(m, n))
    assert "not meant for `n=1`" in str(report) and "`n=[64]`" in str(report) and "`m=[" not in str(report)


def test_a_dtype_that_the_function_is_not_meant_for_says_how_to_leave_it_out():
    assert "`dtype=[torch.float16]`" in few(lambda x: 2 * x.half(), twice).findings[0].leads[0]
    assert few(lambda x: 2 * x.double(), twice).findings[0].leads == []


def test_sizes_that_the_reference_refuses_are_rounded_up():
    def g(x):
        return x.view(-1, 4).sum(1)

    report = sweep(lambda x: g(x) + (len(x) == 36), g, vector)
    assert "n=36," in report.failure.arguments[0] and any("refuses" in what for what in report.untried)


def test_defaults_of_a_real_size_are_made_smaller():
    report = sweep(
        lambda x: x + (x.shape[1] % 2), lambda x: x + 0, lambda m=65536, n=65536: torch.randn(m, n)
    )
    assert "(m=1, n=1)" in report.failure.arguments[0]


def test_a_sweep_repeats_and_leaves_the_users_generator_and_tensors_alone():
    x, state = torch.ones(3), torch.get_rng_state()
    assert sweep(torch.Tensor.neg_, torch.Tensor.neg_, (x,)).passed
    first, second = (str(few(twice, functools.partial(torch.mul, other=3))) for _ in range(2))
    assert first == second and torch.equal(state, torch.get_rng_state()) and x.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("g", "make", "choices", "said"),
    [
        (twice, None, {}, "Give `inputs=`"),
        (None, vector, {}, "`against` must be a function"),
        (torch.ones(2), vector, {}, "not a tensor of shape (2,)"),
        (twice, vector, {"dtypes": [torch.float16]}, "Did you mean 'dtype'?"),
        (twice, vector, {"gradient": True}, "Did you mean 'gradients'?"),
        (twice, vector, {"n": []}, "lists no value"),
        (twice, vector, {"dtype": "flaot16"}, "takes PyTorch's dtypes"),
        (twice, vector, {"rtol": -1}, "`rtol` takes a number"),
        (twice, vector, {"real_size": 4096}, "`real_size` takes"),
        (twice, vector, {"real_size": {"k": 4096}}, "no parameter `k`"),
        (twice, lambda n: n, {}, "no default for `n`"),
        (twice, lambda n=1: None, {}, "returned None"),
        (twice, lambda n=1: 1 / 0, {}, "ZeroDivisionError"),
        (lambda x, y: x, vector, {}, "missing 1 required positional argument"),
        (lambda x: None, vector, {}, "nothing to compare"),
        (torch.randn_like, vector, {}, "draws random numbers"),
        (torch.argmax, vector, {"gradients": True}, "No gradient flows"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(g, make, choices, said):
    with pytest.raises(CourseError, match=re.escape(said)):
        sweep(twice, g, make, **choices)


def test_assert_matches_raises_with_the_report():
    with pytest.raises(
        AssertionError, match=r"twice: failed\nWrong values(.|\n)*vector\(n=1, dtype=torch.float32\)"
    ):
        assert_matches(twice, against=torch.neg, inputs=vector)
