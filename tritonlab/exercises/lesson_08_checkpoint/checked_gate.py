import torch

from tritonlab.exercises.inputs import HALF_FLOATS, Tensor
from tritonlab.exercises.limits import LONG, MATRICES
from tritonlab.exercises.model import Bounds, Case, Exercise, Mistake
from tritonlab.exercises.tolerances import EPS32

#: The most columns that `checked_gate` takes.
WIDEST = 1024


def gate(group: str, x: Tensor, weight: Tensor | None = None, *, refused: bool = False) -> Case:
    """`weight` suits `x` unless it is given."""
    return Case(group, x, weight or Tensor((x.shape[-1] // 2,), x.dtype), refused=refused)


def _gate(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    left, right = x.chunk(2, dim=1)
    return left * right * weight


_X = Tensor((3, 16))

# Each group has a call to accept and calls to refuse, so neither refusing all nor checking nothing earns a mark.
checked_gate = Exercise(
    id="checked_gate",
    parameters=("x", "weight"),
    title="Enforce a kernel's contract",
    spec=_gate,
    tolerance=lambda expected, x, weight: EPS32 * expected.abs(),
    cases=(
        gate("shapes", _X),
        gate("shapes", Tensor((16,)), refused=True),
        gate("shapes", Tensor((2, 16, 16)), refused=True),
        *(gate("shapes", _X, Tensor(shape), refused=True) for shape in [(), (1,), (16,), (8, 1)]),
        *(gate("dtypes", Tensor((3, 16), dtype)) for dtype in HALF_FLOATS),
        *(gate("dtypes", Tensor((3, 16), dtype), refused=True) for dtype in (torch.float64, torch.int32)),
        gate("dtypes", _X, Tensor((8,), torch.float16), refused=True),
        gate("widths", Tensor((2, 48))),
        *(gate("widths", Tensor((2, n)), refused=True) for n in (8, 17, 24)),
        gate("the limits of size", Tensor((1, WIDEST))),
        *(gate("the limits of size", Tensor(shape), refused=True) for shape in [(0, 16), (3, 0)]),
        gate("the limits of size", Tensor((1, WIDEST + 16)), refused=True),
        *(gate("layouts of x", Tensor((3, 16), strides=(stride, 1), offset=3)) for stride in (21, 5, 0)),
        *(
            gate("layouts of x", Tensor((3, 16), strides=strides), refused=True)
            for strides in [(1, 3), (32, 2), (1, 0)]
        ),
        gate("layouts of weight", _X, Tensor((8,), offset=3)),
        *(gate("layouts of weight", _X, Tensor((8,), strides=(stride,)), refused=True) for stride in (2, 0)),
    ),
    bounds=Bounds(MATRICES, gate("the limits of size", Tensor((LONG, WIDEST)))),
    mistakes=(
        Mistake("An assertion failed, and the contract asks for `ValueError`.", raises=AssertionError),
        Mistake("This input meets the contract, so one of your tests is too strict.", raises=ValueError),
    ),
)
