import torch

from tritonlab.exercises.common.arithmetic import folded, rounded
from tritonlab.exercises.common.workloads import row_workload
from tritonlab.exercises.inputs import FLOATS, Tensor, Values, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error
from tritonlab.exercises.workload import Action

from .cases import F32, SIZES, WIDTHS, Layout, backward_cases, upstream
from .gradients import about_dy, row_sums


def _in_16_bits(y: torch.Tensor, dy: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return y * rounded(dy - folded(rounded(y * dy, dtype), dtype)[:, None], dtype)


def _padded_with_infinity(dy_padding: float) -> Mistake:
    def result(y: torch.Tensor, dy: torch.Tensor, block: int) -> torch.Tensor:
        padding = -torch.inf * dy_padding if y.shape[1] % block else 0
        return y * (dy - row_sums(y * dy) - padding)

    return Mistake(
        "The padding is infinite, and it reaches the sum. `-inf` suited the logits, which went through `exp`. "
        "Nothing here does, so pad both loads with 0.",
        result,
    )


def probabilities(spread: float) -> Values:
    """The softmax of logits that have this standard deviation."""
    return lambda rng, shape: torch.from_numpy(rng.normal(0, spread, shape)).softmax(1).numpy()


def softmax_case(
    group: str, m: int, n: int, dtype: torch.dtype = F32, layout: Layout = "contiguous", *,
    y: Values | None = None, dy: Values | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    return Case(
        group, Tensor((m, n), dtype, y or probabilities(1)), upstream(m, n, dtype, layout, dy), tier=tier
    )


def _softmax_backward(y: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
    # The formula, not autograd: a rounded `y` does not add up to 1, so it is the softmax of no logits.
    return y * (dy - row_sums(y * dy))


def _softmax_tolerance(expected: torch.Tensor, y: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
    # The difference can cancel, so the error follows the sizes of its two sides.
    average = row_sums(y * dy.abs())
    return y * (summation_error(y.shape[1]) * average + 4 * EPS32 * (dy.abs() + average))


CANCELLING = "peaked rows, and cancellation"


def _in_liger(y: torch.Tensor, dy: torch.Tensor) -> Action:
    from liger_kernel.ops import softmax, utils

    return lambda: softmax._softmax_backward(dy, y, *utils.calculate_settings(y.shape[1]), False)


softmax_backward = Exercise(
    id="softmax_backward",
    parameters=("y", "dy"),
    title="Back through softmax",
    spec=_softmax_backward,
    tolerance=_softmax_tolerance,
    cases=(
        softmax_case(WIDTHS, 1, 3, y=exactly([0.5, 0.3, 0.2]), dy=exactly([4, 0, -5])),
        *backward_cases(softmax_case),
        softmax_case(CANCELLING, 5, 3, y=probabilities(60)),
        *(softmax_case(CANCELLING, 5, 3, dtype, dy=normal(100, 3)) for dtype in FLOATS),
    ),
    bounds=Bounds(MATRICES, *(softmax_case(SIZES, LONG, n) for n in (3, WIDE))),
    hints=(
        "This has the shape of `softmax`: load a row, reduce it to one number, and use that in every lane.",
        "`y` and `dx` share the offsets `row * n + columns`. Those of `dy` are "
        "`row * dy_row_stride + columns * dy_column_stride`.",
        "Load both with `other=0.0`, since both reach the sum, and convert both to float32. "
        "`average = tl.sum(y * dy, axis=0)`, and the result is `y * (dy - average)`.",
    ),
    mistakes=(
        *map(_padded_with_infinity, (0, -torch.inf)),
        Mistake(
            "That is only the Jacobian's diagonal, `y * (1 - y)`. A logit moves every result in its row, so its "
            "gradient needs the row's sum of `y * dy`.",
            lambda y, dy: y * (1 - y) * dy,
        ),
        Mistake(
            "That is the path through the numerator alone. Subtract the row's sum of `y * dy` from `dy` first.",
            lambda y, dy: y * dy,
        ),
        Mistake(
            "The sum is of `dy` alone. Each term must be weighted by its probability: `y * dy`.",
            lambda y, dy: y * (dy - row_sums(dy)),
        ),
        Mistake(
            "The sum of `y * dy` is divided by N. The probabilities add up to 1, so it is an average already.",
            lambda y, dy: y * (dy - row_sums(y * dy) / y.shape[1]),
        ),
        Mistake(
            "`y` multiplies only `dy`. It multiplies the whole difference: `y * (dy - average)`.",
            lambda y, dy: y * dy - row_sums(y * dy),
        ),
        Mistake(
            "The sign is reversed. The average is subtracted from `dy`.",
            lambda y, dy: y * (row_sums(y * dy) - dy),
        ),
        Mistake(
            "The arithmetic is done in 16 bits. `dy - average` can cancel, and leave little but rounding error. "
            "Convert both inputs to float32 as you load them.",
            _in_16_bits,
        ),
        *about_dy(_softmax_backward),
    ),
    workload=row_workload(
        lambda random, m, n: (random(m, n).softmax(1), random(m, n)),
        lambda y, dy: torch.ops.aten._softmax_backward_data(dy, y, 1, y.dtype),
        smaller=(8192, 4096),
        flops_each=4,
        peers={"liger": _in_liger},
    ),
)
