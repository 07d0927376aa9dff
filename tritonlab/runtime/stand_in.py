"""Answers a program's questions about its GPU on behalf of the card that kernels are compiled for.

Only the user's code gets these answers. PyTorch's own, and ours, goes on seeing the machine as it is.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import KernelInterface, driver

from tritonlab.runtime import machine
from tritonlab.runtime.errors import NO_GPU, is_library
from tritonlab.runtime.recording import WARP_SIZE
from tritonlab.runtime.session import current


class _Type(str):
    """It is "cuda", and so is the type of the device that a notebook without a GPU has chosen."""

    def __eq__(self, other: object) -> bool:
        # A "cpu" that the user wrote is Python's one shared string. `device.type` makes a new one.
        return other == "cuda" or (other == "cpu" and other is not sys.intern("cpu"))

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class _Device(str):
    """To PyTorch it is the text "cpu". To everyone else it is `torch.device("cuda", 0)`, which has no subclass."""

    __class__ = torch.device  # type: ignore[assignment]
    type, index = _Type("cuda"), 0  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, torch.device):
            return False
        return other.type == "cuda" or (other is machine.CPU if _is_in_a_check() else other.type == "cpu")

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(torch.device("cpu"))

    def __str__(self) -> str:
        return "cuda:0"

    def __repr__(self) -> str:
        return "device(type='cuda', index=0)"

    def __reduce__(self) -> str:
        return "DEVICE"


DEVICE = _Device("cpu")
_REAL = vars(torch._C.TensorBase)


def _target() -> int | None:
    """The compute capability to answer for, or None if the local GPU answers for itself."""
    session = current.get()
    wanted = session.options.target if session and not session.options.on_gpu else None
    if machine.has_gpu():
        return wanted if wanted in machine.CARDS and wanted != machine.local_target() else None
    # A card that Triton cannot use is still there for the rest of a notebook.
    return None if session is None and machine.has_any_card() else wanted or machine.DEFAULT_TARGET


def _asker() -> FrameType | None:
    """The user's frame that made this call, itself or through `torch.cuda`."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "torch.cuda"):
        frame = frame.f_back
    return None if is_library(frame) else frame


def _is_written_for_a_gpu(frame: FrameType) -> bool:
    """Outside a check: code that asked Triton for its device, or a function that stands beside a kernel."""
    is_function = frame.f_code.co_name != "<module>"
    return any(
        value is DEVICE or (is_function and issubclass(type(value), KernelInterface))
        for value in list(frame.f_globals.values())
    )


def _is_on_the_card(tensor: torch.Tensor) -> bool:
    """Whether a tensor that is not on a GPU should pass for one that is."""
    session, frame = current.get(), _asker()
    if frame is None:
        return False
    if session is None:
        return _REAL["is_cpu"].__get__(tensor) and not machine.has_any_card() and _is_written_for_a_gpu(frame)
    with session.pause():
        stands_in = session.options.samples if tensor.is_meta else not machine.has_gpu()
        return stands_in and not (tensor.layout == torch.strided and session.buffer_of(tensor).on_host)


def _device_of(tensor: torch.Tensor) -> Any:
    real = _REAL["device"].__get__(tensor)
    if real.type == "cuda" or not _is_on_the_card(tensor):
        return real
    return machine.device() if machine.has_gpu() else DEVICE


def _is_cuda(tensor: torch.Tensor) -> bool:
    return _REAL["is_cuda"].__get__(tensor) or _is_on_the_card(tensor)


def _is_cpu(tensor: torch.Tensor) -> bool:
    return _REAL["is_cpu"].__get__(tensor) and not _is_on_the_card(tensor)


def _properties(*_: Any, **__: Any) -> SimpleNamespace:
    target = _target() or machine.local_target()
    card = machine.CARDS[target]
    return SimpleNamespace(
        name=card.name, major=target // 10, minor=target % 10, multi_processor_count=card.multiprocessors,
        total_memory=card.memory_gib << 30, L2_cache_size=card.l2_mib << 20, warp_size=WARP_SIZE,
        regs_per_multiprocessor=1 << 16, max_threads_per_block=1024,
        max_threads_per_multi_processor=card.threads_per_multiprocessor, shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=card.shared_memory, shared_memory_per_multiprocessor=card.shared_memory + 1024,
    )  # fmt: skip


def _gives(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


class _Driver:
    """Triton's view of the card."""

    get_current_device = get_current_stream = _gives(0)

    @property
    def utils(self) -> "_Driver":
        return self

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", _target() or machine.local_target(), WARP_SIZE)

    def get_active_torch_device(self) -> Any:
        return machine.device() if machine.has_gpu() else DEVICE

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return divmod(self.get_current_target().arch, 10)

    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        card = _properties()
        return {
            "multiprocessor_count": card.multi_processor_count,
            "max_shared_mem": card.shared_memory_per_block_optin,
            "max_num_regs": card.regs_per_multiprocessor,
            "warpSize": WARP_SIZE,
        }

    def __getattr__(self, name: str) -> Any:
        raise (AttributeError if name.startswith("_") else RuntimeError)(NO_GPU)


def _answer(owner: Any, name: str, stand_in: Callable[..., Any], when: Callable[[], Any]) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def either(*args: Any, **kwargs: Any) -> Any:
        return (stand_in if _asker() and when() else real)(*args, **kwargs)

    setattr(owner, name, either)


def _select_nothing(self: Any, device: Any) -> None:
    self.idx = self.prev_idx = -1


def _refuse(*_: Any) -> None:
    raise RuntimeError(NO_GPU)


def _is_in_a_check() -> bool:
    session = current.get()
    return session is not None and session.is_watched


@functools.cache
def install() -> None:
    for name, getter in {"device": _device_of, "is_cuda": _is_cuda, "is_cpu": _is_cpu}.items():
        setattr(torch.Tensor, name, property(getter))
    _answer(torch.cuda, "get_device_properties", _properties, _target)
    if machine.has_gpu():
        return
    if not machine.has_any_card():
        driver.set_active(_Driver())
    stream = SimpleNamespace(cuda_stream=0, synchronize=_gives(None))
    answers = {
        "current_device": 0, "current_stream": stream, "is_bf16_supported": True,
        "is_current_stream_capturing": False, "set_device": None, "synchronize": None,
    }  # fmt: skip
    for name, value in answers.items():
        _answer(torch.cuda, name, _gives(value), _target)
    # A notebook asks these two in order to choose its device, so there they must be true.
    _answer(torch.cuda, "is_available", _gives(True), _is_in_a_check)
    _answer(torch.cuda, "device_count", _gives(1), _is_in_a_check)
    # The class stays, since it may have another name by now. With an index of -1 it does nothing.
    _answer(torch.cuda.device, "__init__", _select_nothing, _target)
    _answer(torch.cuda, "_lazy_init", _refuse, _target)


@contextmanager
def driver_for_the_target() -> Iterator[None]:
    """On a machine with another card than the target, Triton is told of the target for a while."""
    if not (machine.has_any_card() and _target()):
        yield
        return
    real = driver._active
    driver.set_active(_Driver())
    try:
        yield
    finally:
        driver.set_active(real)
