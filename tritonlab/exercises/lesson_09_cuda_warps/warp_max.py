import torch

from tritonlab.exercises.inputs import distinct_integers, normal
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Exercise, Mistake
from tritonlab.runtime.recording import WARP_SIZE, Recording

from .cases import LOWEST, NEGATIVE_PEAKS, POSITIVE_PEAKS, cuda_rows
from .cooperation import require_shared_row
from .mistakes import MAX_MISTAKES

#: A lane may take a few neighbouring columns at once.
_WARP_SHARE = 8


def _warp_shares_each_row(recording: Recording, x: torch.Tensor) -> None:
    advice = "Give each lane one column, and combine the lanes' values with shuffles."
    require_shared_row(recording, x, _WARP_SHARE, advice)


warp_max = Exercise(
    id="warp_max",
    parameters=("x",),
    title="A warp finds a maximum",
    language="cuda",
    spec=lambda x: x.amax(1),
    exact=True,
    requirement=_warp_shares_each_row,
    cases=(
        cuda_rows("a full warp", 2, 32, POSITIVE_PEAKS),
        cuda_rows("a full warp", 32, 32, POSITIVE_PEAKS),
        cuda_rows("a full warp", 4099, 32, normal(), tier="gpu"),
        cuda_rows("idle lanes", 2, 5, distinct_integers),
        cuda_rows("idle lanes", 11, 1, normal(20)),
        cuda_rows("idle lanes", 3, 21, POSITIVE_PEAKS),
        cuda_rows("negative rows", 3, 11, NEGATIVE_PEAKS),
        cuda_rows("negative rows", 3, 19, LOWEST),
        cuda_rows("strided rows", 3, 13, POSITIVE_PEAKS, row_stride=17, offset=3),
        cuda_rows("strided rows", 4, 13, normal(20), row_stride=0),
    ),
    bounds=Bounds(
        MATRICES,
        cuda_rows("idle lanes", LONG, 3, normal()),
        cuda_rows("strided rows", LONG, 32, normal(), row_stride=WIDE),
    ),
    hints=(
        "There are three steps: each lane takes one value, the warp folds them, and lane 0 stores.",
        "`float top = lane < n ? x[row * row_stride + lane] : -INFINITY;` loads only where there is a column.",
        "Loop with `for (int offset = 16; offset > 0; offset /= 2)`. On each turn, replace `top` with the `fmaxf` "
        "of itself and what `__shfl_down_sync(0xffffffff, top, offset)` brings.",
    ),
    mistakes=(
        *MAX_MISTAKES,
        Mistake(
            "Lanes 16 to 31 were left out. The first offset is 16.", lambda x: x[:, : WARP_SIZE // 2].amax(1)
        ),
        Mistake("The odd lanes were left out. The last offset is 1.", lambda x: x[:, ::2].amax(1)),
        Mistake(
            "That is column 0. A shuffle only returns the other lane's value: combine it with your own, and keep "
            "the result.",
            lambda x: x[:, 0],
        ),
        Mistake("Every block read row 0: the index lacks `row * row_stride`.", lambda x: x[0].max().expand(len(x))),
    ),
)  # fmt: skip
