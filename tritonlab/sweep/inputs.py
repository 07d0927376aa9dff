"""The user's `inputs` function: which of its parameters vary, and the arguments that it makes."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import torch

from tritonlab.checking.wording import brief
from tritonlab.exercises.inputs import FLOATS
from tritonlab.layout import CourseError, suggest

Function = Callable[..., Any]
#: A value for each parameter that varies.
Point = dict[str, Any]

EXAMPLE = "`def rows(m=4, n=64, dtype=torch.float32): return (torch.randn(m, n, dtype=dtype),)`"


def name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    if isinstance(owner := getattr(function, "__self__", None), type):
        return owner.__name__  # Not an `autograd.Function`'s "apply".
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def signature_of(function: Function) -> inspect.Signature:
    try:
        return inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
    except ValueError:  # PyTorch's own functions have none.
        return inspect.signature(lambda *args, **kwargs: None)


def extent(point: Point) -> int:
    """A guess at the elements of a case, from its integers alone."""
    return math.prod(value for value in point.values() if type(value) is int and value > 0)


def _values_of(name: str, choice: Any, default: Any) -> list[Any]:
    """`n=64` stands for `n=[64]`, and `shape=(4, 64)` for `shape=[(4, 64)]`."""
    is_several = isinstance(choice, Iterable) and not isinstance(choice, str | dict | torch.Tensor)
    values = list(choice) if is_several else [choice]
    if not values:
        raise CourseError(f"`{name}` lists no value, so nothing would be tried.")
    if isinstance(default, tuple | list) and not isinstance(values[0], tuple | list):
        return [choice]
    if name == "dtype":
        values = [getattr(torch, value, value) if isinstance(value, str) else value for value in values]
        if strange := [value for value in values if not isinstance(value, torch.dtype)]:
            raise CourseError(
                f"`dtype` takes PyTorch's dtypes, such as `torch.float16`, not `{strange[0]!r}`."
            )
    return values


def _dtypes_for(default: torch.dtype | None) -> list[torch.dtype | None]:
    """An integer or an 8-bit float is what the kernel is about, and is not swapped for another dtype."""
    if default is not None and not (default.is_floating_point and default.itemsize > 1):
        return [default]
    return list(dict.fromkeys([default or FLOATS[0], *FLOATS]))


class Inputs:
    def __init__(self, make: Any, function: Function, choices: dict[str, Any]) -> None:
        if make is None:
            raise CourseError(f"Give `inputs=`, a function that returns the arguments, such as {EXAMPLE}.")
        self.make = make if callable(make) else lambda: make
        self.name = name_of(make) if callable(make) else "inputs"
        self._signature = signature_of(function)
        parameters = signature_of(self.make).parameters
        named = {
            n: p.default for n, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        #: The choices that go to the function and its reference, as keywords.
        self._keywords = [
            name for name in choices if name not in named and name in self._signature.parameters
        ]
        if not any(p.kind == p.VAR_KEYWORD for p in parameters.values()):
            self.require_known(
                choices.keys() - self._keywords, [*named, "views", "gradients", "real_size", "rtol", "atol"]
            )

        #: The integers that are swept, each with its default.
        self.sizes: dict[str, int] = {}
        #: The parameters that take each of some values in turn.
        self.listed = {name: _values_of(name, choice, named.get(name)) for name, choice in choices.items()}
        #: Those that keep their defaults.
        self.fixed: dict[str, Any] = {}
        for name, default in named.items():
            if name in choices or name in getattr(make, "keywords", ()):
                continue
            if default is inspect.Parameter.empty:
                raise CourseError(
                    f"`{self.name}` has no default for `{name}`. Give it one, or list values: `{name}=[...]`."
                )
            if type(default) is int and default > 0:
                self.sizes[name] = default
            elif type(default) is bool:
                self.listed[name] = [default, not default]
            elif name == "dtype" and isinstance(default, torch.dtype | None):
                self.listed[name] = _dtypes_for(default)
            elif name != "device":
                self.fixed[name] = default
        self.parameters = list(dict.fromkeys([*named, *choices]))

    def require_known(self, names: Iterable[str], known: list[str]) -> None:
        if unknown := [name for name in names if name not in known]:
            raise CourseError(f"`{self.name}` has no parameter `{unknown[0]}`. {suggest(unknown[0], known)}")

    def variants(self) -> list[Point]:
        """Every combination of the listed values."""
        return [
            dict(zip(self.listed, values, strict=True)) for values in itertools.product(*self.listed.values())
        ]

    def settings(self, point: Point) -> str:
        return ", ".join(f"{name}={brief(point[name])}" for name in self.parameters if name in point)

    def call_text(self, point: Point) -> str:
        return f"{self.name}({self.settings({k: v for k, v in point.items() if k not in self._keywords})})"

    def draw(self, point: Point) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, and the keywords. A dict at the end holds keywords, if the function takes them."""
        made = self.make(**{name: value for name, value in point.items() if name not in self._keywords})
        if made is None:
            raise CourseError(f"`{self.name}` returned None. It must return the arguments.")
        args = tuple(made) if isinstance(made, tuple | list) else (made,)
        keywords = {name: point[name] for name in self._keywords}
        if args and isinstance(args[-1], dict):
            rest = args[0] if len(args) == 2 and type(args[0]) is tuple else args[:-1]
            try:
                self._signature.bind(*rest, **args[-1] | keywords)
            except TypeError:
                return args, keywords
            return rest, args[-1] | keywords
        return args, keywords
