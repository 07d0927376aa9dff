"""Whether a result is right enough to be worth timing. These run on the device, at the timed size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import humanize
import torch

from tritonlab.checking.compare import allowed_error, compare, from_spec
from tritonlab.exercises.model import Exercise

#: A few roundings to bfloat16.
_PEER_ERROR = 0.02


class NotTimedError(Exception):
    """A function's time would mean nothing: its result is not its peer's, or it waits for the device."""


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _require(holds: Any, name: str, otherwise: str) -> None:
    if not holds:
        raise NotTimedError(f"`{name}` {otherwise}.")


def same_form(name: str, result: Any, expected: Any) -> None:
    """The tensors of `expected` in number, shape and dtype."""
    if isinstance(expected, tuple):
        as_many = isinstance(result, tuple) and len(result) == len(expected)
        _require(as_many, name, f"does not return {humanize.apnumber(len(expected))} tensors")
        for got, wanted in zip(result, expected, strict=True):
            same_form(name, got, wanted)
        return
    same = (
        isinstance(result, torch.Tensor) and result.shape == expected.shape and result.dtype == expected.dtype
    )
    _require(same, name, f"does not return a {expected.dtype} tensor of shape {tuple(expected.shape)}")


def contract(name: str, exercise: Exercise, result: Any, args: Sequence[Any]) -> None:
    """Holds a result to the exercise's float64 spec, with the checker's tolerance."""
    expectation = from_spec(exercise, list(args))
    finding, _ = compare(result, replace(expectation, form_only=True))
    if finding:
        raise NotTimedError(f"`{name}` breaks the contract. {finding.title}.")
    results = result if isinstance(expectation.value, tuple) else (result,)
    for output, (got, expected) in enumerate(zip(results, as_tuple(expectation.value), strict=True)):
        allowed = allowed_error(expected, got.dtype, expectation, output)
        wrong = got.numel() - int(((got - expected).abs_() <= allowed).sum())
        _require(wrong == 0, name, f"is outside the tolerance in {wrong:,} of {got.numel():,} elements")


def peer(name: str, result: Any, expected: Any) -> None:
    """Other libraries round at other places, so a peer need only be near eager PyTorch, as a whole."""
    for got, wanted in zip(as_tuple(result), as_tuple(expected), strict=True):
        _require(got.shape == wanted.shape, name, f"does not return a tensor of shape {tuple(wanted.shape)}")
        distance, size = torch.dist(got.float(), wanted.float()), wanted.float().norm()
        _require(distance <= _PEER_ERROR * size, name, f"differs from its peer by {distance / size:.0%}")


def close(name: str, result: Any, expected: torch.Tensor) -> None:
    """A guard against timing a kernel that skips work. `check` is the test of accuracy."""
    if not isinstance(result, torch.Tensor) or result.shape != expected.shape:
        raise NotTimedError(f"the result of `{name}` is not a tensor of shape {tuple(expected.shape)}.")
    result, expected = result.float(), expected.float()
    wrong = int((~torch.isclose(result, expected, rtol=0.05, atol=0.1 * expected.abs().mean().item())).sum())
    _require(wrong == 0, name, f"differs from its peer in {wrong:,} of {expected.numel():,} elements")
