"""Runs nbgrader's converters with a course's configuration."""

import logging
from pathlib import Path
from typing import Any

from nbgrader.converters import GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets import HasTraits, Instance, Unicode

from tritonlab.course.settings import load_config
from tritonlab.layout import Course


class _Errors(logging.Handler):
    """nbgrader logs a traceback and raises something vaguer; the traceback's last line is the cause."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.causes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().strip()
        if message.startswith("Traceback"):
            lines = message.splitlines()
            start = max(index for index, line in enumerate(lines) if line.startswith("  File "))
            message = next(line for line in lines[start:] if not line.startswith(" ")).partition(": ")[2]
        if not message.startswith(("There was an error processing", "Please see the")):
            self.causes.append(message)


class OneStudent(HasTraits):
    """For a converter. nbgrader would search with a pattern, and miss a student whose id has brackets."""

    student = Unicode()

    def init_notebooks(self: Any) -> None:
        lesson = self.coursedir.assignment_id
        folder = self._format_source(lesson, self.student)
        self.assignments = {folder: [str(Path(folder, f"{lesson}.ipynb"))]}


def course_directory(course: Course, **settings: Any) -> CourseDirectory:
    return CourseDirectory(config=load_config(course), **settings)


def convert(converter_class: type, directory: CourseDirectory, **settings: Any) -> list[str]:
    """Runs a converter and returns what went wrong."""
    errors, log = _Errors(), logging.Logger("nbgrader")
    log.addHandler(errors)
    try:
        converter_class(coursedir=directory, config=directory.config, log=log, force=True, **settings).start()
    except NbGraderException as error:
        return errors.causes or [str(error)]
    return errors.causes


class _FeedbackForOne(OneStudent, GenerateFeedback):
    #: The student's `Standing`, which the caller has at hand.
    row = Instance(object)


def write_feedback(directory: CourseDirectory, student: str, row: object) -> list[str]:
    """On the directory's assignment. Returns what went wrong."""
    return convert(_FeedbackForOne, directory, student=student, row=row)
