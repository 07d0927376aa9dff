"""A course's gradebook, folders and settings, opened together for one command."""

import difflib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import DatabaseError
from traitlets.config import Config

from tritonlab.course.publish.releasing import student_edition
from tritonlab.course.records.entries import read_scheme
from tritonlab.course.records.policy import TimePolicy
from tritonlab.course.settings import CONFIG_FILE, load_config
from tritonlab.layout import Course, CourseError


def submitters(directory: CourseDirectory, lesson: str) -> set[str]:
    top = Path(directory.root, directory.submitted_directory)
    return {path.name for path in top.glob("[!.]*") if (path / lesson).is_dir()}


@dataclass
class Books:
    course: Course
    directory: CourseDirectory
    gradebook: Gradebook
    policy: TimePolicy

    @property
    def submitted(self) -> Path:
        return self.course.root / self.directory.submitted_directory

    def folder(self, lesson: str, student: str) -> Path:
        return self.submitted / student / lesson

    def graded_notebook(self, lesson: str, student: str) -> Path:
        return Course.notebook(self.course.root / self.directory.autograded_directory / student, lesson)

    def feedback_page(self, lesson: str, student: str) -> Path:
        return self.course.root / self.directory.feedback_directory / student / lesson / f"{lesson}.html"

    def submitters(self, lesson: str) -> set[str]:
        return submitters(self.directory, lesson)

    def counts_written(self, lesson: str) -> bool:
        """Whether the lesson's written answers are part of its total."""
        setting = self.directory.config.Tritonlab.get("without_written", False)
        if isinstance(setting, bool):
            return not setting
        try:
            if not isinstance(setting, list | tuple) or not all(isinstance(name, str) for name in setting):
                raise CourseError('It must be True, False or a list of lessons, such as ["01", "02"].')
            return lesson not in {self.course.find_lesson(name) for name in setting}
        except CourseError as error:
            raise CourseError(
                f"c.Tritonlab.without_written is {setting!r} in {CONFIG_FILE}. {error}"
            ) from None

    def require_student(self, student: str, *lessons: str) -> None:
        known = {student.id for student in self.gradebook.students}.union(*map(self.submitters, lessons))
        if student not in known:
            close = difflib.get_close_matches(student, known, n=1)
            advice = (
                f"Did you mean {close[0]}?"
                if close
                else "`tritonlab roster` lists the ids, and `tritonlab roster FILE` adds some."
            )
            raise CourseError(f"There is no student {student!r}. {advice}")


@contextmanager
def _books(config: Config) -> Iterator[Books]:
    directory, policy = CourseDirectory(config=config), TimePolicy.of(config)
    try:
        with Gradebook(directory.db_url, directory.course_id) as gradebook:
            yield Books(Course(Path(directory.root)), directory, gradebook, policy)
    except DatabaseError as error:
        advice = " Try again when grading has finished." if "locked" in str(error.orig) else ""
        raise CourseError(f"Cannot use the gradebook: {error.orig}.{advice}") from None


def open_books(course: Course) -> AbstractContextManager[Books]:
    return _books(load_config(course))


def books_of(directory: CourseDirectory) -> AbstractContextManager[Books]:
    """For nbgrader's own commands. The settings are read anew, since a server keeps any that it once read."""
    config = load_config(Course(Path(directory.root)))
    config.CourseDirectory.update(db_url=directory.db_url, course_id=directory.course_id)
    return _books(config)


def has_gradebook(course: Course) -> bool:
    """Opening the books would make one."""
    return course.gradebook.exists() or "db_url" in load_config(course).CourseDirectory


def ensure_recorded(books: Books, lesson: str) -> None:
    """Puts a lesson's cells in the gradebook if they are not there, as in a fresh checkout."""
    if not read_scheme(books.gradebook, lesson).points:
        with student_edition(books.course, lesson, record=True):
            books.gradebook.db.expire_all()


def read_record(path: Path, version: int, remedy: str) -> dict[str, Any]:
    """A JSON file of ours, for what the gradebook has no field for. One that is not there is empty."""
    if not path.is_file():
        return {"format": version}
    with suppress(ValueError, KeyError, TypeError):
        if (record := json.loads(path.read_bytes()))["format"] == version:
            return dict(record)
    raise CourseError(f"{path} is damaged or from a newer tritonlab. {remedy}")
