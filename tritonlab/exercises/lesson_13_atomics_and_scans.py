"""Lesson 13: results that many programs contribute to, by atomics and by several launches."""

from collections import defaultdict
from dataclasses import replace

import torch

from tritonlab.exercises._questions_13 import QUESTIONS
from tritonlab.exercises.inputs import Tensor, Values, distinct_integers, exactly, normal
from tritonlab.exercises.limits import LONG, MATRICES, WIDE
from tritonlab.exercises.model import Bounds, Case, Exercise, FaultError, Lesson, Mistake, Tier
from tritonlab.exercises.tolerances import EPS32, summation_error
from tritonlab.runtime.recording import Recording

#: A program's number, and "load", "store" or "atomic".
Turn = tuple[int, str]
_OPERATIONS = {"L": "load", "S": "store", "A": "atomic"}


def turns_of(text: str) -> list[Turn]:
    """`"L0 S0 A1"`: program 0 loads, program 0 stores, program 1 adds atomically."""
    return [(int(word[1:]), _OPERATIONS[word[0]]) for word in text.split()]


def _replay_turns(start: int, amounts: list[int], turns: list[Turn], *, shared: bool = False) -> list[int]:
    """A store looks back for its program's latest load or, if the register is `shared`, for anyone's."""
    history = [start]
    for now, (program, operation) in enumerate(turns):
        loads = [
            then for then, (p, op) in enumerate(turns[:now]) if op == "load" and (shared or p == program)
        ]
        seen = history[loads[-1] if operation == "store" else now]
        history.append(seen + amounts[program] * (operation != "load"))
    return history[1:]


def _nothing_lost(start: int, amounts: list[int], turns: list[Turn]) -> list[int]:
    return _replay_turns(start, amounts, [(p, op.replace("store", "atomic")) for p, op in turns])


replay_turns = Exercise(
    id="replay_turns",
    parameters=("start", "amounts", "turns"),
    title="Be the memory",
    contract=(
        "A total holds `start`, and program `p` wants to add `amounts[p]`. Each turn is `(p, operation)`: "
        '`"load"` copies the total into p\'s register, `"store"` writes that register plus its amount to the '
        'total, and `"atomic"` adds its amount to the total. Return the total after each turn.'
    ),
    is_kernel=False,
    spec=_replay_turns,
    cases=(
        Case("one after another", 10, [3, 4], turns_of("L0 S0 L1 S1")),
        Case("one after another", 0, [5], turns_of("L0 S0 L0 S0")),
        Case("lost updates", 10, [3, 4], turns_of("L0 L1 S0 S1")),
        Case("lost updates", 0, [1, 10, 100], turns_of("L0 L1 S1 L2 S2 S0")),
        Case("lost updates", 7, [1, 10, 100], turns_of("L2 L0 S0 L1 S2 S1")),
        Case("atomics", 10, [3, 4], turns_of("A1 A0")),
        Case("atomics", 10, [3, 4, -20], turns_of("L0 A1 A2 S0 A1")),
    ),
    hints=(
        "Keep the total in one variable, and the registers in a dictionary from program to value.",
        "A load changes a register and not the total. A store looks at the register, and never at the total.",
        "Append the total after every turn, loads included.",
    ),
    mistakes=(
        Mistake(
            "No update is ever lost here. A store cannot see the total: it writes what its program loaded "
            "earlier, plus its amount.",
            _nothing_lost,
        ),
        Mistake(
            "The programs share one register, so a load by one changes what another stores.",
            lambda *args: _replay_turns(*args, shared=True),
        ),
        Mistake(
            "The loads are missing from the list. Record the total after every turn.",
            lambda start, amounts, turns: [
                total
                for total, (_, operation) in zip(_replay_turns(start, amounts, turns), turns, strict=True)
                if operation != "load"
            ],
        ),
        Mistake(
            "The total never changes. A store writes its register plus the program's amount.",
            lambda start, amounts, turns: [start] * len(turns),
        ),
        Mistake(
            "The list begins with `start`. It should have one total for each turn, and no more.",
            lambda start, amounts, turns: [start, *_replay_turns(start, amounts, turns)],
        ),
        Mistake(
            "That is only the last total. Return a list of the total after each turn.",
            lambda *args: _replay_turns(*args)[-1],
        ),
        Mistake("A register was read before any load. An atomic needs none.", raises=KeyError),
    ),
)


def whole(low: int, high: int) -> Values:
    """From `low` to `high`, both included."""
    return lambda rng, shape: rng.integers(low, high + 1, shape)


