"""Advice on the arguments of a launch."""

import inspect
import traceback
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.listings import plainly
from tritonlab.runtime.advice.pieces import Pieces, closest, names
from tritonlab.runtime.errors import LaunchError, calling_site
from tritonlab.runtime.machine import DEFAULT_TARGET
from tritonlab.units import listed

PIECES = piece = Pieces()

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


@dataclass
class Launch:
    kernel: JITFunction
    args: tuple
    kwargs: dict[str, Any]
    #: Whether Triton has refused these arguments. Some faults it meets only later, and words badly.
    is_refused: bool = True

    @property
    def given(self) -> dict[str, Any]:
        return dict(zip(self.kernel.arg_names, self.args, strict=False)) | self.kwargs

    @property
    def unknown(self) -> list[str]:
        options = (
            vars(make_backend(GPUTarget("cuda", DEFAULT_TARGET, 32)).parse_options({}))
            if self.is_refused
            else self.kwargs
        )
        return [name for name in self.kwargs if name not in (*self.kernel.arg_names, *options)]

    @property
    def signature(self) -> str:
        return f"`{self.kernel.__name__}({', '.join(self.kernel.arg_names)})`"


def _decorator_giving(name: str) -> str | None:
    for frame, _ in traceback.walk_stack(None):
        owner = frame.f_locals.get("self") if frame.f_code.co_name == "run" else None
        if isinstance(owner, Autotuner) and any(name in config.kwargs for config in owner.configs):
            return "`triton.autotune`"
        if isinstance(owner, Heuristics) and name in owner.values:
            return "`triton.heuristics`"
    return None


