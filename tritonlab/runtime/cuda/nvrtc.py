"""Compiles CUDA C++ with NVRTC, which needs no GPU, and launches it on one.

It calls `cuda.bindings`, which is alike in CUDA 12 and 13. Colab's `cuda.core` is too old to serve.
"""

import functools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tritonlab.runtime.cuda.signature import Parameter, parameters_of
from tritonlab.runtime.cuda.source import FILE, CudaSource
from tritonlab.runtime.errors import CompileError, LaunchError, MachineLimitError, calling_site

INSTALL = "Install it with `pip install cuda-bindings nvidia-cuda-nvrtc`."


def _checked(returned: tuple) -> Any:
    """Each call returns its status, and then its results."""
    status, *results = returned
    if status:
        raise MachineLimitError(f"CUDA reports {status.name}. Run `tritonlab doctor`.", calling_site())
    return results[0] if len(results) == 1 else results


@functools.cache
def version() -> tuple[int, int] | None:
    try:
        from cuda.bindings import nvrtc

        major, minor = _checked(nvrtc.nvrtcVersion())
    except (ImportError, RuntimeError):  # The bindings look for the library at the first call.
        return None
    return major, minor


def is_installed() -> bool:
    return version() is not None


@dataclass
class DeviceCode:
    symbol: bytes
    cubin: bytes
    parameters: list[Parameter]
    registers: int | None
    shared_bytes: int
    spilled_bytes: int
    #: The loaded function, by device.
    _loaded: dict[int, Any] = field(default_factory=dict)

    def launch(self, grid: tuple[int, ...], block: tuple[int, ...], args: list[Any]) -> None:
        """On PyTorch's current stream, so that it keeps its place among PyTorch's own kernels."""
        from cuda.bindings import driver

        if any(isinstance(arg, torch.Tensor) and not arg.is_cuda for arg in args):
            raise LaunchError("A tensor is in host memory, where a kernel cannot reach it.", calling_site())
        stream = torch.cuda.current_stream()
        _checked(driver.cuCtxSetCurrent(_context(device := stream.device_index)))
        if device not in self._loaded:
            module = _checked(driver.cuModuleLoadData(self.cubin))
            self._loaded[device] = _checked(driver.cuModuleGetFunction(module, self.symbol))
        values = [np.array(np.uint64(a.data_ptr()) if isinstance(a, torch.Tensor) else a) for a in args]
        addresses = np.array([value.ctypes.data for value in values], np.uint64)
        lengths = (*grid, 1, 1)[:3] + (*block, 1, 1)[:3]
        (status,) = driver.cuLaunchKernel(
            self._loaded[device], *lengths, 0, driver.CUstream(stream.cuda_stream), addresses.ctypes.data, 0
        )
        if status:
            raise LaunchError(f"The GPU refuses this launch: {status.name}.", calling_site())


@functools.cache
def _context(device: int) -> Any:
    """The one that PyTorch uses. A thread has none until it has worked on the GPU."""
    from cuda.bindings import driver

    return _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(device))))


def _compile(source: CudaSource, constants: dict[str, str], target: int) -> tuple[bytes, list[bytes], str]:
    """The machine code, the symbols of the kernel and of its signature, and the compiler's log."""
    from cuda.bindings import nvrtc

    if target not in _checked(nvrtc.nvrtcGetSupportedArchs()):
        raise MachineLimitError(f"This NVRTC is too old to compile for sm_{target}.", source.origin)
    text = source.translation_unit(constants).encode()
    names = [source.name.encode(), source.signature.encode()]
    options = [f"--gpu-architecture=sm_{target}".encode(), b"--std=c++17", b"--ptxas-options=-v"]
    program = _checked(nvrtc.nvrtcCreateProgram(text, b"program", 0, [], []))

    def read(size_of: Any, fill: Any) -> bytes:
        _checked(fill(program, buffer := bytearray(_checked(size_of(program)))))
        return bytes(buffer)

    try:
        for name in names:
            _checked(nvrtc.nvrtcAddNameExpression(program, name))
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = (
            read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode(errors="replace").strip("\0")
        )
        if failed:
            raise _explain(log or failed.name, source, constants)
        symbols = [_checked(nvrtc.nvrtcGetLoweredName(program, name)) for name in names]
        return read(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), symbols, log
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def compile_for(source: CudaSource, constants: dict[str, str], target: int) -> DeviceCode:
    cubin, (symbol, signature), log = _compile(source, constants, target)
    usage = re.search(rf"entry function '{symbol.decode()}'.*?Used (\d+) registers([^\n]*)", log, re.DOTALL)
    shared = re.search(r"(\d+) bytes smem", usage[2]) if usage else None
    registers = int(usage[1]) if usage else None
    stack = re.search(r"(\d+) bytes stack frame, [1-9]\d* bytes spill", usage[0]) if usage else None
    shared_bytes, spilled_bytes = (int(found[1]) if found else 0 for found in (shared, stack))
    return DeviceCode(
        symbol, cubin, parameters_of(signature.decode()), registers, shared_bytes, spilled_bytes
    )


def _explain(log: str, source: CudaSource, constants: dict[str, str]) -> LaunchError:
    if found := re.search(r"^(.*)\((\d+)\): (?:catastrophic )?error: (.*)", log, re.MULTILINE):
        return source.refusal(int(found[2]) if found[1] == FILE else None, found[3], constants)
    found = re.search(r"(?:error|fatal) *: (.*)", log)
    said = found[1] if found else log.strip()[:400]
    return CompileError(f"The compiler says: {said.rstrip('. ')}.", source.origin)