def integers(n: int, values: Values) -> Tensor:
    return Tensor((n,), torch.int32, values)


def _histogram(values: torch.Tensor, n_bins: int) -> torch.Tensor:
    return (values[:, None] == torch.arange(n_bins)).sum(0, dtype=torch.int32)


def _padded(x: torch.Tensor, block: int) -> torch.Tensor:
    """A vector in rows of one block each, with zeros in the spare lanes."""
    return torch.nn.functional.pad(x, (0, -len(x) % block)).view(-1, block)


def binned(group: str, n: int, n_bins: int, values: Values | None = None, *, tier: Tier = "always") -> Case:
    return Case(group, integers(n, values or whole(0, n_bins - 1)), n_bins, tier=tier)


_FEW_MILLION = "Assume that there are at most 2^22 values."

histogram = Exercise(
    id="histogram",
    parameters=("values", "n_bins"),
    title="Count into bins",
    contract=(
        "`values` is a contiguous int32 vector, not empty, and 1 <= `n_bins` <= 1024. Return an int32 vector of "
        "length `n_bins`, whose element `b` counts the values that equal `b`. Other values are not counted."
    ),
    spec=_histogram,
    cases=(
        binned("repeated values", 7, 4, exactly([2, 0, 2, 3, 2, 0, 1])),
        binned("repeated values", 37, 5, whole(3, 3)),
        binned("many programs", 1031, 7),
        binned("many programs", 2053, 101),
        binned("many programs", 500_001, 29, tier="gpu"),
        binned("values with no bin", 9, 5, exactly([1, 5, 4, 1, 9, 0, 4, 4, 2])),
        binned("values with no bin", 11, 5, exactly([1, -1, 4, 1, -3, 0, 4, 4, 2, 3, 3])),
        binned("values with no bin", 67, 32, whole(-9, 40)),
        binned("values with no bin", 131, 1, whole(-1, 2)),
    ),
    bounds=Bounds(
        _FEW_MILLION, *(binned("many programs", n, bins) for n, bins in [(LONG + 3, 5), (2**22, 1024)])
    ),
    hints=(
        "Load a block of values. Each lane's pointer is then `counts_ptr + values`, and its amount is 1.",
        "A lane counts if it is inside the vector, and its value is at least 0 and less than `n_bins`. "
        "Join the three tests with `&`, each in parentheses.",
        "`tl.atomic_add(counts_ptr + values, 1, mask=counted)`. An atomic adds to what is there, so the "
        "wrapper allocates with `torch.zeros`, `dtype=torch.int32` and `device=values.device`.",
    ),
    mistakes=(
        Mistake(
            "Lanes that name one bin count only once between them: they all load the same count, or all store "
            "the same 1. Use `tl.atomic_add`.",
            lambda values, n_bins, block: sum(
                _histogram(row.unique(), n_bins) for row in values.split(block)
            ),
        ),
        Mistake(
            "The spare lanes are counted in bin 0. The atomic's mask needs `offsets < n` too.",
            lambda values, n_bins, block: _histogram(_padded(values, block).flatten(), n_bins),
        ),
        Mistake(
            "Each lane adds its value. The value says where to add, and the amount is 1.",
            lambda values, n_bins: _histogram(values, n_bins) * torch.arange(n_bins, dtype=torch.int32),
        ),
        Mistake(
            "Values with no bin are counted in the nearest one. Mask them off.",
            lambda values, n_bins: _histogram(values.clamp(0, n_bins - 1), n_bins),
        ),
        Mistake(
            "The zeros are not counted. Bin 0 is a bin like any other.",
            lambda values, n_bins: _histogram(values[values != 0], n_bins),
        ),
    ),
)


def _sum_of_squares(x: torch.Tensor) -> torch.Tensor:
    return x.square().sum(0, keepdim=True)


