"""Finds an exercise or a question by its id, among the package's lessons and a course's own."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tritonlab import role
from tritonlab.exercises.model import Exercise
from tritonlab.exercises.own import declarations
from tritonlab.exercises.questions import QUESTIONS_FILE, Question, read_questions
from tritonlab.layout import Course, CourseError, suggest

_HERE = Path(__file__).parent
_Item = TypeVar("_Item", Exercise, Question)


@dataclass(frozen=True)
class Lesson:
    """One of the package's own. An exercise is imported only when it is asked for."""

    #: Its package, which has a module named after each exercise.
    package: str
    title: str
    summary: str
    exercise_ids: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return _HERE / self.package.rpartition(".")[2]

    @property
    def id(self) -> str:
        """The name of its folder in `source/`."""
        return self.folder.name.removeprefix("lesson_").replace("_", "-")

    @property
    def prefix(self) -> str:
        """Such as `lesson_06`. In the package, whatever has a name that starts so is this lesson's alone."""
        return f"lesson_{self.id.partition('-')[0]}"

    def exercise(self, name: str) -> Exercise:
        return getattr(importlib.import_module(f"{self.package}.{name}"), name)

    @property
    def exercises(self) -> list[Exercise]:
        return [self.exercise(name) for name in self.exercise_ids]

    @functools.cached_property
    def questions(self) -> list[Question]:
        return read_questions(self.folder / QUESTIONS_FILE)


@functools.cache
def lessons() -> tuple[Lesson, ...]:
    packages = [one.name for one in pkgutil.iter_modules([str(_HERE)]) if one.ispkg and "lesson_" in one.name]
    return tuple(importlib.import_module(f"{__package__}.{name}").LESSON for name in sorted(packages))


def all_exercises() -> dict[str, Exercise]:
    """Those of the package's lessons."""
    return {exercise.id: exercise for lesson in lessons() for exercise in lesson.exercises}


def lessons_by_exercise() -> dict[str, Lesson]:
    return {name: lesson for lesson in lessons() for name in lesson.exercise_ids}


def lessons_by_question() -> dict[str, Lesson]:
    return {question.id: lesson for lesson in lessons() for question in lesson.questions}


def home_of(item: Exercise | Question) -> Lesson | None:
    """None for one of a course's own."""
    if isinstance(item, Question):
        return next((lesson for lesson in lessons() if any(item is one for one in lesson.questions)), None)
    lesson = lessons_by_exercise().get(item.id)
    return lesson if lesson and lesson.exercise(item.id) is item else None


def _own(
    what: str,
    name: str,
    course: Course | None,
    own: dict[str, dict[Path, _Item]],
    unreadable: dict[Path, str],
    packaged: dict[str, Lesson],
) -> _Item | None:
    """The course's own item of this name, or None if the package's is meant.

    The course's comes first, so that an upgrade which brings a namesake changes nothing.
    """
    if not (namesakes := own.get(name, {})).keys().isdisjoint(unreadable):
        raise CourseError("\n".join(unreadable.values()))
    lesson = packaged.get(name)
    is_taught = bool(course and lesson and lesson.id in course.all_lessons())
    if not namesakes:
        if unreadable and not is_taught:
            raise CourseError(
                "\n".join([f"The {what} {name!r} may be in a file with a fault.", *unreadable.values()])
            )
        if lesson is None:
            is_hand_out = course and (course.root / "tritonlab").is_dir() and not course.source.is_dir()
            advice = " If your lesson names it, ask for a newer hand-out of that lesson." * bool(is_hand_out)
            raise CourseError(
                f"There is no {what} called {name!r}. {suggest(name, [*own, *packaged])}{advice}"
            )
        return None
    places = [*map(str, namesakes), *([f"lesson {lesson.id}"] if lesson and is_taught else [])]
    if len(places) > 1 and course and course.source.is_dir():
        raise CourseError(f"The {what} id {name!r} is repeated, in {' and '.join(places)}. Rename one.")
    # A student unpacks each hand-out over the last, which leaves a renamed file behind.
    return namesakes[max(namesakes, key=lambda path: path.stat().st_mtime_ns)]


def find_exercise(name: str, course: Course | None = None) -> Exercise:
    course, packaged = course or role.course(), lessons_by_exercise()
    own = declarations(course)
    return _own("exercise", name, course, own.exercises, own.unreadable, packaged) or packaged[name].exercise(
        name
    )


def find_question(name: str, course: Course | None = None) -> Question:
    course, packaged = course or role.course(), lessons_by_question()
    own = declarations(course)
    return _own("question", name, course, own.questions, own.unreadable, packaged) or next(
        question for question in packaged[name].questions if question.id == name
    )
