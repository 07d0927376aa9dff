"""Sends each launch to the GPU or the interpreter."""

import functools
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from tritonlab import role
from tritonlab.runtime import (
    breakpoints,
    compiler,
    host_clock,
    machine,
    plain_launch,
    repaired_launch,
    stand_in,
    tuning,
)
from tritonlab.runtime.advice.host import add_notes_to_triton, noting_advice
from tritonlab.runtime.errors import MachineLimitError, calling_site, with_short_traceback
from tritonlab.runtime.interpreter import interpret
from tritonlab.runtime.session import Options, Session, current

_launch_on_gpu = JITFunction.run


def install() -> None:
    """From now on, launches on CPU tensors are interpreted under guard. Safe to call again."""
    if triton.knobs.runtime.interpret:
        _leave_stock_interpreter()
    # Set on the knob itself, this outranks the variable even if a later cell sets it.
    triton.knobs.runtime.interpret = False
    os.environ.pop("TRITON_INTERPRET", None)
    _take_over_launches()
    compiler.install()
    add_notes_to_triton()
    # Threads are told from the places that the compiled operations came from.
    triton.knobs.compilation.disable_line_info = False
    stand_in.install()


@functools.cache
def _take_over_launches() -> None:
    JITFunction.run, Autotuner.run = _launch, _autotune
    # Triton 3.9 announces a change in 3.10 at its first compile, which would look like the student's fault.
    warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION is unset")


def _leave_stock_interpreter() -> None:
    """Under TRITON_INTERPRET=1, `@triton.jit` made functions that cannot be compiled, `tl.sum` among them."""
    compilable = functools.cache(lambda function: JITFunction(function.fn, **function.kwargs))
    for module in list(sys.modules.values()):
        for name, value in list(getattr(module, "__dict__", {}).items()):
            owner = module
            while type(value) in (Autotuner, Heuristics):
                owner, name, value = value, "fn", value.fn
            if type(value) is InterpretedFunction:
                setattr(owner, name, compilable(value))
                if module is tl and hasattr(tl.tensor, name):
                    setattr(tl.tensor, name, compilable(value))


def is_for_gpu(args: tuple, kwargs: dict[str, Any]) -> bool:
    on_cpu = False
    for value in (*args, *kwargs.values()):
        if isinstance(value, torch.Tensor):
            if value.is_cuda:
                return True
            on_cpu = True
    return not on_cpu and machine.has_gpu()


def reaches_the_gpu(*args: Any) -> bool:
    """Whether a launch on these would now run on the card. A check interprets even a GPU's tensors first."""
    session = current.get()
    return session.options.on_gpu if session else is_for_gpu(args, {})


@contextmanager
def outside_host_code(session: Session) -> Iterator[None]:
    with session.pause(), host_clock.stopped():
        yield


@with_short_traceback
@noting_advice
def _launch(kernel: JITFunction, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
    session = current.get()
    if session is None and is_for_gpu(args, kwargs):
        return _launch_on_gpu(kernel, *args, grid=grid, warmup=warmup, **kwargs)
    if kernel.is_gluon():
        if session and session.options.on_gpu:
            with outside_host_code(session):
                return _launch_on_gpu(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        raise MachineLimitError("A Gluon kernel cannot be interpreted.", calling_site())
    options = session.options if session else Options()
    with outside_host_code(session) if session else stand_in.driver_for_the_target():
        target = machine.local_target() if options.on_gpu else options.target or machine.local_target()
        bound = breakpoints.compiled_past(
            lambda kernel: compiler.compile_launch(
                kernel,
                args,
                kwargs,
                target,
                is_sample=options.samples,
                is_exact=options.only_compiles,
                refuses_vast=options.stays_small,
            ),
            kernel,
            allowed=options.allows_breakpoints if session else role.has_reader(),
        )
        if options.on_gpu:
            bound.compiled.whole  # noqa: B018  The launch then finds it in Triton's cache.
            return _launch_on_gpu(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        if warmup:
            return bound.compiled.whole
        compiler.require_allocator(bound.compiled)
        for hook in kernel.pre_run_hooks:
            hook(*args, **kwargs)
        if session and options.repair:
            return repaired_launch.launch(kernel, grid, bound, args, kwargs, session)
        launch = functools.partial(interpret, kernel, grid, bound)
        if session:
            launch(session)
        else:
            plain_launch.guard(launch, (args, kwargs))
        return bound.compiled


@with_short_traceback
@noting_advice
def _autotune(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
    session = current.get()
    if session is None and is_for_gpu(args, kwargs):
        return tuning.run_by_timing(tuner, *args, **kwargs)
    return tuning.run_untimed(tuner, session, args, kwargs)
