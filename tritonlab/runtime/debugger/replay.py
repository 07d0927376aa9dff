"""Keeps what each program of a launch got from memory, so that any one of them can be run again alone.

The second run touches no tensor, and needs neither the wrapper nor the other programs. So it takes the time of
one program however large the launch, and sees just what the first run saw.
"""

import dataclasses
import functools
import inspect
import io
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle
from triton.runtime.jit import JITFunction

from tritonlab.runtime import breakpoints, rewrite
from tritonlab.runtime.debugger.dataflow import (
    Choice,
    Folded,
    Histogram,
    Mixed,
    Moved,
    Product,
    Transfer,
    Value,
)
from tritonlab.runtime.debugger.trace import Loop, Step, StepKind, Trace, Variable
from tritonlab.runtime.errors import LaunchError
from tritonlab.runtime.evaluator import Evaluator, plain
from tritonlab.runtime.lowering import CompiledKernel
from tritonlab.runtime.memory import Memory, Place
from tritonlab.runtime.recording import Launch, Site
from tritonlab.runtime.semantic import BlockConditionError, Semantic
from tritonlab.runtime.session import Session
from tritonlab.runtime.tracing import REARRANGING

#: A trace holds every value that the program computed, so it ends at this size. Both count lanes.
_LARGEST_TRACE, _OVERHEAD = 48_000_000, 1000
_MOST_WORK = 400_000
_KINDS = {"select": Choice, "dot": Product, "dot_scaled": Mixed, "histogram": Histogram}
#: These reach `Memory`, which makes their values.
_THROUGH_MEMORY = re.compile("load|store|atomic|descriptor")
#: What is worth seeing of a block pointer or a descriptor.
_FIELDS = ("base", "shape", "strides", "offsets", "block_shape")
_COMBINERS = {
    "_sum_combine": "sum",
    "_elementwise_max": "max",
    "_elementwise_min": "min",
    "_prod_combine": "product",
}

#: The places of one operation's accesses, and its result. None if it was stopped.
_Kept = tuple[range, TensorHandle | None]


class _TooLongError(Exception):
    pass


class KeptMemory(Memory):
    def __init__(self, session: Session, launch: Launch) -> None:
        super().__init__(session, launch)
        self.kept: dict[int, list[_Kept]] = defaultdict(list)

    def _keep(self, operation: Callable[..., Any], *args: Any) -> Any:
        first, result = len(self.launch.accesses), None
        try:
            given = operation(*args)
            result = args[-1] if given is None else given
        finally:
            self.kept[self.place.program].append((range(first, len(self.launch.accesses)), result))
        return given

    def load(self, *args: Any) -> Any:
        return self._keep(super().load, *args)

    def store(self, *args: Any) -> Any:
        return self._keep(super().store, *args)

    def update(self, *args: Any) -> Any:
        return self._keep(super().update, *args)


class Replay(Evaluator):
    """Runs a launch as usual, and can then trace its programs."""

    memory: KeptMemory

    def __init__(self, memory: KeptMemory, compiled: CompiledKernel) -> None:
        super().__init__(memory, compiled)
        self.compiled = compiled
        #: The globals that each function named, since a cell may redefine them before a program is looked at.
        self.scopes: dict[int, tuple[JITFunction, dict[str, Any]]] = {}
        self._kernel: tuple[JITFunction, dict[str, Any]] | None = None
        memory.session.replays[id(memory.launch)] = self

    def run(self, function: JITFunction, /, *args: Any, **kwargs: Any) -> Any:
        self._kernel = self._kernel or (function, kwargs)
        if id(function) not in self.scopes:
            scope, names = function.fn.__globals__, ["__name__", *re.findall(r"\w+", function.src)]
            self.scopes[id(function)] = function, {name: scope[name] for name in names if name in scope}
        return super().run(function, *args, **kwargs)

    def trace(self, program: int) -> Trace:
        trace = Trace(self.memory.launch, program, self.memory)
        if self._kernel is not None:
            with np.errstate(all="ignore"), redirect_stdout(io.StringIO()), breakpoints.skipped():
                _Tracer(self, trace).follow(*self._kernel)
        return trace


class _ReplayedMemory(Memory):
    def __init__(self, original: KeptMemory, tracer: "_Tracer") -> None:
        launch, program = original.launch, tracer.trace.program
        options = dataclasses.replace(original.session.options, records=False, work_limit=_MOST_WORK)
        super().__init__(Session(options), dataclasses.replace(launch, sources=[], surprises=[]))
        self.place = Place(program, (*launch.program_id(program), 0, 0)[:3])
        self._tracer, self._kept = tracer, iter(original.kept[program])

    def _next(self) -> tuple[range, TensorHandle]:
        places, result = next(self._kept, (range(0), None))
        if result is None:
            raise LaunchError("The first run got no further.")
        return places, result

    def load(
        self, pointers: TensorHandle, mask: Any, other: TensorHandle | None, ordering: str
    ) -> TensorHandle:
        places, result = self._next()
        self._tracer.transfer("load", result, places, pointers, mask, *[other] * (other is not None))
        return result

    def store(self, pointers: TensorHandle, mask: Any, value: TensorHandle) -> None:
        self._tracer.transfer("store", value, self._next()[0], pointers, mask, value)

    def update(
        self, pointers: TensorHandle, mask: Any, ordering: str, change: Callable[..., np.ndarray],
        *operands: TensorHandle,
    ) -> TensorHandle:  # fmt: skip
        places, result = self._next()
        self._tracer.transfer("load", result, places, pointers, mask)
        self._tracer.transfer("atomic", operands[0], places, pointers, mask, operands[0])
        return result


