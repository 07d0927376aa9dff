import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from tritonlab.exercises.common.arithmetic import rounded
from tritonlab.exercises.inputs import POSITIVE, Tensor, Values, exactly, normal
from tritonlab.exercises.model import Bounds, Case, Exercise, FaultError, Mistake, Tier
from tritonlab.exercises.tolerances import dot_error
from tritonlab.exercises.workload import Function, Workload
from tritonlab.runtime.recording import Recording, View

from .sizes import MOST_CHOICES, MOST_EXPERTS

_WIDEST = 2**15


def _expert_matmul(x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor) -> torch.Tensor:
    groups = x.tensor_split(starts[1:-1].tolist())
    return torch.cat([group @ matrix for group, matrix in zip(groups, w, strict=True)])


def _tolerance(
    expected: torch.Tensor, x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor
) -> torch.Tensor:
    return dot_error(x.shape[1]) * _expert_matmul(x.abs(), w.abs(), starts)


def _leaves_idle_experts_unread(
    recording: Recording, x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor
) -> None:
    is_idle = (starts.diff() == 0).numpy()
    buffer = [index for index, one in enumerate(recording.buffers) if one.origin == "input"][1]
    whole = View(buffer, tuple(w.shape), w.stride(), int(w.storage_offset()), "", 1)
    for launch, access in recording.accesses_to(buffer):
        (experts, _, _), _ = whole.locate(launch.views[access.pointer].start - whole.start + access.touched())
        if is_idle[experts].any():
            explanation = (
                f"The values are right, but this loads from the matrix of expert {experts[is_idle[experts]][0]}, "
                "which has no rows. Skipping such experts is what makes the layer cheap, so a program that has no "
                "rows for an expert must not run the loop for it."
            )
            raise FaultError("extra-work", "Reads an expert that nobody chose", explanation, access.site)


def _rounded_at_each_step(
    x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor, block: int, dtype: torch.dtype
) -> torch.Tensor:
    total = x.new_zeros(())
    for left, right in zip(x.split(block, 1), w.split(block, 1), strict=True):
        total = rounded(total + rounded(_expert_matmul(left, right, starts), dtype), dtype)
    return total


def grouped(
    group: str, sizes: Sequence[int], n: int, k: int, dtype: torch.dtype = torch.bfloat16,
    values: Values | None = None, *, strides: tuple[int, int, int] | None = None, tier: Tier = "always",
) -> Case:  # fmt: skip
    """`sizes` has each expert's number of rows, and `strides` is for `w`."""
    values, starts = values or normal(), [0, *itertools.accumulate(sizes)]
    return Case(
        group,
        Tensor((starts[-1], k), dtype, values),
        Tensor((len(sizes), k, n), dtype, values, strides, offset=3 if strides else 0),
        Tensor((len(starts),), torch.int32, exactly(starts)),
        tier=tier,
    )


