"""How far a result may be from the float64 one, going by the error that the reference itself makes.

Errors are taken relative to an element's *size*: its own magnitude plus a typical one of its neighbours,
since an element that is small because its terms cancel has the error of a large one.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from tritonlab.exercises.tolerances import EPS32
from tritonlab.layout import CourseError
from tritonlab.sweep.call import is_float

#: An element may have this many times the error that the reference makes in 99 elements of 100.
_WORST_ELEMENT = 8
#: Or this many gaps between neighbouring numbers of its dtype.
_ROUNDINGS = 3
#: A constant of at least this magnitude, far above all else, is a mask's filling and not a typical value.
_FILLING = 9e3
#: Below this, float64 has left only noise where the true result is 0.
_ZERO = 1e-12

#: One for all dtypes, or one for each dtype of the inputs.
Bound = float | dict[torch.dtype, float] | None


@dataclass(frozen=True)
class Override:
    rtol: Bound = None
    atol: Bound = None

    def __post_init__(self) -> None:
        for name, bound in vars(self).items():
            for value in bound.values() if isinstance(bound, dict) else [bound]:
                if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
                    raise CourseError(f"`{name}` takes a number that is 0 or more, not `{value!r}`.")

    def for_dtype(self, dtype: torch.dtype | None) -> tuple[float | None, float | None]:
        rtol, atol = (b.get(dtype) if isinstance(b, dict) and dtype else b for b in (self.rtol, self.atol))
        return None if isinstance(rtol, dict) else rtol, None if isinstance(atol, dict) else atol


def is_discrete(dtype: torch.dtype) -> bool:
    """Its values are so far apart that only the right one will do, except at the very edge between two."""
    return not dtype.is_floating_point or dtype.itemsize == 1


def gaps(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The distance from each value to the next one that the dtype holds."""
    if not dtype.is_floating_point:
        return torch.full_like(values, dtype != torch.bool)
    limits = torch.finfo(dtype)
    return limits.eps * values.abs().nan_to_num(0, 0).clamp(min=limits.tiny).log2().floor().exp2()


def typical(exact: torch.Tensor) -> torch.Tensor:
    """For each element, the largest root mean square: of its row, of its column and so on, or of all."""
    magnitudes = exact.abs().nan_to_num(0, 0)
    is_large = magnitudes >= _FILLING
    if 0 < is_large.sum() < exact.numel() and magnitudes[is_large].min() > 100 * magnitudes[~is_large].max():
        magnitudes = magnitudes * ~is_large
    squares = magnitudes.square()
    means = [squares.mean(axis, keepdim=True) for axis, length in enumerate(exact.shape) if length > 1]
    return functools.reduce(torch.maximum, means, squares.mean().expand(exact.shape)).sqrt()


