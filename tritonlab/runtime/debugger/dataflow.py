"""The values that a program computed, each tied to the lanes of the values that it was computed from."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from tritonlab.runtime.formats import handle_of, numbers
from tritonlab.runtime.recording import Site

Lane = tuple[int, ...]
#: An operand, and the lanes of it that matter.
Sources = list[tuple["Value", np.ndarray]]

_DTYPE_NAMES = {"int1": "bool", "bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "fp64": "float64"}


def dtype_name(dtype: Any) -> str:
    if dtype.scalar.is_ptr():
        return f"pointer to {dtype_name(dtype.scalar.element_ty)}"
    return _DTYPE_NAMES.get(dtype.scalar.name, dtype.scalar.name)


def lanes_in(marked: np.ndarray) -> Iterator[Lane]:
    return (tuple(map(int, lane)) for lane in np.argwhere(marked))


@dataclass(eq=False, repr=False)
class Value:
    """A block or a scalar, each of whose lanes comes from the same lane of its operands."""

    #: The builder's name for the operation, such as "fsub". Empty for a constant or an argument.
    op: str
    handle: TensorHandle
    operands: Sequence["Value"] = ()
    site: Site = field(init=False)
    #: The step of the program that computed it.
    step: int = field(init=False)
    #: Among the program's values.
    place: int = field(init=False)
    #: The lanes that rest on a masked load with no `other`. None if there are none.
    undefined: np.ndarray | None = field(default=None, init=False)
    #: It depends on something that was loaded, which an address seldom does.
    is_data: bool = field(default=False, init=False)

    @property
    def data(self) -> np.ndarray:
        return numbers(self.handle)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.handle.data.shape

    @property
    def dtype(self) -> str:
        return dtype_name(self.handle.dtype)

    def at(self, lane: Lane) -> Any:
        return numbers(handle_of(np.atleast_1d(self.handle.data[lane]), self.handle.dtype)).item()

    def is_undefined(self, lane: Lane) -> bool:
        return self.undefined is not None and bool(self.undefined[lane])

    def only(self, lane: Lane) -> np.ndarray:
        lanes = np.zeros(self.shape, bool)
        lanes[lane] = True
        return lanes

    def sources(self, lanes: np.ndarray) -> Sources:
        """What these lanes were computed from."""
        return [(operand, _onto(lanes, operand.shape)) for operand in self.operands]

    def sources_of(self, lane: Lane) -> list[tuple["Value", Lane]]:
        return [(value, at) for value, lanes in self.sources(self.only(lane)) for at in lanes_in(lanes)]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        """The reverse of `sources`: the lanes that the marked lanes of the operands go into."""
        return functools.reduce(np.logical_or, (_onto(lanes, self.shape) for lanes in marked))

    def inherit(self) -> None:
        self.is_data = any(operand.is_data for operand in self.operands)
        if any(operand.undefined is not None for operand in self.operands):
            marked = [np.zeros(o.shape, bool) if o.undefined is None else o.undefined for o in self.operands]
            self.undefined = lanes if (lanes := self.reached(marked)).any() else None


def _onto(lanes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return lanes if lanes.shape == shape else np.broadcast_to(lanes.any(), shape)


class Mixed(Value):
    """Any lane may come from any."""

    def sources(self, lanes: np.ndarray) -> Sources:
        return [(operand, np.full(operand.shape, lanes.any())) for operand in self.operands]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        return np.full(self.shape, any(lanes.any() for lanes in marked))


class Histogram(Mixed):
    def sources(self, lanes: np.ndarray) -> Sources:
        counted = np.isin(self.operands[0].data, np.flatnonzero(lanes))
        for mask in self.operands[1:]:
            counted &= mask.data
        return [(self.operands[0], counted)]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        return super().reached([marked[0] & mask.data for mask in self.operands[1:]] or marked)


class Choice(Value):
    """`tl.where`. The side that a lane did not take has no part in it."""

    def sources(self, lanes: np.ndarray) -> Sources:
        taken = self.operands[0].data.astype(bool)
        parts = lanes, lanes & taken, lanes & ~taken
        return [(value, _onto(part, value.shape)) for value, part in zip(self.operands, parts, strict=True)]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        return marked[0] | np.where(self.operands[0].data, marked[1], marked[2])


class Product(Value):
    """`tl.dot`: a row, a column, and the accumulator."""

    def sources(self, lanes: np.ndarray) -> Sources:
        parts = lanes.any(-1, keepdims=True), lanes.any(-2, keepdims=True), lanes
        return [(v, np.broadcast_to(part, v.shape)) for v, part in zip(self.operands, parts, strict=True)]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        return marked[0].any(-1, keepdims=True) | marked[1].any(-2, keepdims=True) | marked[2]


@dataclass(eq=False, repr=False)
class Moved(Value):
    """A broadcast, a transpose, a gather or the like, which moves lanes and changes none."""

    #: Does the same to other operands.
    move: Callable[[list[TensorHandle]], TensorHandle] = field(kw_only=True)

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each lane was, counting through the operands, and where each operand starts in that count."""
        starts = np.cumsum([0, *(operand.handle.data.size for operand in self.operands)])
        places = [
            handle_of(np.arange(start, end).reshape(operand.shape), tl.int64)
            for operand, start, end in zip(self.operands, starts, starts[1:], strict=False)
        ]
        return self.move(places).data, starts

    def sources(self, lanes: np.ndarray) -> Sources:
        places, starts = self._places()
        taken = np.zeros(starts[-1], bool)
        taken[places[lanes]] = True
        parts = np.split(taken, starts[1:-1])
        return [(value, part.reshape(value.shape)) for value, part in zip(self.operands, parts, strict=True)]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([lanes.ravel() for lanes in marked])[self._places()[0]]


