"""Sends each launch to the GPU or the interpreter."""

import copy
import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from tritonlab.runtime import compiler, host_clock, machine
from tritonlab.runtime.errors import ResourceError
from tritonlab.runtime.interpreter import interpret
from tritonlab.runtime.session import Options, Session, current

_launch_on_gpu = JITFunction.run
_autotune_on_gpu = Autotuner.run


def install() -> None:
    """From now on, launches on CPU tensors are interpreted under guard. Safe to call again."""
    if triton.knobs.runtime.interpret:
        _leave_stock_interpreter()
    # Set on the knob itself, this outranks the variable even if a later cell sets it.
    triton.knobs.runtime.interpret = False
    os.environ.pop("TRITON_INTERPRET", None)
    # Triton 3.9 announces a change in 3.10 at its first compile, which would look like the student's fault.
    # Only once, because setting a filter makes Python show every other warning again.
    if JITFunction.run is not _launch:
        warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION is unset")
    JITFunction.run = _launch
    Autotuner.run = _autotune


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


@contextmanager
def outside_host_code(session: Session) -> Iterator[None]:
    with session.pause(), host_clock.stopped():
        yield


def _launch(kernel: JITFunction, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
    session = current.get()
    if session is None:
        if is_for_gpu(args, kwargs):
            return _launch_on_gpu(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        session = Session(Options(records=False))
    with outside_host_code(session):
        target = machine.local_target() if session.options.on_gpu else session.options.target
        bound = compiler.compile_launch(kernel, args, kwargs, target or machine.local_target())
        if session.options.on_gpu:
            return _launch_on_gpu(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        if not warmup:
            for hook in kernel.pre_run_hooks:
                hook(*args, **kwargs)
            interpret(kernel, grid, bound, session)
        return bound.compiled


def _autotune(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
    """Runs the configuration that the session asks for, since a timing would differ between machines."""
    session = current.get()
    if session is None and is_for_gpu(args, kwargs):
        return _autotune_on_gpu(tuner, *args, **kwargs)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
    first = 0
    if session is not None:
        session.configs = max(session.configs, len(configs))
        first = session.options.config % len(configs)
    *preferred, last = configs[first:] + configs[:first]
    for config in preferred:
        try:
            return _run_config(tuner, config, session, args, kwargs)
        except ResourceError:
            continue
    return _run_config(tuner, last, session, args, kwargs)


def _run_config(tuner: Autotuner, config: Any, session: Session | None, args: tuple, kwargs: dict) -> Any:
    tried = False

    def trial_run(launch: Callable[[], None], quantiles: Any) -> list[float]:
        # Autotuning launches a kernel more than once, which matters to one that accumulates.
        nonlocal tried
        if not tried:
            tried, launches = True, session.recording.launches if session else []
            before = len(launches)
            launch()
            del launches[before:]
        return [0.0, 0.0, 0.0]

    fixed = copy.copy(tuner)
    fixed.cache, fixed.cache_results, fixed.do_bench = {}, False, trial_run
    # Twice, because Triton 3.9 makes no trial run when only one is left.
    fixed.prune_configs = lambda kwargs: [config, config]
    if session is not None and session.options.already_tuned:
        fixed.configs = [config]
    elif session is not None and len(tuner.configs) > 1:
        session.reset_by_tuner |= bool(tuner.reset_to_zero or tuner.user_defined_pre_hook)
    result = _autotune_on_gpu(fixed, *args, **kwargs)
    tuner.best_config = config
    return result
