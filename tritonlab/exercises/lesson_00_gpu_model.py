"""Lesson 00: host and device, pointers, and kernels that fit in one block."""

import torch

from tritonlab.exercises.inputs import (
    FLOATS,
    Tensor,
    Values,
    distinct_integers,
    normal,
    uniform,
    wide_ranging,
)
from tritonlab.exercises.model import Bounds, Case, Choice, Exercise, Lesson, Mistake, Question, Tier
from tritonlab.exercises.tolerances import EPS32

#: The longest vector that this lesson's contracts allow.
LONGEST = 4096


def _addresses(base: int, element_size: int, start: int, block_size: int) -> list[int]:
    return list(range(base + start * element_size, base + (start + block_size) * element_size, element_size))


lane_addresses = Exercise(
    id="lane_addresses",
    parameters=("base", "element_size", "start", "block_size"),
    title="Where a block's pointers point",
    contract=(
        "Element 0 is at address `base`, and each element takes `element_size` bytes. "
        "Return a list of the addresses of the `block_size` elements from element `start` on."
    ),
    is_kernel=False,
    spec=_addresses,
    cases=(
        *(Case("from the first element", base, 4, 0, block) for base, block in [(1000, 4), (512, 8)]),
        *(Case("from a later element", base, 4, start, 4) for base, start in [(1000, 2), (2048, 5)]),
        *(Case("other element sizes", 1024, size, 3, 4) for size in (1, 2, 8)),
        *(Case("a single lane", 4096, size, start, 1) for size, start in [(4, 3), (2, 0)]),
        *(Case("real addresses", 0x7F3A_5C00_0000, size, 2**31 + 5, 16) for size in (2, 4)),
    ),
    hints=(
        "The block holds the elements `start`, `start + 1`, and so on: one for each lane in `range(block_size)`.",
        "Element `i` lies `i * element_size` bytes after element 0.",
        "So each lane's address is `base + (start + lane) * element_size`. Collect them in a list.",
    ),
    mistakes=(
        Mistake(
            "Those addresses move by one byte an element. Multiply the offset by `element_size`.",
            lambda base, size, start, n: [base + start + lane for lane in range(n)],
        ),
        Mistake(
            "`start` was added as bytes. It counts elements, as the lane number does.",
            lambda base, size, start, n: _addresses(base + start, size, 0, n),
        ),
        Mistake(
            "The block begins at element 0: `start` is never used.",
            lambda base, size, start, n: _addresses(base, size, 0, n),
        ),
        Mistake(
            "Those are distances from element 0: `base` is never added.",
            lambda base, size, start, n: _addresses(0, size, start, n),
        ),
        Mistake(
            "`base` was multiplied too. It is in bytes already.",
            lambda base, size, start, n: _addresses(base * size, size, start, n),
        ),
        Mistake(
            "That takes every element to be 4 bytes long, whatever `element_size` says.",
            lambda base, size, start, n: _addresses(base, 4, start, n),
        ),
    ),
)


def vector(
    n: int, dtype: torch.dtype = torch.float32, values: Values | None = None, offset: int = 0
) -> Tensor:
    return Tensor((n,), dtype, values or (distinct_integers if n <= 8 else normal()), offset=offset)


def scaled_pair(
    group: str, n: int, factor: float, values: Values | None = None, tier: Tier = "always"
) -> Case:
    return Case(group, vector(n, values=values), vector(n, values=values), factor, tier=tier)


scale_add = Exercise(
    id="scale_add",
    parameters=("x", "y", "factor"),
    title="Scale one vector and add another",
    contract=(
        f"`x` and `y` are 1-D, contiguous and float32, of one length: a power of two from 1 to {LONGEST}. "
        "`factor` is a float. Return `factor * x + y`."
    ),
    spec=lambda x, y, factor: factor * x + y,
    # The factor and the product are each rounded to float32, by half an eps at most, and the sum may cancel.
    tolerance=lambda expected, x, y, factor: 2 * EPS32 * (factor * x).abs(),
    cases=(
        *(scaled_pair("short vectors", n, 10.0) for n in (2, 8)),
        *(scaled_pair("one element", 1, factor) for factor in (100.0, -3.0)),
        *(scaled_pair("long vectors", n, 2.5) for n in (128, 2048)),
        scaled_pair("long vectors", LONGEST, 2.5, tier="gpu"),
        *(scaled_pair("any factor", 128, factor) for factor in (0.0, 1.0, -0.1)),
        scaled_pair("extreme values", 128, 1e6, wide_ranging(1e18)),
        scaled_pair("extreme values", 128, 0.3, uniform(-1e6, -1e5)),
        Case("slices of longer vectors", vector(8, offset=3), vector(8, offset=1), 10.0),
    ),
    bounds=Bounds("", scaled_pair("long vectors", LONGEST, 2.5)),
    hints=(
        "Start from `add_kernel`. The offsets and the two loads are the same; only the stored value differs.",
        "`factor` is a number, not a pointer, so there is nothing to load. Use it as it is: `factor * x + y`.",
        "Wrapper: allocate with `torch.empty_like(x)`, launch with "
        "`scale_add_kernel[(1,)](x, y, out, factor, BLOCK_SIZE=x.numel())`, and return `out`.",
    ),
    mistakes=(
        Mistake("The result equals `x + y`: `factor` is never used.", lambda x, y, factor: x + y),
        Mistake("The result equals `factor * x`: `y` is never added.", lambda x, y, factor: factor * x),
        Mistake(
            "The result equals `x + factor * y`: the wrong vector is scaled, or the launch swaps the two.",
            lambda x, y, factor: x + factor * y,
        ),
        Mistake(
            "The result equals `factor * (x + y)`: only `x` should be scaled.",
            lambda x, y, factor: factor * (x + y),
        ),
        Mistake(
            "The result equals `factor * x + x`: both loads read `x`.", lambda x, y, factor: factor * x + x
        ),
        Mistake(
            "Every lane got `x[0]`. `tl.load(x_ptr)` reads one element; add the offsets to read a block.",
            lambda x, y, factor: factor * x[0] + y,
        ),
        Mistake(
            "Every lane got `x[0]` and `y[0]`. A bare pointer loads one element; add the offsets to load a block.",
            lambda x, y, factor: (factor * x[0] + y[0]).expand(len(x)),
        ),
    ),
)


