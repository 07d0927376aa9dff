"""Reads the results that a plain-Python exercise ships with, since its spec would be its answer.

The file holds one Python literal, in which `inf` and `nan` are floats too. A case is found by the values of its
arguments, so one that has changed, or that NumPy now draws differently, is missing rather than wrong.
A mistake that a case does not mention gives the right result there.
"""

import ast
import functools
from collections.abc import Sequence
from dataclasses import astuple, is_dataclass
from typing import Any

import numpy as np
import torch

from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.layout import CourseError

FORMAT = 1


class StaleResultsError(CourseError):
    def __init__(self, exercise: Exercise, problem: str) -> None:
        super().__init__(
            f"{exercise.results_file} {problem}, so `{exercise.id}` cannot be judged. In the full course, run "
            f"`tritonlab verify --record {exercise.id}`. A student needs a new hand-out."
        )


class _NamedFloats(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(float(node.id))


@functools.lru_cache(maxsize=8)
def parse(text: str) -> Any:
    return ast.literal_eval(_NamedFloats().visit(ast.parse(text, mode="eval")))


def as_literal(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        value = astuple(value)
    if isinstance(value, list | tuple | range):
        return (tuple if isinstance(value, tuple) else list)(map(as_literal, value))
    return value


def read(exercise: Exercise) -> dict[str, Any]:
    try:
        table = parse(exercise.results_file.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise StaleResultsError(exercise, "is missing") from None
    except (OSError, SyntaxError, TypeError, ValueError):
        table = None
    if not isinstance(table, dict) or table.get("format") != FORMAT:
        raise StaleResultsError(exercise, "cannot be read")
    return table


def _entry(table: dict[str, Any], args: Sequence[Any]) -> dict[str, Any]:
    """Empty if there is none. As text, 1 differs from 1.0, and a NaN equals itself."""
    wanted = repr(as_literal(tuple(args)))
    return next((entry for entry in table["cases"] if repr(entry["args"]) == wanted), {})


def recorded_result(exercise: Exercise, args: Sequence[Any]) -> Any:
    if "result" not in (entry := _entry(read(exercise), args)):
        raise StaleResultsError(exercise, "lacks one of the cases")
    return entry["result"]


def recorded_mistakes(exercise: Exercise) -> list[Mistake]:
    """Each is defined only on the visible cases."""
    table = read(exercise)

    def result(number: int, *args: Any) -> Any:
        entry = _entry(table, args)
        if number in entry.get("undefined", ()):
            raise LookupError
        return entry[f"mistake {number}"] if f"mistake {number}" in entry else entry["result"]

    # An answer's exception is known only by its name, so any class of that name will do.
    return [
        Mistake(explanation, functools.partial(result, number), raises and type(raises, (Exception,), {}))
        for number, (explanation, raises) in table["mistakes"].items()
    ]
