import torch

from tritonlab.exercises.inputs import Tensor, distinct_integers, wide_ranging
from tritonlab.exercises.model import Case, Exercise, Mistake

from .vectors import LONGEST, vector


def product(group: str, x: Tensor, y: Tensor | None = None, *, refused: bool = False) -> Case:
    """`y` is like `x` unless it is given."""
    return Case(group, x, y or x, refused=refused)


def spaced(n: int, stride: int) -> Tensor:
    return Tensor((n,), values=distinct_integers, strides=(stride,))


# Each group has a call to accept and calls to refuse, so neither refusing all nor checking nothing earns a mark.
checked_multiply = Exercise(
    id="checked_multiply",
    parameters=("x", "y"),
    title="Guard a kernel",
    spec=lambda x, y: x * y,
    cases=(
        product("dimensions", vector(8)),
        product("dimensions", Tensor((2, 4)), vector(8), refused=True),
        product("dimensions", vector(8), Tensor((8, 1)), refused=True),
        product("dimensions", Tensor(()), refused=True),
        product("dtypes", vector(8, values=wide_ranging(1e9))),
        product("dtypes", vector(8, torch.float16), vector(8), refused=True),
        product("dtypes", vector(8), vector(8, torch.int32), refused=True),
        product("dtypes", vector(8, torch.float64), refused=True),
        product("contiguity", vector(8, offset=3), vector(8, offset=1)),
        product("contiguity", spaced(8, 2), vector(8), refused=True),
        product("contiguity", vector(8), spaced(8, 0), refused=True),
        product("equal lengths", vector(4)),
        product("equal lengths", vector(4), vector(8), refused=True),
        product("equal lengths", vector(8), vector(4), refused=True),
        product("powers of two", vector(1)),
        *(product("powers of two", vector(n), refused=True) for n in (0, 6)),
        product("the longest vector", vector(LONGEST)),
        product("the longest vector", vector(2 * LONGEST), refused=True),
    ),
    hints=(
        'One `if` for each clause of the contract: `if x.dim() != 1: raise ValueError("...")`. '
        "`assert` will not do, since it raises `AssertionError`.",
        "Three clauses apply to each tensor on its own, so `for tensor in (x, y):` saves writing them twice. "
        "Test the dimensions first: `len` fails on a tensor that has none.",
        f"`n == triton.next_power_of_2(n)` holds for powers of two, but also for 0. Test `1 <= n <= {LONGEST}` too.",
    ),
    mistakes=(
        Mistake(
            "`assert` raises `AssertionError`, and `python -O` skips it. Use `if` and `raise ValueError(...)`.",
            raises=AssertionError,
        ),
        Mistake(
            "If this input meets the contract, one of your tests is too strict: it must be multiplied.",
            raises=ValueError,
        ),
    ),
)
