"""Requirements on how a CUDA kernel's threads share a row, judged from the recording."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from tritonlab.exercises.model import FaultError
from tritonlab.runtime.recording import Access, Launch, Recording, Site

#: A thread may take a fixed run of columns: the widest row's share in the smallest block.
_BLOCK_SHARE = 8192 // 128
_ALONE = "The threads do not share the row"


def _loads(recording: Recording, origin: str) -> Iterator[tuple[Launch, list[Access]]]:
    """Each launch that reads memory of this origin, with those loads."""
    for launch in recording.launches:
        buffers = {pointer: recording.buffers[view.buffer] for pointer, view in launch.views.items()}
        if loads := [a for a in launch.accesses if a.op == "load" and buffers[a.pointer].origin == origin]:
            yield launch, loads


def _busiest(launch: Launch, loads: list[Access], positions: range) -> tuple[int, int, Site | None]:
    """The thread that reads the most of these buffer positions, how many it reads, and where it reads most."""
    seen: dict[tuple[int, int], dict[int, Site]] = defaultdict(dict)
    for load in loads:
        where = launch.views[load.pointer].start + load.offsets
        counted = load.active & (where >= positions.start) & (where < positions.stop)
        for thread, position in zip(np.nonzero(counted)[0].tolist(), where[counted].tolist(), strict=True):
            seen[load.program, thread].setdefault(position, load.site)
    (_, thread), read = max(seen.items(), key=lambda item: len(item[1]), default=((0, 0), {}))
    return thread, len(read), Counter(read.values()).most_common(1)[0][0] if read else None


def require_shared_row(recording: Recording, x: torch.Tensor, most: int, advice: str) -> None:
    n, start = x.shape[1], int(x.storage_offset())
    if 0 < x.stride(0) < n:
        return  # Where rows overlap, an address does not tell which of them was being read.
    for launch, loads in _loads(recording, "input"):
        thread, columns, site = _busiest(launch, loads, range(start, start + n))
        if columns > most:
            explanation = (
                f"The result is right, but thread {thread} reads {columns:,} of the {n:,} columns of row 0 by "
                f"itself. {advice}"
            )
            raise FaultError("extra-work", _ALONE, explanation, site)


def block_shares_each_row(recording: Recording, x: torch.Tensor, threads: int) -> None:
    for launch, _ in _loads(recording, "input"):
        if launch.threads != threads:
            explanation = (
                f"The result is right, but `threads` is {threads} and the blocks have {launch.threads}. "
                "Launch with `[m, threads]` and `kThreads=threads`."
            )
            raise FaultError("extra-work", "Ignores `threads`", explanation, launch.site)
    share = -(-x.shape[1] // threads)
    most = max(_BLOCK_SHARE, 2 * share)
    advice = (
        f"With all {threads} threads at work, none would need more than {share}. Let thread `t` take "
        "columns `t`, `t + kThreads` and so on, then combine the threads' results."
    )
    require_shared_row(recording, x, most, advice)
    for launch, loads in _loads(recording, "shared"):
        # Reading one value from each thread of the block is a slow way to combine them, but it is a way.
        thread, values, site = _busiest(launch, loads, range(2**62))
        if values > threads + most:
            explanation = (
                f"The result is right, but thread {thread} reads {values:,} values of shared memory. {advice}"
            )
            raise FaultError("extra-work", _ALONE, explanation, site)
