"""Keeps what goes wrong in a suite's launches, since the code around them may catch it."""

import gc
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from tritonlab.runtime import placement, plain_launch, tuning
from tritonlab.runtime.cuda.kernel import CudaKernel
from tritonlab.runtime.errors import LaunchError, calling_site, is_library, site_at
from tritonlab.runtime.recording import Site
from tritonlab.runtime.session import current
from tritonlab.runtime.suite import modes

#: A GPU runs every configuration of an autotuned kernel. Here each costs a compile, so only the first few do.
_CONFIGURATIONS = 4


@dataclass
class Incident:
    error: LaunchError
    #: What the caller got: Triton's own exception where a GPU would raise one too, else `error`.
    raised: BaseException
    #: The user's calls that led to it, outermost first.
    calls: list[Site]

    @property
    def a_gpu_raises_too(self) -> bool:
        return self.error.original is not None


class _Log:
    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        #: The test has asked about memory, which a finished launch holds until it is collected.
        self.counts_memory = False
        #: The interpreter runs one launch at a time.
        self.lock = threading.RLock()
        self.depth = 0


log = _Log()


def note(error: LaunchError) -> BaseException:
    """Returns what to raise. Inside a check, that is for the check to judge."""
    if current.get() is not None:
        return error
    original = error.original
    raised = original.with_traceback(None) if original is not None and str(original) else error
    calls = [
        site_at(f.f_code.co_filename, line) for f, line in traceback.walk_stack(None) if not is_library(f)
    ]
    log.incidents.append(Incident(error, raised, calls[::-1]))
    return raised


@contextmanager
def _launching() -> Iterator[None]:
    """An autotuner's launches are inside its own, and it may catch their errors."""
    with log.lock:
        log.depth, start = log.depth + 1, time.thread_time()
        try:
            yield
        finally:
            log.depth -= 1
            if log.counts_memory or time.thread_time() > start + 3:
                gc.collect()


def _logged(launch: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if current.get() is not None:
            return launch(*args, **kwargs)
        with _launching():
            try:
                return plain(*args, **kwargs)
            except LaunchError as error:
                if log.depth > 1:
                    raise
                raised = note(error)
        raise raised

    return run


def _require_on_card(kernel: JITFunction, args: tuple, kwargs: dict[str, Any]) -> None:
    # A suite that asks for Triton's interpreter means its tensors to be on the CPU.
    if kwargs["warmup"] or os.environ.get("TRITON_INTERPRET") == "1" or not modes.sees_operators():
        return
    for name, value in (dict(zip(kernel.arg_names, args, strict=False)) | kwargs).items():
        for tensor in plain_launch.tensors_given(value):
            if tensor.numel() and not placement.is_on_card(tensor):
                refusal = (
                    f"Pointer argument (at {kernel.arg_names.index(name)}) cannot be accessed from Triton"
                )
                raise LaunchError(
                    f"The tensor given as `{name}` is in host memory, where a kernel cannot reach it. Give it "
                    "`device=` where it is made, or move it with `.cuda()`.",
                    calling_site(),
                ).standing_for(ValueError(f"{refusal} (cpu tensor?)"))


def _tune(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
    """Triton's own tuning, with no clock: the first configuration that fits is chosen."""
    tried = 0

    def trial(launch: Callable[[], None], quantiles: Any) -> list[float]:
        nonlocal tried
        if tried < _CONFIGURATIONS:
            launch()
            tried += 1
        return [0.0] * 3

    # A choice that was kept on disk would be used by a later run on a real GPU.
    tuner.do_bench, tuner.cache_results = trial, False
    return tuning.run_by_timing(tuner, *args, **kwargs)


def replacements() -> Iterator[tuple[Any, str, Any]]:
    launch = JITFunction.run

    def on_the_card(kernel: JITFunction, *args: Any, **kwargs: Any) -> Any:
        _require_on_card(kernel, args, kwargs)
        return launch(kernel, *args, **kwargs)

    yield JITFunction, "run", _logged(launch, on_the_card)
    yield Autotuner, "run", _logged(Autotuner.run, _tune)
    yield CudaKernel, "_launch", _logged(CudaKernel._launch, CudaKernel._launch)