class _Folding(Semantic):
    """Ties the results of reductions, scans and maps to their inputs, which the builder does not see."""

    tracer: "_Tracer"

    def _fold(
        self,
        fold: Callable[[], tuple],
        inputs: Sequence[Any],
        region: Any,
        axis: int | None,
        reverse: bool | None,
    ) -> tuple[Any, ...]:
        tracer, name = self.tracer, inspect.getclosurevars(region).nonlocals["combine_fn"].__name__
        operands = [tracer.value_of(tensor.handle) for tensor in inputs]
        first, site = len(tracer.trace.values), self.builder.site
        results = fold()
        inner, self.builder.site = tracer.trace.values[first:], site
        name = _COMBINERS.get(name, name.lstrip("_").partition("_combine")[0])
        for i, result in enumerate(results):
            tracer.add(Folded(name, result.handle, operands[i:] + operands[:i], axis, reverse, inner))
        return results

    def reduction(self, inputs: Sequence[Any], axis: int | None, region_builder_fn: Any) -> tuple[Any, ...]:
        fold = functools.partial(super().reduction, inputs, axis, region_builder_fn)
        return self._fold(fold, inputs, region_builder_fn, axis, None)

    def associative_scan(
        self, inputs: Sequence[Any], axis: int, region_builder_fn: Any, reverse: bool
    ) -> tuple[Any, ...]:
        fold = functools.partial(super().associative_scan, inputs, axis, region_builder_fn, reverse)
        return self._fold(fold, inputs, region_builder_fn, axis, bool(reverse))

    def map_lanes(self, function: JITFunction, *blocks: Any, pack: int = 1) -> Any:
        operands = [
            self.tracer.value_of(t.handle) for t in self.broadcast_tensors(*map(self.to_tensor, blocks))
        ]
        results = super().map_lanes(function, *blocks, pack=pack)
        for result in results if isinstance(results, tuple) else [results]:
            self.tracer.add(Value(function.__name__, result.handle, operands))
        return results


@dataclasses.dataclass
class _Frame:
    function: JITFunction
    #: As they were after the last step.
    locals: dict[str, Any] = dataclasses.field(default_factory=dict)
    variables: dict[str, Variable] = dataclasses.field(default_factory=dict)
    loops: list[Loop] = dataclasses.field(default_factory=list)


