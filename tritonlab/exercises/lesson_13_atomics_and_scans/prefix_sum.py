from collections import defaultdict

import torch

from tritonlab.exercises.common.arithmetic import blocks
from tritonlab.exercises.inputs import Tensor, Values, exactly, whole_numbers
from tritonlab.exercises.model import Bounds, Case, Exercise, FaultError, Mistake
from tritonlab.runtime.recording import Recording

_MOST_READ = 4096


def _shares_the_work(recording: Recording, x: torch.Tensor) -> None:
    for launch in recording.launches:
        read: dict[int, set[int]] = defaultdict(set)
        for access in launch.accesses:
            if recording.buffers[launch.views[access.pointer].buffer].origin != "input":
                continue
            read[access.program].update(access.touched().tolist())
            if len(read[access.program]) > _MOST_READ:
                explanation = (
                    f"The result is right, but program {launch.program_name(access.program)} of `{launch.kernel}` "
                    f"reads more than {_MOST_READ:,} elements of `x`, and the GPU would wait for it. Give each "
                    "program a block, and pass the blocks' totals on in scratch."
                )
                raise FaultError("extra-work", "One program does too much", explanation, access.site)


def _carried(x: torch.Tensor, block: int, carries: torch.Tensor) -> torch.Tensor:
    """Each block's own scan, plus its carry."""
    return (blocks(x, block).cumsum(1) + carries[:, None]).flatten()[: len(x)]


def _totals(x: torch.Tensor, block: int) -> torch.Tensor:
    return blocks(x, block).sum(1)


def _shifted(totals: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(totals[:-1], (1, 0))


def integers(n: int, values: Values) -> Tensor:
    return Tensor((n,), torch.int32, values)


_LARGE = whole_numbers(2**30, 2**31 - 1)

prefix_sum = Exercise(
    id="prefix_sum",
    parameters=("x",),
    title="Scan a long vector",
    spec=lambda x: x.cumsum(0),
    requirement=_shares_the_work,
    cases=(
        Case("one block or several", integers(5, exactly([3, 1, 4, 1, 5]))),
        Case("one block or several", integers(1, whole_numbers(1, 9))),
        Case("one block or several", integers(389, whole_numbers(-9, 99))),
        Case("long vectors", integers(8209, whole_numbers(-9, 99))),
        Case("long vectors", integers(17_003, whole_numbers(-9, 99)), tier="stretch"),
        Case("long vectors", integers(66_001, whole_numbers(-9, 99)), tier="stretch"),
        Case("long vectors", integers(2**18 - 3, _LARGE), tier="gpu"),
        Case("large totals", integers(7, _LARGE)),
        # Longer than the largest block allowed, so that some carry is large too.
        Case("large totals", integers(_MOST_READ + 3, _LARGE)),
    ),
    bounds=Bounds("", Case("long vectors", integers(2**18, _LARGE))),
    hints=(
        "Launch 1 is `split_sum`'s first: program `pid` stores its block's total in `totals[pid]`. Convert to "
        "`tl.int64` at the load, and allocate the scratch as `torch.int64`.",
        "Launch 2 is one program, with `triton.next_power_of_2(n_blocks)` lanes. It loads all the totals, and "
        "stores `tl.cumsum(totals, axis=0) - totals` as the carries.",
        "Launch 3 has the same grid as launch 1. Each program loads its block again, and stores "
        "`tl.cumsum(x, axis=0) + tl.load(carries_ptr + pid)`.",
    ),
    mistakes=(
        Mistake(
            "Each block starts again from 0. Add its carry, the sum of all the blocks before it.",
            lambda x, block: _carried(x, block, 0 * _totals(x, block)),
        ),
        Mistake(
            "A block's carry includes its own total. The scan of the totals must be exclusive.",
            lambda x, block: _carried(x, block, _totals(x, block).cumsum(0)),
        ),
        Mistake(
            "A block's carry is only the total of the block just before it. It needs all the earlier ones.",
            lambda x, block: _carried(x, block, _shifted(_totals(x, block))),
        ),
        Mistake(
            "Each block adds its own total. The totals must be scanned first.",
            lambda x, block: _carried(x, block, _totals(x, block)),
        ),
        Mistake("That is the exclusive scan. Element `i` includes `x[i]`.", lambda x: x.cumsum(0) - x),
        Mistake(
            "A sum was kept in int32, and wrapped round. Convert to `tl.int64` before you add, and make the "
            "scratch int64 too.",
            lambda x: x.cumsum(0).int().long(),
        ),
        Mistake(
            "The sums have been rounded to float32, which is exact only up to 2^24. That is the dtype that "
            "`torch.empty` gives by default: ask for `torch.int64` for the scratch.",
            lambda x: x.cumsum(0).float().long(),
        ),
        Mistake(
            "The blocks' totals have wrapped round. They, and the scratch that holds them, must be int64.",
            lambda x, block: _carried(x, block, _shifted(_totals(x, block).int().cumsum(0))),
        ),
        Mistake(
            "The carries have wrapped round. They, and the scratch that holds them, must be int64.",
            lambda x, block: _carried(x, block, _shifted(_totals(x, block).cumsum(0)).int()),
        ),
    ),
)
