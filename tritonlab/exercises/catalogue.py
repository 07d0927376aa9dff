"""Finds an exercise or a question by its id, among the package's lessons and a course's own."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path

from tritonlab import role
from tritonlab.exercises.model import Exercise
from tritonlab.exercises.own import Declarations, declarations
from tritonlab.exercises.questions import QUESTIONS_FILE, Question, read_questions
from tritonlab.layout import Course, CourseError, suggest

_HERE = Path(__file__).parent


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


def _own_file(
    what: str, name: str, course: Course | None, own: Declarations, packaged: dict[str, Lesson]
) -> Path | None:
    """The course's own file that declares this name, or None if the package's is meant.

    The course's comes first, so that an upgrade which brings a namesake changes nothing.
    """
    declared = own.exercises if what == "exercise" else own.questions
    files, faults = list(declared.get(name, ())), "\n".join(own.unreadable.values())
    has_source = course is not None and course.source.is_dir()
    lesson = packaged.get(name)
    taught = [f"lesson {lesson.id}"] if course and lesson and lesson.id in course.all_lessons() else []
    if any(file in own.unreadable for file in files):
        raise CourseError(faults)
    if len(files) + len(taught) > 1 and has_source:
        places = " and ".join([*map(str, files), *taught])
        raise CourseError(f"The {what} id {name!r} is repeated, in {places}. Rename one.")
    if files:
        # A student unpacks each hand-out over the last, which leaves a renamed file behind.
        return max(files, key=lambda file: file.stat().st_mtime_ns)
    if faults and not taught:
        raise CourseError(f"The {what} {name!r} may be in a file with a fault.\n{faults}")
    if lesson is None:
        advice = suggest(name, [*declared, *packaged])
        if course and not has_source and (course.root / "tritonlab").is_dir():
            advice += " If your lesson names it, ask for a newer hand-out of that lesson."
        raise CourseError(f"There is no {what} called {name!r}. {advice}")
    return None


def find_exercise(name: str, course: Course | None = None) -> Exercise:
    own, packaged = declarations(course := course or role.course()), lessons_by_exercise()
    file = _own_file("exercise", name, course, own, packaged)
    return own.exercises[name][file] if file else packaged[name].exercise(name)


def find_question(name: str, course: Course | None = None) -> Question:
    own, packaged = declarations(course := course or role.course()), lessons_by_question()
    if file := _own_file("question", name, course, own, packaged):
        return own.questions[name][file]
    return next(question for question in packaged[name].questions if question.id == name)
