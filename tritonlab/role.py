"""Whom this process works for: a person who is reading, nbgrader, or our own grading."""

import os
from typing import Self

_entered: list["Grading"] = []


class Grading:
    """Within `with Grading():` nobody is reading, so checks, pictures and races do nothing."""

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


def has_reader() -> bool:
    return not _entered