def distance(values: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """0 where either is not finite, since that says nothing of rounding."""
    return (values.double() - exact).abs().nan_to_num(0, 0)


def in_range(exact: torch.Tensor, native: torch.Tensor) -> torch.Tensor:
    """Where the dtype cannot hold a value, as with `finfo(x.dtype).min`, the reference says what stands for it."""
    if not native.is_floating_point():
        return exact
    return torch.where(exact.abs() > torch.finfo(native.dtype).max, native.double(), exact)


def _most_of(errors: torch.Tensor) -> float:
    errors = errors.flatten()
    return float(errors.kthvalue(math.ceil(0.99 * len(errors))).values) if len(errors) else 0.0


def jittered(args: list[Any], share: Callable[[torch.dtype], float], turn: int, *, widens: bool) -> list[Any]:
    """Each float is moved a little. A tensor of whole numbers stays put: its values, and its ties, are meant."""
    generator = torch.Generator().manual_seed(turn // 2)

    def moved(tensor: torch.Tensor) -> torch.Tensor:
        values = tensor.detach().double()
        # Odd turns move everything the other way.
        direction = (-1) ** turn * (2 * torch.rand(values.shape, generator=generator, device="cpu") - 1).to(
            values
        )
        result = (
            values if (values == values.round()).all() else values * (1 + share(tensor.dtype) * direction)
        )
        return result if widens else result.to(tensor.dtype)

    return [moved(arg) if is_float(arg) else arg for arg in args]


class Tolerance:
    """For one result of one case. Further runs of the reference only ever widen it."""

    def __init__(
        self, exact: torch.Tensor, native: torch.Tensor, inputs: list[torch.Tensor], *, is_gradient: bool
    ) -> None:
        self.is_gradient = is_gradient
        self.exact, self.dtype, self._native, self._inputs = exact, native.dtype, native, inputs
        self._typical = typical(exact)
        #: The reference's own error in each element, and how far the element moves when the inputs barely do.
        self._own, self._shift = distance(native, exact), torch.zeros_like(exact)
        self._runs = [(exact, self._own)]
        # The result is no guide to its error if it is 0 throughout, as a gradient may be.
        self._if_zero = max(
            (float(x.double().abs().nan_to_num(0, 0).median()) for x in inputs if is_float(x) and x.numel()),
            default=0.0,
        )
        # A GPU sums in float32 in any order, and its exponentials are approximate.
        longest = max((length for tensor in inputs for length in tensor.shape), default=1)
        eps = torch.finfo(torch.float64).eps if self.dtype == torch.float64 else EPS32
        self._arithmetic = eps * (16 + 2 * math.sqrt(longest))

    @classmethod
    def pooled(cls, several: list["Tolerance"]) -> "Tolerance":
        """For their results, stacked."""
        exact, native = (
            torch.stack([one.exact for one in several]),
            torch.stack([one._native for one in several]),
        )
        return cls(exact, native, several[0]._inputs, is_gradient=several[0].is_gradient)

    def add_run(self, exact: torch.Tensor, native: torch.Tensor, *, is_near: bool) -> None:
        """A run on other inputs. If they are near ours, each element is as hard to compute as ours is."""
        if exact.shape != self.exact.shape:
            return
        self._runs.append((exact, distance(native, exact)))
        if is_near:
            self._own = torch.maximum(self._own, self._runs[-1][1])
        self._typical = torch.maximum(self._typical, typical(torch.stack([run for run, _ in self._runs]))[0])

    def add_shift(self, exact: torch.Tensor) -> None:
        if exact.shape == self.exact.shape:
            self._shift = torch.maximum(self._shift, distance(in_range(exact, self._native), self.exact))

    def size(self, exact: torch.Tensor | None = None) -> torch.Tensor:
        size = (self.exact if exact is None else exact).abs().nan_to_num(0, 0) + self._typical
        is_zero = size.numel() and float(size.max()) <= _ZERO * self._if_zero
        return (size + (self._if_zero if is_zero else 0)).clamp(min=torch.finfo(torch.float32).tiny)

    @property
    def own_error(self) -> float:
        """The reference's, relative to size."""
        return _most_of(torch.stack([error / self.size(exact) for exact, error in self._runs]))

    @property
    def relative(self) -> float:
        least = max(_ROUNDINGS * torch.finfo(self.dtype).eps, self._arithmetic)
        # A backward pass starts from results that the forward pass has rounded.
        return max(_WORST_ELEMENT * self.own_error, least * (1 + self.is_gradient))

    def allowed(self) -> torch.Tensor:
        if is_discrete(self.dtype):
            is_often_off = _most_of(torch.stack([error for _, error in self._runs])) > 0
            # What moves when the inputs barely do lies on an edge, or is the index of one of several equal values.
            return (gaps(self.exact, self.dtype) * is_often_off).masked_fill(self._shift > 0, math.inf)
        # A GPU may flush float32's subnormal numbers to zero.
        least = gaps(self.exact * 0, self.dtype) + torch.finfo(torch.float32).tiny
        return torch.maximum(self.relative * self.size(), _WORST_ELEMENT * self._own) + self._shift + least

    def given(self, rtol: float | None, atol: float | None) -> torch.Tensor:
        magnitudes = self.exact.abs().nan_to_num(0, 0)
        if rtol is None:
            rtol = torch.finfo(self.dtype).eps if self.dtype.is_floating_point else 0
        elif atol is None:
            return rtol * self.size()
        return rtol * magnitudes + (atol or 0)

    @property
    def mean_error(self) -> float:
        """The reference's, or that of one rounding if that is more. It is relative to size."""
        size = self.size()
        rounding = gaps(self.exact, self.dtype) / 4 / size + self._arithmetic
        return max(float((self._runs[0][1] / size).mean()), float(rounding.mean()))

    def largest_error(self, got: torch.Tensor) -> float:
        is_same = (got == self.exact) | (got.isnan() & self.exact.isnan())
        return float(((got - self.exact).abs() / self.size()).masked_fill(is_same, 0).max())

    def mean_ratio(self, got: torch.Tensor) -> float:
        return float((distance(got, self.exact) / self.size()).mean()) / self.mean_error if got.numel() else 0
