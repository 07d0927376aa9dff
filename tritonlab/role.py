"""Whom this process works for: a person who is reading, nbgrader, or our own grading."""

import os
from pathlib import Path
from typing import Self

from tritonlab.layout import Course

_entered: list["Grading"] = []


class Grading:
    """Within `with Grading():` nobody is reading, so checks, pictures and races do nothing."""

    @property
    def course(self) -> Course | None:
        return None

    def __enter__(self) -> Self:
        _entered.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.pop()


def current() -> Grading | str:
    """The innermost `Grading`. Outside one, the step that nbgrader runs this notebook for, or "reading".

    Those steps are "validate" and "autograde".
    """
    return _entered[-1] if _entered else os.environ.get("NBGRADER_EXECUTION", "reading")


def course() -> Course | None:
    """The one that is being graded, or else the one that the working folder is in."""
    return (_entered[-1].course if _entered else None) or Course.around(Path.cwd())


def has_reader() -> bool:
    return not _entered