class _Tracer(Evaluator):
    def __init__(self, replay: Replay, trace: Trace) -> None:
        self.trace, self._scopes = trace, replay.scopes
        super().__init__(_ReplayedMemory(replay.memory, self), replay.compiled)
        self.builder.set_grid_dim(*replay.builder.grid_dim)
        self.semantic = semantic = _Folding(self.builder, self.run)
        semantic.tracer = self
        # With no shortcuts, which share constants between calls, each block is an object of its own.
        self._builtin = lambda function, *args, **kwargs: function(*args, **kwargs, _semantic=semantic)
        self._known: dict[int, Value] = {}
        self._frames: list[_Frame] = []
        self._transfers: list[Transfer] = []
        self._is_busy = False
        for name in dir(self.builder):
            if name.startswith("create_") and not _THROUGH_MEMORY.search(name):
                setattr(
                    self.builder,
                    name,
                    functools.partial(self._compute, name[7:], getattr(self.builder, name)),
                )

    def follow(self, kernel: JITFunction, arguments: dict[str, Any]) -> None:
        try:
            self.run(kernel, **arguments)
        except Exception as error:  # Whatever stopped the first run, which has reported it.
            self.trace.is_cut = isinstance(error, _TooLongError)
            if self._frames:
                self._take("stopped", self.memory.place.site, self._frames[-1].locals)

    def bind(self, function: JITFunction) -> Callable[..., Any]:
        if rewrite.is_library_function(function):
            return super().bind(function)
        bound = rewrite.bind(function, self, stepped_in=self._scopes[id(function)][1])

        def in_a_frame(*args: Any, **kwargs: Any) -> Any:
            self._frames.append(_Frame(function))
            try:
                result = bound(*args, **kwargs)
            except BlockConditionError:  # A reduction then calls it again, a lane at a time.
                self._frames.pop()
                raise
            self._frames.pop()
            return result

        return in_a_frame

    def add(self, value: Value) -> Value:
        trace = self.trace
        value.site, value.step, value.place = self.builder.site, len(trace.steps), len(trace.values)
        value.inherit()
        trace.values.append(value)
        trace.size += _OVERHEAD + value.handle.data.size
        if not isinstance(value, Transfer) or value.op == "load":
            self._known[id(value.handle)] = value
        return value

    def value_of(self, handle: TensorHandle) -> Value:
        return self._known.get(id(handle)) or self.add(Value("", handle))

    def transfer(self, op: str, handle: TensorHandle, places: range, *operands: Any) -> None:
        # A descriptor's mask is a bare array in some versions of Triton.
        handles = [TensorHandle(o, tl.int1) if isinstance(o, np.ndarray) else o for o in operands]
        transfer = Transfer(op, handle, list(map(self.value_of, handles)), places)
        self.add(transfer)
        self._transfers.append(transfer)
        if op != "load":
            self.trace.writes.update(dict.fromkeys(places, transfer))

    def _compute(self, op: str, operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._is_busy:
            return operation(*args, **kwargs)
        self._is_busy = True
        try:
            result = operation(*args, **kwargs)
        finally:
            self._is_busy = False
        if op == "extern_elementwise":
            op, args = re.sub(r"^__nv_(fast_)?|f$", "", args[2]), args[3]
        parts = result if isinstance(result, tuple) else [result]
        for part, handle in enumerate(parts):
            if not isinstance(handle, TensorHandle) or id(handle) in self._known:
                continue
            operands = [self.value_of(arg) for arg in args if isinstance(arg, TensorHandle)]
            if op in REARRANGING or op == "gather":
                move = functools.partial(_moved, operation, args, part)
                self.add(Moved(op, handle, operands[:1] if op == "gather" else operands, move=move))
            else:
                self.add(_KINDS.get(op, Value)(op, handle, operands))
        return result

    def step(self, kind: StepKind, site: Site, result: Any = None) -> Any:
        """The rewritten kernel calls this after each line."""
        frame, names, outcome = self._frames[-1], dict(sys._getframe(1).f_locals), 0
        is_looping = bool(frame.loops) and frame.loops[-1].site is site
        if kind == "turn":
            frame.loops += [] if is_looping else [Loop(site)]
            frame.loops[-1].turns.append(len(self.trace.steps))
        elif kind == "end" and is_looping:
            outcome = len(frame.loops.pop().turns)
        elif kind == "branch":
            outcome = result
        elif kind == "return" and result is not None:
            names["return"] = result
        self.builder.site = site
        self._take(kind, site, names, outcome)
        self.trace.size += _OVERHEAD
        if self.trace.size > _LARGEST_TRACE:
            raise _TooLongError
        return result

    def _take(self, kind: StepKind, site: Site, names: dict[str, Any], outcome: int = 0) -> None:
        frame, fresh = self._frames[-1], dict[str, Variable]()
        for name, value in names.items():
            if not name.startswith("_tritonlab") and (
                name not in frame.locals or frame.locals[name] is not value
            ):
                fresh.update(self._variables(name, value))
        changed = {name: frame.variables.get(name) for name in fresh}
        frame.locals, frame.variables = names, frame.variables | fresh if fresh else frame.variables
        loops = tuple((loop, len(loop.turns) - 1) for outer in self._frames for loop in outer.loops)
        function, transfers, self._transfers = frame.function, self._transfers, []
        self.trace.steps.append(Step(
            kind, site, function.__name__, rewrite.source_of(function), frame.variables, changed, loops,
            self.memory.place.callers, transfers, outcome,
        ))  # fmt: skip

    def _variables(self, name: str, value: Any) -> Iterator[tuple[str, Variable]]:
        """A tuple, a block pointer or a descriptor is shown by its parts."""
        value = plain(value)
        handle = getattr(value, "handle", value)
        if isinstance(handle, TensorHandle):
            is_block = value.type.is_block() if isinstance(value, tl.tensor) else handle.data.size > 1
            yield name, Variable(self.value_of(handle), handle.data.shape if is_block else ())
        elif isinstance(value, tuple | list | tl.tuple) and not all(isinstance(plain(v), int) for v in value):
            for index, item in enumerate(value):
                yield from self._variables(f"{name}[{index}]", item)
        elif hasattr(handle, "strides"):
            for part in filter(functools.partial(hasattr, handle), _FIELDS):
                yield from self._variables(f"{name}.{part}", getattr(handle, part))
        elif not isinstance(value, ModuleType):
            yield name, Variable(text=getattr(value, "__name__", None) or str(value))


def _moved(operation: Callable[..., Any], args: Sequence[Any], part: int, blocks: list[TensorHandle]) -> Any:
    """The operation, with `blocks` in place of its first operands."""
    waiting = iter(blocks)
    result = operation(*(next(waiting, arg) if isinstance(arg, TensorHandle) else arg for arg in args))
    return result[part] if isinstance(result, tuple) else result