def _brief(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "a tensor"
    return (
        f"{value!r:.30}"
        if isinstance(value, int | float | str | tuple | None)
        else f"a `{type(value).__name__}`"
    )


@piece()
def too_many_arguments(launch: Launch) -> str | None:
    if len(launch.args) <= len(launch.kernel.arg_names):
        return None
    return (
        f"The launch gives {len(launch.args)} arguments, and {launch.signature} takes "
        f"{len(launch.kernel.arg_names)}. Options such as `num_warps` go by keyword, and the grid in the "
        "square brackets."
    )


@piece()
def argument_given_twice(launch: Launch) -> str | None:
    by_position = launch.kernel.arg_names[: len(launch.args)]
    if not (twice := [name for name in by_position if name in launch.kwargs]) or too_many_arguments(launch):
        return None
    name, place = twice[0], by_position.index(twice[0])
    lead = f"`{name}` is given twice: as argument {place + 1}, which is {_brief(launch.args[place])}, and"
    if decorator := _decorator_giving(name):
        return f"{lead} by {decorator}. Leave it out of the launch, and put such parameters last in the kernel's `def`."
    return (
        f"{lead} by keyword. Compare the launch with {launch.signature}: an argument is extra, or a "
        "parameter is missing."
    )


@piece()
def keyword_of_no_parameter(launch: Launch) -> str | None:
    if not launch.unknown:
        return None
    name, unfilled = launch.unknown[0], [n for n in launch.kernel.arg_names if n not in launch.given]
    source = _decorator_giving(name) or "The launch"
    lead = f"{source} gives `{name}`, and {launch.signature} has no such parameter."
    if close := closest(name, [*unfilled, *_OPTIONS]):
        return f"{lead} Did you mean `{close}`?"
    if unfilled:
        return f"{lead} It still needs {names(unfilled)}."
    return f"{lead} Add it to the kernel's `def`, or leave it out."


@piece(quotes=True)
def missing_argument(launch: Launch) -> str | None:
    missing = [p.name for p in launch.kernel.params if not p.has_default and p.name not in launch.given]
    if not missing or launch.unknown or argument_given_twice(launch):
        return None
    pairs = [
        f"`{name}` gets {_brief(value)}"
        for name, value in zip(launch.kernel.arg_names, launch.args, strict=False)
    ]
    return f"Pass {names(missing)} too." + (
        f" Arguments go by position, so check the others: {listed(pairs)}." if pairs else ""
    )


@piece()
def method_not_called(launch: Launch) -> str | None:
    for name, value in launch.given.items():
        if inspect.isbuiltin(value):
            return f"`{name}` is given `{value.__name__}` itself. Call it: `{value.__name__}()`."
    return None


#: What cannot be an argument, and what to pass. The first that fits is meant.
_KINDS = (
    (np.ndarray, "a NumPy array", "Make a tensor of it: `torch.from_numpy(array).to(device)`."),
    (np.generic, "a NumPy number", "Make a Python number of it, with `int(...)` or `float(...)`."),
    (list | range, "a list", "Make a tensor of it, with `torch.tensor(values, device=device)`, or pass each "
     "number by itself."),
    (torch.dtype, "a PyTorch dtype", "Pass Triton's, such as `tl.float32`, to a `tl.constexpr` parameter. A "
     "pointer also knows its own: `pointer.dtype.element_ty`."),
    (torch.device, "a device", "Leave it out: a kernel runs where its tensors are."),
    (str, "text", "Text can only be a constant, so declare the parameter `tl.constexpr`."),
    (dict, "a dictionary", "Pass each entry as an argument, or spread it with `**`."),
    (torch.nn.Module, "a module", "Pass its tensors, such as `layer.weight`."),
)  # fmt: skip


@piece()
def argument_of_the_wrong_kind(launch: Launch) -> str | None:
    runtime = [
        (p.name, launch.given[p.name])
        for p in launch.kernel.params
        if not p.is_constexpr and p.name in launch.given
    ]
    for name, value in runtime if launch.is_refused else ():
        for kind, what, cure in _KINDS:
            if isinstance(value, kind) and not isinstance(value, float):
                return f"`{name}` is given {what}, and a kernel takes tensors and Python numbers. {cure}"
        if inspect.isfunction(value):
            return (
                f"`{name}` is given a Python function. Put `@triton.jit` above it, and declare `{name}: "
                "tl.constexpr`."
            )
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            return f"`{name}` is given an integer that does not fit in 64 bits."
        if isinstance(value, torch.Tensor) and value.is_complex():
            return (
                f"`{name}` is given a complex tensor, and a kernel has no complex numbers. Pass "
                "`torch.view_as_real(x)`."
            )
    return None


@piece()
def annotation_as_a_default(launch: Launch) -> str | None:
    for parameter in launch.kernel.params:
        if parameter.default is tl.constexpr:
            return f"In the kernel's `def`, write `{parameter.name}: tl.constexpr`, with a colon and not `=`."
    return None


@piece()
def value_of_an_option(launch: Launch) -> str | None:
    for name in _OPTIONS:
        if isinstance(value := launch.kwargs.get(name), float | str):
            return f"`{name}` must be an integer, and is {value!r}. `/` gives a float, so divide with `//`."
    for name, choices in (
        ("num_warps", "1, 2, 4, 8, 16 or 32: a warp is 32 threads"),
        ("num_ctas", "1, 2, 4 or 8"),
    ):
        if isinstance(value := launch.kwargs.get(name), int) and (value < 1 or value & (value - 1)):
            return f"`{name}` must be a power of 2, and is {value}. Choose {choices}."
    return None


def refusal(kernel: JITFunction, args: tuple, kwargs: dict[str, Any], error: Exception) -> LaunchError:
    reason = plainly(str(error.args[0] if error.args else "").replace("dynamic_func", kernel.__name__))
    said = f"Triton refuses these arguments: {reason}."
    return LaunchError(PIECES.advice(Launch(kernel, args, kwargs), said) or said, calling_site())


def require_usable(kernel: JITFunction, args: tuple, kwargs: dict[str, Any]) -> None:
    """For arguments that Triton has bound."""
    if advice := PIECES.advice(Launch(kernel, args, kwargs, is_refused=False)):
        raise LaunchError(advice, calling_site())
