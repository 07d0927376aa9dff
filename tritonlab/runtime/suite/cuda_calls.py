"""The parts of `torch.cuda` and its relatives that a suite uses, beyond those that `stand_in` answers."""

import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any, NoReturn

import torch
import torch.utils._triton
import triton.testing
from torch.profiler import ProfilerActivity, profile

from tritonlab.runtime import machine, placement, stand_in
from tritonlab.runtime.errors import MachineLimitError, calling_site, is_library
from tritonlab.runtime.placement import Allocation
from tritonlab.runtime.stand_in import NoTimingError, gives
from tritonlab.runtime.suite import launches, modes

_GENERATOR = torch.Generator


def _refuse_timing(*_: Any, **__: Any) -> NoReturn:
    raise launches.note(NoTimingError())


def _refuse_graphs(*_: Any, **__: Any) -> NoReturn:
    raise launches.note(MachineLimitError("CUDA graphs need a real GPU.", calling_site()))


class Event:
    """All work is done by the time that its call returns, so there is never anything to wait for."""

    __init__ = record = wait = synchronize = gives(None)
    query, elapsed_time = gives(True), _refuse_timing


class Stream(nullcontext):
    device, device_index, cuda_stream, priority = placement.CUDA, 0, 0, 0
    wait_stream = wait_event = synchronize = gives(None)
    query = gives(True)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class CUDAGraph:
    __init__ = _refuse_graphs


class _CardsGenerator(_GENERATOR):
    device = placement.CUDA


class _GeneratorType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _GENERATOR)


class Generator(metaclass=_GeneratorType):
    def __new__(cls, device: Any = "cpu") -> Any:
        return _CardsGenerator() if modes.is_the_card(device) else _GENERATOR(device)


@contextmanager
def generators_on_the_card() -> Iterator[None]:
    """Outside a test suite too, `torch.Generator("cuda")` works for a while."""
    real = torch.Generator
    vars(torch)["Generator"] = real if machine.has_gpu() else Generator
    try:
        yield
    finally:
        vars(torch)["Generator"] = real


class _Version(ModuleType):
    """A build of PyTorch for the CPU has no version of CUDA, which a suite would take for another maker's card."""

    @property
    def cuda(self) -> str | None:
        return vars(self)["cuda"] or (
            None if is_library(sys._getframe(1)) else triton.knobs.nvidia.ptxas.version
        )


def _memory(figure: Callable[[], Any]) -> Callable[..., Any]:
    def answer(*_: Any, **__: Any) -> Any:
        launches.log.counts_memory = True
        gc.collect()
        return figure()

    return answer


def _reset_peak() -> None:
    Allocation.peak = Allocation.total


def _statistics() -> dict[str, int]:
    figures = {"current": Allocation.total, "peak": Allocation.peak}
    kinds = "allocated", "reserved", "active", "requested"
    return {f"{kind}_bytes.all.{when}": figure for kind in kinds for when, figure in figures.items()}


def _free_and_total() -> tuple[int, int]:
    total = stand_in.properties().total_memory
    return total - Allocation.total, total


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _start_profiling(start: Callable[[Any], None]) -> Callable[[Any], None]:
    return lambda self: _refuse_timing() if ProfilerActivity.CUDA in self.activities else start(self)


def _for_the_user(owner: Any, name: str, answer: Callable[..., Any]) -> tuple[Any, str, Any]:
    """PyTorch acts on the answers to these, so it must get the true ones."""
    return owner, name, stand_in.either(getattr(owner, name), answer, lambda: True)


def _default_device(real: Callable[[], torch.device]) -> torch.device:
    return placement.CUDA if (device := real()) is placement.CPU_FOR_CUDA else device


def _on_card(storage: Any, location: str) -> Any:
    """For `torch.load`."""
    if not (placement.is_active and location.startswith("cuda")):
        return None
    placement.mark(storage, True)
    return storage


@functools.cache
def _teach_saving() -> None:
    torch.serialization.register_package(
        1, lambda storage: "cuda:0" if placement.is_marked(storage) else None, _on_card
    )


def replacements() -> Iterator[tuple[Any, str, Any]]:
    _teach_saving()
    cuda, random, stream, nothing = torch.cuda, torch.default_generator, Stream(), gives(None)
    now, peak = _memory(lambda: Allocation.total), _memory(lambda: Allocation.peak)
    shared = {
        "memory_allocated": now, "memory_reserved": now, "max_memory_allocated": peak, "max_memory_reserved": peak,
        "reset_peak_memory_stats": _memory(_reset_peak), "memory_stats": _memory(_statistics),
        "reset_accumulated_memory_stats": nothing, "empty_cache": nothing,
    }  # fmt: skip
    memory = shared | {
        "reset_max_memory_allocated": _memory(_reset_peak), "mem_get_info": _memory(_free_and_total),
        "memory_summary": _memory(lambda: str(_statistics())), "set_per_process_memory_fraction": nothing,
    }  # fmt: skip
    # The card's random numbers are drawn from the CPU's generator.
    seeds = {
        "manual_seed": _seed, "manual_seed_all": _seed, "seed": random.seed,
        "seed_all": random.seed, "initial_seed": random.initial_seed, "default_generators": (random,),
        "get_rng_state": lambda *_, **__: random.get_state(), "get_rng_state_all": lambda: [random.get_state()],
        "set_rng_state": lambda state, *_, **__: random.set_state(state),
        "set_rng_state_all": lambda states: random.set_state(states[0]),
    }  # fmt: skip
    others = {
        "Event": Event, "Stream": Stream, "stream": Stream, "default_stream": gives(stream), "set_stream": nothing,
        "init": nothing, "ipc_collect": nothing, "_sleep": nothing, "CUDAGraph": CUDAGraph,
        "graph_pool_handle": _refuse_graphs, "make_graphed_callables": _refuse_graphs,
    }  # fmt: skip
    for_everyone: dict[Any, Any] = {
        cuda: memory | seeds | others,
        cuda.memory: memory,
        cuda.nvtx: dict.fromkeys(("range_push", "range_pop", "mark"), nothing),
        torch: {"Generator": Generator},
        torch.Tensor: {"record_stream": nothing},
        torch.version: {"__class__": _Version},
        torch.accelerator: shared,
        profile: {"start": _start_profiling(profile.start)},
        triton.testing: dict.fromkeys(("do_bench", "do_bench_cudagraph"), _refuse_timing),
        triton.testing.Mark: {"run": _refuse_timing},
    }
    for owner, answers in for_everyone.items():
        yield from ((owner, name, answer) for name, answer in answers.items())

    for_the_user: dict[Any, Any] = {
        cuda: {"current_stream": stream, "is_initialized": True, "get_arch_list": [f"sm_{machine.local_target()}"]},
        torch.backends.cuda: {"is_built": True},
        torch.utils._triton: {"has_triton": True},
        torch.accelerator: {
            "is_available": True, "device_count": 1, "current_accelerator": torch.device("cuda"),
            "current_device_index": 0, "current_stream": stream, "set_device_index": None, "synchronize": None,
        },
    }  # fmt: skip
    for owner, answers in for_the_user.items():
        yield from (_for_the_user(owner, name, gives(answer)) for name, answer in answers.items())
    yield _for_the_user(
        torch, "get_default_device", functools.partial(_default_device, torch.get_default_device)
    )
