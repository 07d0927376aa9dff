"""Serves a kernel's calls to Philox from NumPy, and records them."""

from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime import philox, tracing
from tritonlab.runtime.memory import Memory
from tritonlab.runtime.recording import Draw, Recording, View
from tritonlab.runtime.session import Session


def is_philox(function: Any, args: tuple) -> bool:
    """Whether this call is to the core of Triton's 32-bit generator."""
    return function.fn is tl.random.philox_impl.fn and len(args) >= 6 and all(
        isinstance(arg, tl.tensor) and arg.dtype == tl.uint32 for arg in args[:6]
    )  # fmt: skip


def draw(memory: Memory, words: tuple[Any, ...], n_rounds: int = philox.ROUNDS) -> tuple[Any, ...]:
    """`words` holds the counter's four and the key's two."""
    session, inputs = memory.session, np.broadcast_arrays(*(word.handle.data for word in words))
    seed = (inputs[5].astype(np.uint64) << 32) | inputs[4]
    random = philox.philox(seed, inputs[:4], n_rounds)
    handles = [TensorHandle(word, tl.uint32) for word in random]
    if session.options.records:
        record = Draw(
            memory.place.program,
            memory.place.site,
            seed,
            np.stack(inputs[:4]),
            n_rounds,
            session.words_drawn + 1,
        )
        memory.launch.draws.append(record)
        session.words_drawn += random.size
        if session.options.traces_draws:
            ids = tracing.fresh_words(record.first_id, random.shape)
            handles = [tracing.carrying(handle, word) for handle, word in zip(handles, ids, strict=True)]
    is_block = any(word.type.is_block() for word in words)
    dtype = tl.block_type(tl.uint32, list(random.shape[1:])) if is_block else tl.uint32
    return tuple(tl.tensor(handle, dtype) for handle in handles)


def record_influences(session: Session) -> None:
    """After a traced run: which words reached each output element, and so which were used at all."""
    recording: Recording = session.recording

    def influences(view: View) -> list[list[int]]:
        positions = view.byte_positions(view.offsets()).ravel().tolist()
        return [sorted(session.words_stored.get((view.buffer, position), ())) for position in positions]

    recording.influences = list(map(influences, recording.outputs))
    # A bare kernel returns nothing, so whatever it stored is its result.
    reached = [ids for output in recording.influences for ids in output] or session.words_stored.values()
    used = np.zeros(session.words_drawn + 1, bool)
    used[[abs(word) for ids in reached for word in ids]] = True
    for launch in recording.launches:
        for record in launch.draws:
            record.used = used[record.ids]
