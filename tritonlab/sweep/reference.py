"""Runs the user's PyTorch twice: as it is written, and with every float widened to float64."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from tritonlab.exercises.inputs import FLOATS
from tritonlab.runtime import host, machine
from tritonlab.runtime.observe import copy_to
from tritonlab.runtime.session import Options, Session
from tritonlab.runtime.suite.cuda_calls import generators_on_the_card
from tritonlab.sweep.call import is_float
from tritonlab.sweep.inputs import Function
from tritonlab.sweep.tolerance import in_range

_NARROWING = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)


@contextmanager
def as_user(seed: int) -> Iterator[None]:
    """For the user's own PyTorch. It may ask for "cuda", repeats, and leaves their generators as they were."""
    devices = [torch.cuda.current_device()] if machine.has_gpu() else []
    with (
        torch.random.fork_rng(devices),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
        torch.autograd.set_multithreading_enabled(False),
    ):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[i] for i in devices)):
            generator.manual_seed(seed)
        with host.on_the_card(Session(Options(records=False))), generators_on_the_card():
            yield


def _wide(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return torch.float64 if value in FLOATS else value
    return value.double() if isinstance(value, torch.Tensor) and value.dtype in FLOATS else value


class _InFloat64(TorchFunctionMode):
    """Also widens what the function converts for itself, and the weights that it has from elsewhere."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        name = getattr(func, "__name__", "")
        if func in _NARROWING:
            return args[0].double()
        if name == "view":  # A dtype here says how to read bits.
            return func(*args, **kwargs or {})
        kept = int(name == "__setitem__" or name.strip("_") + "_" == name)  # It is changed in place.
        wide, keywords = tree_map(
            _wide, (args[kept:], kwargs or {}), is_leaf=lambda part: type(part) is torch.Size
        )
        return func(*args[:kept], *wide, **keywords)


@dataclass
class Answers:
    """The reference's results, on the CPU."""

    native: tuple[torch.Tensor, ...]
    exact: tuple[torch.Tensor, ...]
    #: Why the reference does not run in float64, in which case `exact` is no better than `native`.
    why_inexact: str = ""


def in_float64(flat: Function, args: list[Any]) -> tuple[torch.Tensor, ...]:
    wide = [arg.detach().double() if is_float(arg) else arg for arg in copy_to(args, None)]
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with as_user(0), _InFloat64():
            results = flat(*wide)
    finally:
        torch.set_default_dtype(default)
    return tuple(result.detach().cpu().double() for result in results)


def natively(flat: Function, args: list[Any], seed: int = 0) -> tuple[torch.Tensor, ...]:
    copies = copy_to(args, None)
    with as_user(seed):
        results = flat(*copies)
    return tuple(result.detach().cpu() for result in results)


def answers_of(flat: Function, args: list[Any]) -> Answers:
    native = natively(flat, args)
    try:
        exact = in_float64(flat, args)
        if [one.shape for one in exact] != [one.shape for one in native]:
            raise ValueError("its results then have other shapes")
    except Exception as error:
        return Answers(native, tuple(one.double() for one in native), str(error).partition("\n")[0])
    return Answers(native, tuple(map(in_range, exact, native)))
