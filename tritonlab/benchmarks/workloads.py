"""The course's operators as jobs to time: their inputs, PyTorch's version, and the work that they must do."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

from tritonlab.benchmarks import timing
from tritonlab.benchmarks.timing import Timing
from tritonlab.checking.wording import dtype_name
from tritonlab.runtime import machine

Function = Callable[..., Any]
Shape = tuple[int, ...]


class NotTimedError(Exception):
    """A function's time would mean nothing: its result is not its peer's, or it waits for the device."""


@dataclass(frozen=True)
class Comparison:
    """Several functions, timed on one input."""

    workload: str
    size: str
    #: Each input read once, and the result written once.
    n_bytes: int
    flops: int | None
    #: By function, then by method.
    times: dict[str, dict[str, Timing]]


def shape_text(shape: Shape) -> str:
    return " × ".join(f"{length:,}" for length in shape)


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def least_bytes(args: Sequence[Any], result: Any) -> int:
    """Each input read once, and each result written once."""
    return sum(value.nbytes for value in (*args, *as_tuple(result)) if isinstance(value, torch.Tensor))


def require_close(name: str, result: Any, expected: torch.Tensor) -> None:
    """A guard against timing a kernel that skips work. `check` is the test of accuracy."""
    if not isinstance(result, torch.Tensor) or result.shape != expected.shape:
        raise NotTimedError(f"the result of `{name}` is not a tensor of shape {tuple(expected.shape)}.")
    result, expected = result.float(), expected.float()
    wrong = ~torch.isclose(result, expected, rtol=0.05, atol=0.1 * expected.abs().mean().item())
    if count := int(wrong.sum()):
        raise NotTimedError(f"`{name}` differs from its peer in {count:,} of {wrong.numel():,} elements.")


def compare(
    workload: str, size: str, functions: Mapping[str, Function], args: Sequence[Any], flops: int | None
) -> Comparison:
    """Checks each function against the last, then times them all by each method."""
    *others, peer = functions
    expected = functions[peer](*args)
    for name in others:
        require_close(name, functions[name](*args), expected)
    for name, function in functions.items():
        if timing.waits_for_device(functools.partial(function, *args)):
            raise NotTimedError(
                f"`{name}` waits for the device. Take out any `synchronize()`, `.item()` or print of a tensor."
            )
    times: dict[str, dict[str, Timing]] = {name: {} for name in functions}
    for method, sample in timing.METHODS.items():
        for name, function in functions.items():
            times[name][method] = Timing.of(sample(functools.partial(function, *args)))
    return Comparison(workload, size, least_bytes(args, expected), flops, times)


@dataclass(frozen=True)
class Workload:
    #: The exercise's id.
    name: str
    dtype: torch.dtype
    #: `arguments(random, *shape)`, where `random(*shape)` makes a tensor.
    arguments: Callable[..., tuple[Any, ...]]
    pytorch: Function
    #: FLOPs for each of the `steps(shape)` steps. An exponential or a comparison counts as one.
    flops_each: int
    #: For lesson 07: one that is bound by its launch, and one that fills a card.
    shapes: tuple[Shape, ...] = ()
    steps: Callable[[Shape], int] = math.prod
    #: For a backward pass that PyTorch reaches only through autograd. `pytorch` is then the forward pass, and
    #: `bind_backward(forward, *args)` runs it off the clock and returns what to time.
    bind_backward: Callable[..., timing.Action] | None = None

    def bind(self, peer: Function, args: Sequence[Any]) -> timing.Action:
        """What to time for `pytorch`, or for another library's version of it."""
        return (self.bind_backward or functools.partial)(peer, *args)

    def inputs(self, shape: Shape, seed: int = 0) -> tuple[Any, ...]:
        # A generator of its own leaves the caller's random numbers alone. Its seed is not one that people
        # give `torch.manual_seed`, or a sampler could draw the very noise that made its inputs.
        generator = torch.Generator(machine.device()).manual_seed(seed ^ 0x9E3779B9)
        random = functools.partial(
            torch.randn, dtype=self.dtype, device=machine.device(), generator=generator
        )
        return self.arguments(random, *shape)

    def flops(self, shape: Shape) -> int:
        return self.flops_each * self.steps(shape)

    def size_text(self, shape: Shape) -> str:
        return f"{shape_text(shape)} {dtype_name(self.dtype)}"

    def compare(self, functions: Mapping[str, Function], shape: Shape) -> Comparison:
        contestants = {**functions, "PyTorch": self.pytorch}
        return compare(self.name, self.size_text(shape), contestants, self.inputs(shape), self.flops(shape))


_ROWS = ((16, 1024), (8192, 4096))

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "vector_add",
            torch.float32,
            lambda random, n: (random(n), random(n)),
            torch.add,
            flops_each=1,
            shapes=((2**12,), (2**26,)),
        ),
        Workload(
            "row_sum",
            torch.bfloat16,
            lambda random, m, n: (random(m, n),),
            lambda x: x.sum(1, dtype=torch.float32),
            flops_each=1,
            shapes=_ROWS,
        ),
        Workload(
            "softmax",
            torch.bfloat16,
            lambda random, m, n: (random(m, n),),
            lambda x: torch.softmax(x, 1),
            flops_each=5,
            shapes=_ROWS,
        ),
        Workload(
            "residual_rmsnorm",
            torch.bfloat16,
            lambda random, m, n: (random(m, n), random(m, n), random(n), 1e-6),
            lambda x, residual, weight, eps: functional.rms_norm(x + residual, weight.shape, weight, eps),
            flops_each=5,
            shapes=_ROWS,
        ),
        Workload(
            "swiglu",
            torch.bfloat16,
            lambda random, m, n: (random(m, n), random(m, n)),
            lambda gate, up: functional.silu(gate) * up,
            flops_each=5,
            shapes=_ROWS,
        ),
        Workload(
            "matmul",
            torch.bfloat16,
            lambda random, m, n, k: (random(m, k), random(k, n)),
            torch.matmul,
            flops_each=2,
            shapes=((128, 128, 128), (4096, 4096, 4096)),
        ),
    )
}
