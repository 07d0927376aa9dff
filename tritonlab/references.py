"""Finds the reference kernels, which come with the full course and never with the package."""

from collections.abc import Callable
from typing import Any

from tritonlab.course_code import import_from
from tritonlab.exercises.model import Exercise
from tritonlab.layout import Course, CourseError


def load_function(course: Course, module: str, name: str) -> Callable[..., Any]:
    path = course.root.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        raise CourseError(f"{path} is missing. References and hidden cases come only with the full course.")
    if not callable(function := getattr(import_from(course, module), name, None)):
        raise CourseError(f"{path} must define a function called `{name}`.")
    return function


def load_reference(course: Course, exercise: Exercise) -> Callable[..., Any]:
    return load_function(course, f"kernels_ref.{exercise.id}", exercise.id)


def load_tuned(course: Course, exercise: Exercise) -> Callable[..., Any] | None:
    """None for an exercise that has no tuned reference."""
    if not (course.root / "kernels_ref" / "fast" / f"{exercise.id}.py").is_file():
        return None
    return load_function(course, f"kernels_ref.fast.{exercise.id}", exercise.id)
