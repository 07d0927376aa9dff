"""A course's own exercises and questions: whatever the files under its `exercises/` folder declare."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tritonlab.course_code import explain, import_from, visible_files
from tritonlab.exercises.model import Exercise
from tritonlab.exercises.questions import QUESTIONS_FILE, Question, read_questions
from tritonlab.layout import Course


@dataclass
class Declarations:
    #: By id. More than one is a fault.
    exercises: dict[str, dict[Path, Exercise]] = field(default_factory=dict)
    questions: dict[str, dict[Path, Question]] = field(default_factory=dict)
    #: Why a file could not be read. One author's draft must not stop another lesson's checks.
    unreadable: dict[Path, str] = field(default_factory=dict)


def _exercises_by_file(course: Course) -> dict[Path, list[Exercise]]:
    """Each counts in the module that made it. That is the first in `sys.modules` to hold it, since a module
    takes its place there when its import ends."""
    seen, found = set[int](), dict[Path, list[Exercise]]()
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{course.exercises.name}.") and module.__file__:
            values: dict[int, Any] = {id(value): value for value in vars(module).values()}
            found[Path(module.__file__)] = [
                value for key, value in values.items() if isinstance(value, Exercise) and key not in seen
            ]
            seen.update(values)
    return found


def declarations(course: Course | None) -> Declarations:
    found = Declarations()
    if course is None or not (files := visible_files(course.exercises)):
        return found
    for path in files:
        try:
            if path.name == QUESTIONS_FILE:
                for question in read_questions(path):
                    found.questions.setdefault(question.id, {})[path] = question
            elif path.suffix == ".py":
                parts = path.relative_to(course.root).with_suffix("").parts
                import_from(course, ".".join(parts).removesuffix(".__init__"))
        except Exception as error:
            found.unreadable[path] = explain(error, course)
    for path, exercises in _exercises_by_file(course).items():
        for exercise in exercises if path in files else ():
            if path in (namesakes := found.exercises.setdefault(exercise.id, {})):
                found.unreadable[path] = f"{path} has two exercises with the id {exercise.id!r}."
            namesakes[path] = exercise
    return found
