"""How the warps of one program hand tiles to each other.

A pipe is a ring of slots in shared memory, with two barriers for each. The writer waits for `empty`, fills the
slot and signals `full`. Its readers do the opposite. Each side counts its own turns: turn `t` uses slot
`t % slots`, and a barrier's phase flips once a lap. So a writer can be as many tiles ahead as there are slots.
"""

from typing import Any, NamedTuple

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from kernels_ref.fast.hopper.versions import barrier, start_load


class Pipe(NamedTuple):
    slots: Any
    full: Any
    empty: Any


def describe(x: torch.Tensor, *block: int) -> TensorDescriptor:
    """Rows are swizzled in shared memory, so that the tensor cores read them with no bank conflicts."""
    size = x.element_size()
    swizzle = min(128, block[-1] * size) if len(block) > 1 else 0
    return TensorDescriptor.from_tensor(x, list(block), gl.NVMMASharedLayout(swizzle, 8 * size, len(block)))


def describe_heads(x: torch.Tensor, positions: int) -> TensorDescriptor:
    return describe(x.flatten(0, 1), 1, positions, x.shape[3])


@gluon.jit
def barriers(COUNT: gl.constexpr, ARRIVALS: gl.constexpr):
    made = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for one in gl.static_range(COUNT):
        mbarrier.init(made.index(one), ARRIVALS)
    return made


@gluon.jit
def pipe_of(slots, READERS: gl.constexpr, WRITERS: gl.constexpr = 1):
    return Pipe(slots, barriers(slots.shape[0], WRITERS), barriers(slots.shape[0], READERS))


@gluon.jit
def slots_for(descriptor, SLOTS: gl.constexpr):
    shape: gl.constexpr = [SLOTS] + descriptor.block_shape  # noqa: RUF005  Triton 3.6 has no starred lists.
    return gl.allocate_shared_memory(descriptor.dtype, shape, descriptor.layout)


@gluon.jit
def alongside(pipe, descriptor):
    """A pipe for other tiles that come and go with `pipe`'s, and share its barriers. Each counts as a writer."""
    return Pipe(slots_for(descriptor, pipe.slots.shape[0]), pipe.full, pipe.empty)


@gluon.jit
def as_matrix(slot):
    """Drops the axis that a descriptor has for the head."""
    return slot.reshape([slot.shape[1], slot.shape[2]])


@gluon.jit
def place(pipe, turn):
    """The slot and the phase. Unsigned, the division needs no fix for a negative number."""
    turn = gl.to_tensor(turn).to(gl.uint32)
    return (turn % pipe.slots.shape[0]).to(gl.int32), (turn // pipe.slots.shape[0] & 1).to(gl.int32)


@gluon.jit
def slot_at(pipe, turn):
    return pipe.slots.index(place(pipe, turn)[0])


@gluon.jit
def claim(pipe, turn):
    slot, phase = place(pipe, turn)
    # A new barrier counts as having just finished phase 1, so the first lap does not wait.
    mbarrier.wait(pipe.empty.index(slot), phase ^ 1)
    return pipe.slots.index(slot)


@gluon.jit
def publish(pipe, turn):
    """Here and in `release`, one thread signals for all, so all must have got this far."""
    barrier()
    mbarrier.arrive(pipe.full.index(place(pipe, turn)[0]))


@gluon.jit
def fetch(pipe, turn, descriptor, corner):
    """Has the copy engine fill a slot, and publish it when the last byte lands."""
    slot, full = claim(pipe, turn), pipe.full.index(place(pipe, turn)[0])
    mbarrier.expect(full, descriptor.block_type.nbytes)
    start_load(descriptor, corner, full, slot)


@gluon.jit
def take(pipe, turn, only_if=True):
    slot, phase = place(pipe, turn)
    mbarrier.wait(pipe.full.index(slot), phase, pred=only_if)
    return pipe.slots.index(slot)


@gluon.jit
def release(pipe, turn, only_if=True):
    barrier()
    mbarrier.arrive(pipe.empty.index(place(pipe, turn)[0]), pred=only_if)


@gluon.jit
def stage(view, tile):
    """Puts a tile where the copy engine can send it, once the engine has read the last one from there."""
    tma.store_wait(0)
    barrier()
    view.store(tile.to(view.dtype))
    hopper.fence_async_shared()
    barrier()