reverse_vector = Exercise(
    id="reverse_vector",
    parameters=("x",),
    title="Reverse a vector",
    contract=(
        f"`x` is 1-D, contiguous and float, and its length N is a power of two from 1 to {LONGEST}. "
        "Return it back to front: element `i` is `x[N - 1 - i]`."
    ),
    spec=lambda x: x.flip(0),
    exact=True,
    cases=(
        *(Case("short vectors", vector(n)) for n in (4, 8)),
        *(Case("one element", vector(1, values=values)) for values in (uniform(1, 9), uniform(-9, -1))),
        *(Case("long vectors", vector(n)) for n in (128, 2048)),
        Case("long vectors", vector(LONGEST), tier="gpu"),
        *(Case("every dtype", vector(128, dtype)) for dtype in FLOATS[1:]),
        *(Case("extreme values", vector(128, dtype, wide_ranging(1e18))) for dtype in FLOATS[::2]),
        Case("extreme values", vector(128, torch.float16, uniform(-60_000, -10_000))),
        Case("slices of longer vectors", vector(8, offset=3)),
    ),
    bounds=Bounds("", Case("long vectors", vector(LONGEST))),
    hints=(
        "No value changes. The load and the store simply use different offsets.",
        "With N = 4, lanes 0, 1, 2, 3 must load elements 3, 2, 1, 0. What do a lane and its element add up to?",
        "Load at `x_ptr + (BLOCK_SIZE - 1 - offsets)` and store at `out_ptr + offsets`. "
        "The wrapper is that of `add`, with one input fewer.",
    ),
    mistakes=(
        Mistake(
            "The result equals `x`. Reverse the load's offsets or the store's: reversing both undoes it.",
            lambda x: x,
        ),
        Mistake(
            "The order is right, but the values were rounded to float16 on the way.",
            lambda x: x.flip(0).half().double(),
        ),
    ),
)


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
    contract=(
        "Return `x * y` if both are 1-D, contiguous and float32, of one length, and that is a power of two "
        f"from 1 to {LONGEST}. For any other two tensors, raise `ValueError`."
    ),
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

QUESTIONS = (
    Question(
        "00-independent",
        "Each loop runs `i` from 1 upwards. In which could all the passes run at the same moment, as they stand?",
        (
            Choice(
                "`out[i] = out[i - 1] + x[i]`",
                "Pass 5 reads `out[4]`, so it must wait for pass 4, which must wait for pass 3.",
            ),
            Choice(
                "`out[i] = x[i - 1] + x[i]`",
                "Neighbouring passes read the same element of `x`, but nothing changes `x`. Each pass writes "
                "its own output, and needs no other pass's result.",
                right=True,
            ),
            Choice(
                "`out[0] = out[0] + x[i]`",
                "Every pass reads and writes `out[0]`. Run together, they would all read the old value, and "
                "only one of their sums would survive.",
            ),
        ),
    ),
    Question(
        "00-pointer",
        "`x` has 8 elements. You launch a kernel once with `x`, and once with the slice `x[:4]`. "
        "How does its argument `x_ptr` differ?",
        (
            Choice(
                "It has a length of 4, not 8",
                "The tensors have lengths, but they stay on the host. A pointer has none.",
            ),
            Choice(
                "It points to a copy of the first four",
                "A slice copies nothing. It is a new description of the same memory.",
            ),
            Choice(
                "It does not differ",
                "Both tensors begin at the same address and have the same dtype, and that is all that the "
                "kernel is told. If it needs the length, you must pass that as another argument.",
                right=True,
            ),
        ),
    ),
    Question(
        "00-stopwatch",
        "On a GPU, you read the clock, call a wrapper that launches a long kernel, and read the clock again. "
        "What have you timed?",
        (
            Choice("The kernel", "The kernel may not even have started when the wrapper returns."),
            Choice(
                "The wrapper and the kernel together",
                "That would be so if the launch waited for the kernel to finish. It does not.",
            ),
            Choice(
                "Only the host's work",
                "A launch puts the kernel in a queue and returns. To include the kernel, call "
                "`torch.cuda.synchronize()` before each reading of the clock.",
                right=True,
            ),
        ),
    ),
    Question(
        "00-tiny",
        "Two vectors of 1,000 elements are already on the GPU, and two more are on the CPU. "
        "Each processor adds its own pair. Which sum is ready first?",
        (
            Choice(
                "The GPU's: it adds them all at once",
                "It does, once it has been asked. How long does the asking take? Look at the timeline again.",
            ),
            Choice(
                "The CPU's",
                "It has finished a thousand additions before the host could have finished launching a kernel.",
                right=True,
            ),
            Choice(
                "About a tie: nothing is copied",
                "Copies are one cost of using a GPU. The launch is another, and it is paid at every size.",
            ),
        ),
    ),
)

LESSON = Lesson(
    id="00-gpu-model",
    title="The GPU model",
    summary="Host and device, pointers, a first kernel, and when a GPU is worth the trouble.",
    exercises=(lane_addresses, scale_add, reverse_vector, checked_multiply),
    questions=QUESTIONS,
)
