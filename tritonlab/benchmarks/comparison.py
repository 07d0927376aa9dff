"""Checks several functions against each other on one input, then times each by every method."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tritonlab.benchmarks import timing, verify
from tritonlab.benchmarks.timing import Timing
from tritonlab.benchmarks.verify import NotTimedError, as_tuple
from tritonlab.exercises.workload import Function, Shape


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


def least_bytes(args: Sequence[Any], result: Any) -> int:
    """Each input read once, and each result written once."""
    return sum(value.nbytes for value in (*args, *as_tuple(result)) if isinstance(value, torch.Tensor))


def compare(
    workload: str, size: str, functions: Mapping[str, Function], args: Sequence[Any], flops: int | None
) -> Comparison:
    """Checks each function against the last, then times them all by each method."""
    *others, peer = functions
    expected = functions[peer](*args)
    for name in others:
        verify.close(name, functions[name](*args), expected)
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
