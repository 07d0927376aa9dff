"""`CudaKernel`: CUDA C++ that is launched from Python, on the GPU or the emulator."""

import functools
import math
import operator
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from tritonlab.runtime import machine, plain_launch, routing
from tritonlab.runtime.cuda import emulator, host_build, job, nvrtc
from tritonlab.runtime.cuda.signature import bind
from tritonlab.runtime.cuda.source import CudaSource
from tritonlab.runtime.errors import (
    CompileError,
    LaunchError,
    MachineLimitError,
    calling_site,
    with_short_traceback,
)
from tritonlab.runtime.interpreter import GRID_LIMITS
from tritonlab.runtime.recording import Launch
from tritonlab.runtime.session import Session, current

_BLOCK_LIMITS = (1024, 1024, 64)
_MOST_STATIC_SHARED = 48 << 10

Constants = tuple[tuple[str, str], ...]


def _lengths(what: str, given: Any, limits: tuple[int, ...]) -> tuple[int, ...]:
    try:
        lengths = tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        lengths = ()
    if not 1 <= len(lengths) <= 3:
        raise LaunchError(
            f"A {what} is an integer, or a tuple of up to three, not `{given!r:.60}`.", calling_site()
        )
    if any(not 1 <= length <= limit for length, limit in zip(lengths, limits, strict=False)):
        most = " × ".join(f"{limit:,}" for limit in limits)
        raise LaunchError(f"CUDA takes a {what} from 1 up to {most}, not {lengths}.", calling_site())
    return lengths


def _literal(name: str, value: Any) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float) and math.isfinite(value):
        return f"{value!r}f"
    raise LaunchError(
        f"The keyword `{name}` defines a compile-time constant, so it takes a finite number. "
        "The kernel's own arguments go by position.",
        calling_site(),
    )


class CudaKernel:
    """The `__global__` function called `name` in a piece of CUDA C++.

    `kernel[grid, block](*args, **constants)` launches it, as `kernel<<<grid, block>>>(args)` does in C++.
    A tensor arrives as a pointer to its first element. Each keyword becomes a `constexpr` above the text.
    """

    def __init__(self, name: str, source: str) -> None:
        if (
            not isinstance(source, str)
            or not isinstance(name, str)
            or not re.fullmatch(r"[\w:]+(<.*>)?", name)
        ):
            raise LaunchError("`CudaKernel` takes the function's name, then the C++ text.", calling_site())
        self.source = CudaSource.at(name, source, calling_site())
        self._for_gpu = functools.cache(self._compile_for_gpu)
        self._for_host = functools.cache(self._compile_for_host)

    def __getitem__(self, shape: Any) -> Callable[..., None]:
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise LaunchError("Give the grid and the block: `kernel[blocks, threads](...)`.", calling_site())
        grid, block = _lengths("grid", shape[0], GRID_LIMITS), _lengths("block", shape[1], _BLOCK_LIMITS)
        if math.prod(block) > _BLOCK_LIMITS[0]:
            raise LaunchError(f"A block has at most {_BLOCK_LIMITS[0]} threads, not {block}.", calling_site())
        return functools.partial(self._launch, grid, block)

    def __call__(self, *args: Any, **constants: Any) -> None:
        self[None]

    def _compile_for_gpu(self, constants: Constants, target: int) -> nvrtc.DeviceCode:
        code = nvrtc.compile_for(self.source, dict(constants), target)
        self._limit_shared(code.shared_bytes)  # NVRTC 12.6 leaves this to the launch.
        return code

    def _compile_for_host(self, constants: Constants) -> host_build.HostCode:
        code = host_build.compile_for_host(self.source, dict(constants), is_valid_cuda=nvrtc.is_installed())
        shared = code.watched.shared
        if max(len(shared), len(code.parameters)) > job.MOST_ARGUMENTS:
            raise MachineLimitError(f"The emulator takes {job.MOST_ARGUMENTS} arguments and shared arrays.")
        # NVRTC, where there is one, counts only the arrays that this kernel uses.
        if not nvrtc.is_installed():
            self._limit_shared(sum(one.size for one in shared))
        return code

    def _limit_shared(self, size: int) -> None:
        if size > _MOST_STATIC_SHARED:
            raise CompileError(
                f"`__shared__` arrays may take {_MOST_STATIC_SHARED:,} bytes, and these take {size:,}.",
                self.source.origin,
            )

    @with_short_traceback
    def _launch(self, grid: tuple[int, ...], block: tuple[int, ...], /, *args: Any, **keywords: Any) -> None:
        constants = tuple((name, _literal(name, value)) for name, value in keywords.items())
        session = current.get()
        emulate = functools.partial(self._emulate, grid, block, args, constants)
        with routing.outside_host_code(session) if session else nullcontext():
            if session.options.on_gpu if session else routing.is_for_gpu(args, {}):
                if not nvrtc.is_installed():
                    raise MachineLimitError(f"Running CUDA C++ on the GPU needs NVRTC. {nvrtc.INSTALL}")
                code = self._for_gpu(constants, machine.local_target())
                code.launch(grid, block, bind(self.source.name, code.parameters, args))
            elif session and session.options.only_compiles and not session.samples_cuda:
                session.has_gaps = True
                session.begin(Launch(self.source.name, grid, calling_site(), {}, language="cuda"))
            elif session:
                emulate(session)
            else:
                plain_launch.guard(emulate, args)

    def _emulate(
        self,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        args: tuple,
        constants: Constants,
        session: Session,
    ) -> None:
        target = session.options.target or machine.local_target()
        on_device = self._for_gpu(constants, target) if nvrtc.is_installed() else None
        code = self._for_host(constants)
        bound = bind(self.source.name, code.parameters, args)
        named = dict(zip(self.source.parameter_names(len(bound)), bound, strict=True))
        scalars = {name: str(value) for name, value in named.items() if not isinstance(value, torch.Tensor)}
        launch = Launch(
            self.source.name, grid, calling_site(), scalars | dict(constants), sources=[self.source.listing()],
            constants=list(dict(constants)), language="cuda", threads=math.prod(block),
        )  # fmt: skip
        if on_device is not None:
            launch.registers, launch.shared_bytes = on_device.registers, on_device.shared_bytes
            launch.spilled_bytes = on_device.spilled_bytes
        emulator.emulate(code, launch, block, named, session)