def _on_a_fixed_grid(x: torch.Tensor, block: int) -> torch.Tensor:
    """What the bug hunt's grid, which is sized for blocks of 256, reaches."""
    return _sum_of_squares(x[: -(-len(x) // 256) * block])


_TRIAL_RUN = (
    "The autotuner's trial run added to the total as well. "
    "Name the total's pointer in `reset_to_zero`, so that it is cleared after the trials."
)

# Each group has a case of several programs, which the unmended kernel fails.
sum_of_squares = Exercise(
    id="sum_of_squares",
    parameters=("x",),
    title="Find the bugs",
    contract=(
        "`x` is a contiguous float vector, not empty. Return the sum of its squares, computed in float32, "
        "as a float32 tensor of shape `[1]`."
    ),
    spec=_sum_of_squares,
    result_dtype=torch.float32,
    tolerance=lambda expected, x: summation_error(len(x)) * expected,
    cases=(
        Case("lengths", Tensor((3,), values=exactly([1, 2, 3]))),
        Case("lengths", Tensor((259,))),
        Case("lengths", Tensor((2053,))),
        # No longer: an answer with an atomic for each lane would round the small squares away.
        Case("lengths", Tensor((30_001,)), tier="gpu"),
        Case("16-bit inputs", Tensor((517,), torch.float16, normal(0, 300))),
        Case("16-bit inputs", Tensor((519,), torch.bfloat16)),
    ),
    bounds=Bounds(_FEW_MILLION, Case("lengths", Tensor((2**22,)))),
    hints=(
        "There are three bugs, and one hides another. The test's vector fits in one block of either size.",
        "Who zeroes the total, and who might get there first? That store also wipes out what the trial runs "
        "added, which is why the test passes: what will do that once it has gone? And how far do the "
        "programs reach if the autotuner picks the smaller block?",
        'Allocate with `torch.zeros` and drop the `if`. Add `reset_to_zero=["total_ptr"]`. Make the grid '
        '`lambda meta: (triton.cdiv(n, meta["BLOCK_SIZE"]),)`.',
    ),
    mistakes=(
        Mistake(f"That is twice the answer. {_TRIAL_RUN}", lambda x: 2 * _sum_of_squares(x)),
        Mistake(
            "The end of the vector is left out. The grid is sized for blocks of 256, whichever size the "
            'autotuner picks: make it a function of `meta["BLOCK_SIZE"]`.',
            _on_a_fixed_grid,
        ),
        Mistake(_TRIAL_RUN, lambda x, block: 2 * _on_a_fixed_grid(x, block)),
        Mistake(
            "Each program squares its sum. Square the values, and then add them up.",
            lambda x, block: _sum_of_squares(_padded(x, block).sum(1)),
        ),
        Mistake(
            "The squares are taken in 16 bits. Convert to `tl.float32` at the load, before you multiply.",
            lambda x, dtype: x.to(dtype).square().double().sum(0, keepdim=True),
        ),
        Mistake(
            "The autotuner goes by the names of the kernel's parameters, and not the wrapper's. "
            '`reset_to_zero` takes a list of them, such as `["total_ptr"]`, and they are the keys of `meta`.',
            raises=KeyError,
        ),
    ),
)


def _embedding_backward(dy: torch.Tensor, indices: torch.Tensor, n_rows: int) -> torch.Tensor:
    return dy.new_zeros(n_rows, dy.shape[1]).index_add_(0, indices, dy)


def _scatter_tolerance(
    expected: torch.Tensor, dy: torch.Tensor, indices: torch.Tensor, n_rows: int
) -> torch.Tensor:
    # Atomics add one term at a time, and a broadcast `dy` repeats one term, whose roundings need not cancel.
    # So this is twice the worst case, which grows with the number of terms and not with its root.
    terms = indices.bincount(minlength=n_rows)[:, None]
    return EPS32 * terms * _embedding_backward(dy.abs(), indices, n_rows)


def _last_token_wins(dy: torch.Tensor, indices: torch.Tensor, n_rows: int) -> torch.Tensor:
    last = list({index: token for token, index in enumerate(indices.tolist())}.values())
    return _embedding_backward(dy[last], indices[last], n_rows)


def _rows_apart(dy: torch.Tensor, indices: torch.Tensor, n_rows: int, row_stride: int) -> torch.Tensor:
    """The result if its rows are taken to begin `row_stride` elements apart."""
    d = dy.shape[1]
    offsets = indices[:, None] * row_stride + torch.arange(d)
    return dy.new_zeros(n_rows * d).index_add_(0, offsets.flatten(), dy.flatten()).view(n_rows, d)


def tokens(
    group: str, dy: Tensor, n_rows: int, indices: Values | None = None, *, tier: Tier = "always"
) -> Case:
    return Case(
        group, dy, Tensor(dy.shape[:1], torch.int64, indices or whole(0, n_rows - 1)), n_rows, tier=tier
    )


_SQUARE = Tensor((3, 3), values=distinct_integers)

embedding_backward = Exercise(
    id="embedding_backward",
    parameters=("dy", "indices", "n_rows"),
    title="The gradient of a look-up",
    contract=(
        "`dy` is a float `[T, D]` matrix with any strides, T >= 1 and 1 <= D <= 8192. `indices` is a contiguous "
        "int64 `[T]` vector of values from 0 to `n_rows - 1`. Return a float32 `[n_rows, D]` tensor whose row "
        "`r` is the sum, in float32, of the rows `dy[t]` with `indices[t] == r`."
    ),
    spec=_embedding_backward,
    result_dtype=torch.float32,
    tolerance=_scatter_tolerance,
    cases=(
        # As many rows as tokens, so that mixing the two up gives wrong values and not a stray access.
        tokens("repeated and unused rows", _SQUARE, 3, exactly([1, 0, 1])),
        tokens("repeated and unused rows", _SQUARE, 5, exactly([2, 0, 2])),
        tokens("repeated and unused rows", Tensor((37, 7)), 11),
        tokens("repeated and unused rows", Tensor((19, 1)), 1),
        tokens("repeated and unused rows", Tensor((4099, 384), torch.bfloat16), 65, tier="gpu"),
        tokens("wide rows", Tensor((3, 1031)), 2),
        tokens("strided gradients", replace(_SQUARE, strides=(1, 3)), 5, exactly([4, 1, 1])),
        tokens("strided gradients", Tensor((11, 7), strides=(23, 3), offset=5), 5),
        tokens("strided gradients", Tensor((13, 7), strides=(0, 0)), 3),
        tokens("16-bit gradients", Tensor((23, 7), torch.float16, normal(2e4, 5e3)), 3),
        tokens("16-bit gradients", Tensor((23, 7), torch.bfloat16), 3),
    ),
    bounds=Bounds(
        MATRICES,
        *(tokens("repeated and unused rows", Tensor((LONG, d)), 5) for d in (3, WIDE)),
        tokens("repeated and unused rows", Tensor((5, 3)), LONG, whole(LONG - 3, LONG - 1)),
    ),
    hints=(
        "One program for each token, with a block of `triton.next_power_of_2(D)` columns. Its index is a "
        "scalar: `row = tl.load(indices_ptr + token)`.",
        "It reads at `token * token_stride + columns * column_stride`, and adds at `row * d + columns`: "
        "`dy` has strides of its own, while the result is contiguous.",
        "Allocate with `torch.zeros((n_rows, d), dtype=torch.float32, device=dy.device)`, and finish the kernel "
        "with one `tl.atomic_add`, under the same mask as the load.",
    ),
    mistakes=(
        Mistake(
            "A row that several tokens use holds only the last one's gradient. Add them all.",
            _last_token_wins,
        ),
        Mistake(
            "`dy` is read as if it were contiguous. Use both of its strides.",
            lambda dy, indices, n_rows: _embedding_backward(
                dy.as_strided(dy.shape, (dy.shape[1], 1)), indices, n_rows
            ),
        ),
        Mistake(
            "The column stride of `dy` is taken to be 1.",
            lambda dy, indices, n_rows: _embedding_backward(
                dy.as_strided(dy.shape, (dy.stride(0), 1)), indices, n_rows
            ),
        ),
        Mistake(
            "Token `t` adds to row `t`. It should add to the row that `indices[t]` names.",
            lambda dy, indices, n_rows: _embedding_backward(dy, torch.arange(len(dy)), n_rows),
        ),
        Mistake(
            "The index chooses a row of `dy`. It is for the result: `dy` is read at the token's own row.",
            lambda dy, indices, n_rows: _embedding_backward(dy[indices], indices, n_rows),
        ),
        Mistake(
            "The index is used as an offset. Row `r` of the result begins at offset `r * D`.",
            lambda dy, indices, n_rows: _rows_apart(dy, indices, n_rows, 1),
        ),
        Mistake(
            "The result is addressed with the row stride of `dy`. It is contiguous, so its own is D.",
            lambda dy, indices, n_rows: _rows_apart(dy, indices, n_rows, dy.stride(0)),
        ),
        Mistake(
            "Only the first block of columns is done. Cover the whole row, with a wider block, a loop or "
            "a second grid axis.",
            lambda dy, indices, n_rows, block: _embedding_backward(
                dy * (torch.arange(dy.shape[1]) < block), indices, n_rows
            ),
        ),
    ),
)


def _pack_rows(x: torch.Tensor) -> torch.Tensor:
    return x.gather(1, (x == 0).argsort(dim=1, stable=True))


def with_gaps(share: float, low: int = 1, high: int = 99) -> Values:
    """About that share of the values are 0."""
    return lambda rng, shape: whole(low, high)(rng, shape) * (rng.random(shape) >= share)


def gappy(group: str, m: int, n: int, values: Values, *, tier: Tier = "always") -> Case:
    return Case(group, Tensor((m, n), torch.int32, values), tier=tier)


pack_rows = Exercise(
    id="pack_rows",
    parameters=("x",),
    title="Close the gaps",
    contract=(
        "`x` is a contiguous int32 `[M, N]` matrix, with M >= 1 and 1 <= N <= 4096. Return a new one like it, in "
        "which each row has its nonzero values first, in their old order, and then its zeros."
    ),
    spec=_pack_rows,
    cases=(
        gappy("rows with gaps", 1, 6, exactly([7, 0, 0, 4, 9, 0])),
        gappy("rows with gaps", 3, 7, with_gaps(0.4)),
        gappy("rows with gaps", 3, 203, with_gaps(0.5)),
        gappy("rows with gaps", 301, 4093, with_gaps(0.5), tier="gpu"),
        gappy("full and empty rows", 2, 5, exactly([0, 0, 0, 0, 0, 3, 1, 4, 1, 5])),
        gappy("full and empty rows", 3, 8, with_gaps(0)),
        gappy("any int32", 2, 7, with_gaps(0.3, -9, -1)),
        gappy("any int32", 5, 7, with_gaps(0.3, -(2**31), 2**31 - 1)),
    ),
    bounds=Bounds(MATRICES, *(gappy("rows with gaps", LONG, n, with_gaps(0.5)) for n in (5, 4096))),
    hints=(
        "Load the row with `other=0`, so that spare lanes look like gaps, and let `keep` be `x != 0`.",
        "A kept value's new column is the number of kept values before it. "
        "`tl.cumsum(keep.to(tl.int32), axis=0)` counts the lane itself too.",
        "Store `x` at `row * n + places`, with `keep` as the mask. The wrapper's zeros fill the rest.",
    ),
    mistakes=(
        Mistake(
            "Everything is one column too far right. `tl.cumsum` counts the lane itself, so take 1 off.",
            lambda x: _pack_rows(x).roll(1, dims=1),
        ),
        Mistake("Nothing has moved. Store at the scanned places, and not at `columns`.", lambda x: x),
        Mistake(
            "The places are right, but they get the ones that you scanned. Store the row's values.",
            lambda x: (_pack_rows(x) != 0).int(),
        ),
        Mistake(
            "Every program reads row 0. The load needs `row * n` in its offsets.",
            lambda x: _pack_rows(x[:1].expand_as(x)),
        ),
        Mistake("Negative values are dropped. Only a 0 is a gap.", lambda x: _pack_rows(x.clamp(min=0))),
        Mistake(
            "The values are in reverse order. Count the kept lanes before each one, and not after it.",
            lambda x: _pack_rows(x.flip(1)),
        ),
    ),
)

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
    return (_padded(x, block).cumsum(1) + carries[:, None]).flatten()[: len(x)]


def _totals(x: torch.Tensor, block: int) -> torch.Tensor:
    return _padded(x, block).sum(1)


def _shifted(totals: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(totals[:-1], (1, 0))


_LARGE = whole(2**30, 2**31 - 1)

prefix_sum = Exercise(
    id="prefix_sum",
    parameters=("x",),
    title="Scan a long vector",
    contract=(
        "`x` is a contiguous int32 vector of length N, with 1 <= N <= 2^18. Return an int64 vector whose element "
        f"`i` is exactly `x[0] + ... + x[i]`. No program may read more than {_MOST_READ:,} elements of `x`."
    ),
    spec=lambda x: x.cumsum(0),
    requirement=_shares_the_work,
    cases=(
        Case("one block or several", integers(5, exactly([3, 1, 4, 1, 5]))),
        Case("one block or several", integers(1, whole(1, 9))),
        Case("one block or several", integers(389, whole(-9, 99))),
        Case("long vectors", integers(8209, whole(-9, 99))),
        Case("long vectors", integers(17_003, whole(-9, 99)), tier="stretch"),
        Case("long vectors", integers(66_001, whole(-9, 99)), tier="stretch"),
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

LESSON = Lesson(
    id="13-atomics-and-scans",
    title="Atomics and scans",
    summary="Let many programs build one result: safely with atomics, and in order with several launches.",
    exercises=(replay_turns, histogram, sum_of_squares, embedding_backward, pack_rows, prefix_sum),
    questions=QUESTIONS,
)
