"""Records what a plain-Python exercise's reference and known mistakes give on its visible cases."""

import copy
import math
import pprint
from collections.abc import Sequence
from typing import Any

import numpy as np

from tritonlab.checking.mistakes import UNDEFINED
from tritonlab.exercises import recorded
from tritonlab.exercises.model import Exercise, Mistake
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError
from tritonlab.references import load_mistakes, load_reference, result_of

_HEADING = "# Written by `tritonlab verify --record`, from kernels_ref/. Do not edit.\n"


def _alike(one: Any, other: Any) -> bool:
    """A result's last digits vary with the machine and the version of Python. Arguments must be the same."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return repr(one.get("args")) == repr(other.get("args")) and _alike([*one.items()], [*other.items()])
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    return repr(one) == repr(other) or (isinstance(one, float) and math.isclose(one, other, rel_tol=1e-12))


def _entry(args: list[Any], right: dict[str, Any], mistakes: Sequence[Mistake]) -> dict[str, Any]:
    entry = {"args": recorded.as_literal(tuple(args)), **right}
    for number, mistake in enumerate(mistakes):
        try:
            if mistake.result and not _alike(
                value := mistake.result(*copy.deepcopy(args)), right.get("result")
            ):
                entry[f"mistake {number}"] = recorded.as_literal(value)
        except UNDEFINED:
            entry.setdefault("undefined", []).append(number)
    return entry


def _text(course: Course, exercise: Exercise) -> str:
    reference, mistakes = load_reference(course, exercise), load_mistakes(course, exercise)
    entries = []
    for index, case in enumerate(exercise.cases):
        args = case.draw(np.random.default_rng(exercise.seed_of(index)))
        entries.append(
            _entry(args, {} if case.refused else {"result": result_of(reference, exercise, args)}, mistakes)
        )
        try:
            recorded.parse(repr(entries[-1]))
        except (SyntaxError, ValueError):
            raise CourseError(
                f"A case of `{exercise.id}` in {case.group!r} cannot be recorded. Arguments and results must be "
                f"numbers, strings or None, or lists or tuples of them, but it has {entries[-1]}."
            ) from None
    known = {i: (one.explanation, one.raises and one.raises.__name__) for i, one in enumerate(mistakes)}
    table = {"format": recorded.FORMAT, "mistakes": known, "cases": entries}
    return f"{_HEADING}{pprint.pformat(table, width=200, compact=True, sort_dicts=False)}\n"


def why_stale(course: Course, exercise: Exercise) -> str:
    """Empty if the exercise's file is what `record` would write, or if it needs none."""
    try:
        if exercise.is_recorded and not _alike(
            recorded.parse(_text(course, exercise)), recorded.read(exercise)
        ):
            raise recorded.StaleResultsError(exercise, "is out of date")
    except recorded.StaleResultsError as error:
        return str(error)
    return ""


def record(course: Course, exercise: Exercise) -> bool:
    """Writes `exercise.results_file` if it is missing or stale, and returns whether it did."""
    if is_stale := bool(why_stale(course, exercise)):
        write_whole(exercise.results_file, _text(course, exercise))
    return is_stale