@dataclass(eq=False, repr=False)
class Folded(Value):
    """A reduction or, if `reverse` is not None, a scan. The first operand is the one that it has the dtype of."""

    axis: int | None = None
    reverse: bool | None = None
    #: What a combine function computed on the way.
    inner: Sequence[Value] = ()

    def _running(self, lanes: np.ndarray, backwards: bool) -> np.ndarray:
        axes = (self.axis or 0,) if backwards else ()
        return np.flip(np.logical_or.accumulate(np.flip(lanes, axes), self.axis or 0), axes)

    def sources(self, lanes: np.ndarray) -> Sources:
        shape = self.operands[0].shape
        if self.reverse is not None:
            lanes = self._running(lanes, not self.reverse)
        elif self.axis is not None and len(shape) > 1:
            lanes = np.expand_dims(lanes, self.axis)
        return [(operand, np.broadcast_to(lanes, shape)) for operand in self.operands]

    def reached(self, marked: list[np.ndarray]) -> np.ndarray:
        lanes = functools.reduce(np.logical_or, marked)
        if self.reverse is not None:
            return self._running(lanes, self.reverse)
        return np.reshape(lanes.any(self.axis), self.shape)


@dataclass(eq=False, repr=False)
class Transfer(Value):
    """A "load", a "store", or what an "atomic" brings. The operands are the pointers, the mask, and any value.

    A load's value is its `other`. What an atomic finds in memory counts as a load.
    """

    #: Their places among the launch's accesses: one for each tensor that the pointers are in.
    accesses: range = range(0)

    @property
    def active(self) -> np.ndarray:
        return np.broadcast_to(self.operands[1].data, self.shape).astype(bool)

    def sources(self, lanes: np.ndarray) -> Sources:
        """Addresses and masks count only where they were computed from data."""
        steering = [(value, _onto(lanes, value.shape)) for value in self.operands[:2] if value.is_data]
        carried = lanes & ~self.active if self.op == "load" else lanes
        return steering + [(value, _onto(carried, value.shape)) for value in self.operands[2:]]

    def inherit(self) -> None:
        self.is_data = True
        if len(self.operands) == 2:
            self.undefined = None if self.active.all() else ~self.active
        elif (undefined := self.operands[2].undefined) is not None:
            self.undefined = _onto(undefined, self.shape) & (~self.active if self.op == "load" else True)
