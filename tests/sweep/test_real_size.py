import pytest
import torch

from tests.sweep.kernels import ADD_ROWS, LAYER_NORM, RMS_NORM, ROW_SUM, SOFTPLUS
from tritonlab.runtime import machine
from tritonlab.sweep.judge import sweep

SMALL = {"m": 2, "n": 5, "dtype": torch.float32}
WIDE_ROW = ("row, columns = tl.program_id(0),", "row, columns = tl.program_id(0).to(tl.int64),")


def test_32_bit_offsets_overflow_and_64_bit_ones_do_not(swept):
    real = {"m": 600_000, "n": 4096}
    report = swept(LAYER_NORM, real_size=real, **SMALL)
    assert [group.passed for group in report.groups] == [True, False]
    assert "overflows in `row * row_stride`" in report.findings[0].message
    report = swept(LAYER_NORM, *WIDE_ROW, real_size=real, **SMALL)
    assert report.passed and any("m=600000" in what and "the values" in what for what in report.untried)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "edits", "choices", "said"),
    [
        (ADD_ROWS, (), {"real_size": {"m": 2, "n": 1 << 24}}, "refuses this grid"),
        (ROW_SUM, ("(x.shape[0],)]", "(min(x.shape[0], 65535),)]"), {"real_size": {"m": 10**6, "n": 256}}, "unwritten"),
        # The host's own arithmetic does not hide the launch after it.
        (ROW_SUM, ("](x, out", "](x * 1.0, out"), {"real_size": {"m": 1 << 22, "n": 1024}}, "overflows"),
        (
            RMS_NORM,
            ("(0) * n + columns, columns < n\n    x = ", "(0).to(tl.int64) * n + columns, columns < n\n    x = "),
            {"real_size": {"m": 1 << 20, "n": 4096}, "gradients": True},
            "tl.load(x_ptr + places, mask, 0.0)`. `x` has 4294967296",
        ),
    ],
)  # fmt: skip
def test_a_fault_that_shows_only_at_a_real_size(swept, source, edits, choices, said):
    report = swept(source, *edits, **choices, **SMALL)
    assert report.groups[0].passed and report.groups[-1].name == "real size", report
    assert said in report.findings[0].message, report


@pytest.mark.slow
@pytest.mark.parametrize("rows", [600, 65_536])
def test_gradients_finished_on_the_host_pass_at_a_real_size(swept, rows):
    report = swept(RMS_NORM, real_size={"m": rows, "n": 4096}, gradients=True, **SMALL)
    assert report.passed and report.groups[-1].name == "real size", report
    assert not any("gradients" in what for what in report.untried), report


@pytest.mark.slow
def test_a_listed_size_too_large_to_interpret_is_sampled_and_its_stores_compared(swept):
    choices = {"n": 3_000_000, "dtype": torch.float32}
    right = swept(SOFTPLUS, **choices)
    assert right.passed and any("most programs" in what for what in right.untried) != machine.has_gpu()
    wrong = swept(SOFTPLUS, "1 + tl.exp(x)", "1 + tl.exp(x) + (offsets > 2_999_990)", **choices)
    assert "Element [2999991]" in wrong.findings[0].message


@pytest.mark.parametrize("finish", ["", ".sum(1)"])
def test_small_inputs_that_make_a_vast_tensor_are_not_run_whole(define, finish):
    own = define(f"""
        def f(x):
            return (x[:, None] * x){finish}

        def g(x):
            assert x.is_meta or len(x) < 1000, "this would take 40 GB"
            return f(x)
        """)
    report = sweep(own.f, own.g, lambda n=4: torch.randn(n), n=4, real_size={"n": 100_000})
    assert report.passed and any("n=100000" in what for what in report.untried)


def test_a_check_that_compared_no_value_does_not_pass(swept):
    report = swept(SOFTPLUS, "1 + tl.exp(x)", "2 + tl.exp(x)", n=1 << 28, dtype=torch.float32)
    assert report.status == "unavailable" and "smaller sizes" in report.note