def _most_rows(n: int, k: int) -> Case:
    """The experts are all alike, so that the result repeats down the rows as `x` does."""
    case = grouped("uneven groups", [MOST_CHOICES // 5] * 5, n, k)
    x, w, starts = case.args
    alike = replace(w, values=lambda rng, shape: np.broadcast_to(rng.normal(size=shape[1:]), shape))
    return Case(case.group, x, alike, starts)


def _uneven_experts(random: Function, m: int, k: int, n: int, experts: int) -> tuple[torch.Tensor, ...]:
    shares = (0.5 * random(experts, dtype=torch.float64)).softmax(0)
    starts = torch.nn.functional.pad((m * shares.cumsum(0)).round().int(), (1, 0))
    return random(m, k), random(experts, k, n), starts


def _in_pytorch(x: torch.Tensor, w: torch.Tensor, starts: torch.Tensor) -> torch.Tensor:
    """K and N must be multiples of 8."""
    return torch._grouped_mm(x, w, starts[1:])


expert_matmul = Exercise(
    id="expert_matmul",
    parameters=("x", "w", "starts"),
    title="Every expert in one launch",
    spec=_expert_matmul,
    tolerance=_tolerance,
    rounds_once=True,
    requirement=_leaves_idle_experts_unread,
    cases=(
        grouped("uneven groups", [2, 1, 3, 1, 2], 3, 5),
        grouped("uneven groups", [33, 1, 129, 64, 2], 5, 3),
        # Too large for float16.
        grouped("uneven groups", [1] * 7, 5, 3, values=normal(0, 1e5)),
        grouped("uneven groups", [700, 3, 0, 1025, 129, 64, 311, 0], 352, 512, tier="gpu"),
        grouped("empty experts", [0, 3, 0, 0, 4, 2, 0], 3, 5),
        grouped("empty experts", [0, 0, 0, 0, 71], 3, 5),
        # Its size pays for an answer in which every program loops over the experts.
        grouped("empty experts", [2, *[0] * 128, 3, 1], 13, 15),
        grouped("large matrices", [3, 0, 2, 1, 1], 133, 3),
        grouped("large matrices", [2, 1, 0, 1, 2], 5, 517, values=POSITIVE),
        grouped("strided weights", [2, 1, 3, 0, 1], 3, 5, torch.float16, strides=(15, 1, 5)),
        grouped("strided weights", [2, 0, 3, 1, 1], 7, 5, strides=(2, 83, 11)),
    ),
    bounds=Bounds(
        "Assume that M is at most 2^20, that K and N are at most 2^15, and that one expert's matrix spans at "
        "most 2^30 elements of storage. So `x`, `w` and the result may each pass 2^31.",
        _most_rows(3, _WIDEST - 1),
        _most_rows(_WIDEST - 1, 3),
        grouped("strided weights", [3] * 5, 3, 5, strides=(2**30 + 1, 3, 1)).drawn_whole(),
        grouped("large matrices", [3] * 5, _WIDEST, _WIDEST),
        # With one expert the sample is the whole grid, which shows how far the loop over K goes.
        grouped("large matrices", [3], 5, _WIDEST - 1),
        grouped("uneven groups", [1] * MOST_EXPERTS, 5, 3).drawn_whole(),
        touches_everything=True,
    ),
    hints=(
        "Load `starts_ptr + lanes` and `starts_ptr + lanes + 1` as two blocks, with `mask=lanes < n_experts` and "
        "`other=0`. Their difference is the groups' sizes, and `tl.cumsum` of their tile counts says at which tile "
        "each group stops.",
        "The expert is the number of groups that stop at or before your tile: sum that comparison. If it comes to "
        "`n_experts` or more, `return`. Otherwise the tiles before your group are the sum of the tile counts where "
        "`lanes < expert`, and its first and last rows are two scalar loads.",
        "The rest is lesson 15's loop, with `rows < end` in place of `rows < m` in both masks, and "
        "`expert * w_stride_e` added to the weights' pointer. Convert `expert` and the first row with "
        "`.to(tl.int64)` before they are multiplied. Launch `triton.cdiv(m, BLOCK_M) + n_experts - 1` rows of tiles.",
    ),
    mistakes=(
        Mistake(
            "Every group is multiplied by expert 0's matrix. Move the pointer on by the expert's stride.",
            lambda x, w, starts: x @ w[0],
        ),
        Mistake(
            "The groups that have rows are given matrices 0, 1, 2 and so on. An empty expert keeps its number.",
            lambda x, w, starts: _expert_matmul(x, w[: len(starts.unique()) - 1], starts.unique()),
        ),
        Mistake(
            "`w` is read as if it were contiguous. Use its three strides.",
            lambda x, w, starts: _expert_matmul(x, w.as_strided(w.shape, w.contiguous().stride()), starts),
        ),
        Mistake(
            "Only one step along K counts. Add each step's product to the accumulator.",
            lambda x, w, starts, block: _expert_matmul(x.split(block, 1)[-1], w.split(block, 1)[-1], starts),
        ),
        Mistake(
            "The sums are rounded to 16 bits at each step. Keep the accumulator in float32.",
            _rounded_at_each_step,
        ),
    ),
    workload=Workload(
        _uneven_experts,
        _in_pytorch,
        headline=((32768, 2048, 1408, 64),),
        sweep=(
            (16, 64, 64, 4),
            (512, 2048, 1408, 64),
            (1001, 520, 776, 7),
            (16384, 512, 256, 256),
            (8192, 4096, 14336, 8),
            (2**17, 1408, 2048, 64),
        ),
        smaller=(8192, 2048, 1408, 16),
        flops_each=2,
        steps=lambda shape: math.prod(shape[:3]),
        target=1.1,
    ),
)
