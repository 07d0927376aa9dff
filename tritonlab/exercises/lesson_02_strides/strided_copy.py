import torch

from tritonlab.exercises.common.strides import as_contiguous, with_strides_swapped, with_unit_column_stride
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.exercises.workload import Workload

from .layouts import LAYOUT_BOUNDS, LAYOUT_CASES

strided_copy = Exercise(
    id="strided_copy",
    parameters=("x",),
    title="Copy any view",
    spec=lambda x: x.clone(memory_format=torch.contiguous_format),
    exact=True,
    cases=LAYOUT_CASES,
    bounds=LAYOUT_BOUNDS,
    hints=(
        "The kernel needs two tiles of offsets: one into `x`, from its strides, and one into the result, "
        "which is contiguous. One mask, made from `rows` and `columns`, serves both.",
        "Load from `x_ptr + rows * stride_m + columns * stride_n`, with nothing added for the storage offset. "
        "Store at `out_ptr + rows * n + columns`.",
        "Wrapper: `torch.empty((m, n), dtype=x.dtype, device=x.device)`, a grid with a `triton.cdiv` for each "
        "axis, and `x.stride(0), x.stride(1)` among the arguments.",
    ),
    mistakes=(
        Mistake(
            "The elements came out in the order in which they lie in the storage, as they do when the load and "
            "the store share their offsets. The load needs the strides of `x`, and the store those of the result.",
            as_contiguous,
        ),
        Mistake(
            "That is what a column stride of 1 gives. Multiply the columns by `x.stride(1)`.",
            with_unit_column_stride,
        ),
        Mistake(
            "The strides are swapped: `x.stride(0)` goes with the rows, and `x.stride(1)` with the columns.",
            with_strides_swapped,
        ),
        Mistake(
            "The values were rounded to float16 on the way. A copy needs no conversion.",
            lambda x: x.half().double(),
        ),
    ),
    workload=Workload(
        lambda random, m, n: (random(n, m).T,),
        lambda x: x.clone(memory_format=torch.contiguous_format),
        headline=((8192, 8192),),
        sweep=((1, 1), (64, 64), (1000, 781), (3, 2**20), (2**20, 3), (4099, 5001), (16384, 16384)),
        dtype=torch.float32,
    ),
)
