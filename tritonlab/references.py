"""Finds the reference kernels, which come with the full course and never with the package."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tritonlab.exercises.model import Exercise
from tritonlab.layout import Course, CourseError

_PACKAGE = "kernels_ref"
#: Each file that the imported references came from, with its time and size.
_imported_from: dict[Path, tuple[int, int]] = {}


def _forget_other_references(course: Course) -> None:
    """Python would keep serving another course's, or those from before an edit."""
    global _imported_from
    folder = course.root / _PACKAGE
    files = {path: ((status := path.stat()).st_mtime_ns, status.st_size) for path in folder.rglob("*.py")}
    is_elsewhere = _PACKAGE in sys.modules and str(folder) not in sys.modules[_PACKAGE].__path__
    if is_elsewhere or (_imported_from and _imported_from != files):
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]
        importlib.invalidate_caches()
    _imported_from = files


def import_from(course: Course, module: str) -> ModuleType:
    path = course.root.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        raise CourseError(f"{path} is missing. References and hidden cases come only with the full course.")
    _forget_other_references(course)
    if sys.path[0] != str(course.root):
        sys.path.insert(0, str(course.root))
    return importlib.import_module(module)


def load_reference(course: Course, exercise: Exercise) -> Callable[..., Any]:
    return getattr(import_from(course, f"kernels_ref.{exercise.id}"), exercise.id)


def load_tuned(course: Course, exercise: Exercise) -> Callable[..., Any] | None:
    """None for an exercise that has no tuned reference."""
    if not (course.root / "kernels_ref" / "fast" / f"{exercise.id}.py").is_file():
        return None
    return getattr(import_from(course, f"kernels_ref.fast.{exercise.id}"), exercise.id)
