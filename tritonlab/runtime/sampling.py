"""Chooses the few programs, and the few turns of a long loop, that stand for a launch at its real size."""

import itertools
import math
import random
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime.builder import Builder
from tritonlab.runtime.errors import Unsampled
from tritonlab.runtime.recording import Launch
from tritonlab.runtime.session import Session

#: In interpreted operations: what a loop may take before it skips to its end, a program before it is given up,
#: and a launch before no more of its programs are started.
LOOP_WORK, PROGRAM_WORK, LAUNCH_WORK = 1_000, 8_000, 3_000
_DRAWN, _LAST_TURNS, _MOST_LAUNCHES = 3, 2, 32


def begin(session: Session, launch: Launch) -> list[int]:
    """The programs to run: the last, the first, the other corners of the grid, and some drawn from its size."""
    if len(session.recording.launches) > _MOST_LAUNCHES:
        raise Unsampled(f"The wrapper makes more than {_MOST_LAUNCHES} launches.")
    grid, count = launch.grid, launch.programs
    corners = [
        sum(index * math.prod(grid[axis + 1 :]) for axis, index in enumerate(corner))
        for corner in itertools.product(*((0, length - 1) for length in grid))
    ]
    drawn = random.Random(count).sample(range(count), min(count, _DRAWN))
    launch.sampled, session.has_gaps = "whole", True
    return list(dict.fromkeys([count - 1, *corners, *drawn])) if count else []


def _integers(frame: FrameType) -> dict[str, np.ndarray]:
    return {
        name: value.handle.data.astype(np.int64)
        for name, value in frame.f_locals.items()
        if type(value) is tl.tensor
        and isinstance(value.handle, TensorHandle)
        and not value.dtype.is_floating()
    }


def chosen_turns(turns: range, frame: FrameType, builder: Builder) -> Iterator[int]:
    """The first turns of a loop that is running in `frame`, and the last two.

    An index or a pointer that moves by the same step in each turn is moved on by the turns that are skipped.
    """
    memory, before = builder.memory, dict(frame.f_locals)
    deadline, history = memory.session.work + LOOP_WORK, []
    for done, index in enumerate(turns):
        if memory.session.work > deadline:
            history.append(_integers(frame))
        if len(history) == 3 and (skipped := len(turns) - done - _LAST_TURNS) > 0:
            memory.launch.sampled = "partial"
            for name, value in dict(frame.f_locals).items():
                if name in before and value is not before[name]:
                    memory.place.is_exact = False
                    _move_on(value, [state[name] for state in history if name in state], skipped, builder)
            yield from turns[-_LAST_TURNS:]
            return
        yield index


def _move_on(tensor: Any, states: list[np.ndarray], turns: int, builder: Builder) -> None:
    if len(states) < 3 or len({state.shape for state in states}) > 1:
        return
    if np.array_equal(step := states[2] - states[1], states[1] - states[0]):
        moved = TensorHandle(states[2] + turns * step, tl.int64)
        tensor.handle = builder.create_int_cast(moved, tensor.dtype, True)
