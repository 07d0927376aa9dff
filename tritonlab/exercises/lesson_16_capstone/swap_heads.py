import torch

from tritonlab.exercises.common.strides import restrided
from tritonlab.exercises.inputs import Tensor, distinct_integers
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake


def _axes_confused(x: torch.Tensor) -> torch.Tensor:
    b, m, n, d = x.shape
    return restrided(x, x.stride(0), x.stride(2), x.stride(1), 1).reshape(b, n, m, d)


def a_third(b: int, m: int, n: int, d: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """The middle one of three tensors whose rows lie side by side, as `k` does between `q` and `v`."""
    return Tensor((b, m, n, d), dtype, strides=(3 * m * n * d, 3 * n * d, d, 1), offset=n * d)


swap_heads = Exercise(
    id="swap_heads",
    parameters=("x",),
    title="Find the bugs",
    spec=lambda x: x.transpose(1, 2).contiguous(),
    exact=True,
    cases=(
        Case("unequal axes", Tensor((1, 3, 2, 2), values=distinct_integers)),
        Case("unequal axes", Tensor((3, 5, 19, 2))),
        Case("unequal axes", Tensor((2, 1, 3, 128), torch.bfloat16)),
        Case("unequal axes", a_third(9, 257, 12, 64, torch.bfloat16), tier="gpu"),
        Case("views", a_third(2, 3, 3, 2)),
        Case("views", a_third(3, 19, 5, 16, torch.float16)),
        Case("views", Tensor((3, 5, 2, 2), strides=(0, 3, 17, 1), offset=3)),
        Case("any row length", Tensor((2, 3, 3, 5), values=distinct_integers)),
        Case("any row length", Tensor((3, 7, 2, 101), torch.float16)),
    ),
    bounds=Bounds(
        MATRICES,
        *(
            Case("unequal axes", Tensor(shape))
            for shape in [(LONG, 2, 3, 5), (2, LONG, 3, 5), (2, 3, LONG, 5), (4, LONG, 16, 128)]
        ),
    ),
    hints=(
        "There are three bugs. In the test M equals N, `x` is contiguous, and D is a power of two. Each of "
        "those facts hides one.",
        "The result is `[B, N, M, D]`. As you go down its rows, which index changes fastest, and when does it "
        "start again? Where does `x[1]` begin? And how long is a row of the result?",
        "`i = rows % m` and `j = rows // m % n`. Pass `x.stride(0)` and use it. Store at `rows * d`.",
    ),
    mistakes=(
        Mistake(
            "The result's rows are counted as if it were `[B, M, N]`. It is `[B, N, M]`, so `i` starts again after "
            "`m` rows.",
            _axes_confused,
        ),
        Mistake(
            "The shape has changed, but the rows are in their old order. That is `view`, and not a transpose.",
            lambda x: x.reshape(x.transpose(1, 2).shape),
        ),
        Mistake(
            "The first of the batch is right, and the others start in the wrong place. Use `x`'s own first stride.",
            lambda x: restrided(x, x[0].numel(), *x.stride()[1:]).transpose(1, 2),
        ),
    ),
)
