"""After autograding: marking the written answers, and sending feedback back."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tritonlab.cli.common import CourseOption, LessonArgument
from tritonlab.cli.records import WorksheetOption, lesson_books, say_each
from tritonlab.layout import CourseError


class Lms(StrEnum):
    canvas = "canvas"
    moodle = "moodle"


def marks(
    lesson: LessonArgument,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".xlsx or .csv. Default: reports/LESSON-marks.xlsx.")
    ] = None,
    sheets: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE", help="Import this sheet's marks and comments. Repeatable."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Take the sheet's marks over any given since it was written.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a CSV sheet, such as cp1250.")
    ] = None,
    course: CourseOption = None,
) -> None:
    """Write the written answers to a spreadsheet, beside their rubric, or import its marks."""
    from tritonlab.course.reports.written.importing import import_marks
    from tritonlab.course.reports.written.sheet import write_sheet

    if to and sheets:
        raise CourseError("--to writes a sheet, and --from imports one. Give one at a time.")
    if (force or encoding) and not sheets:
        raise CourseError("--force and --encoding are for an import, with --from.")
    with lesson_books(course, lesson) as (books, lesson):
        if sheets:
            say_each(import_marks(books, lesson, sheets, force=force, encoding=encoding))
        else:
            say_each(write_sheet(books, lesson, to))


def feedback(
    lesson: LessonArgument,
    to: Annotated[Path | None, typer.Option(metavar="FILE.zip", help="Default: in reports/.")] = None,
    lms: Annotated[
        Lms | None, typer.Option("--format", help="Default: the one that the work came from.")
    ] = None,
    student: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this student. Repeatable.")
    ] = None,
    worksheet: WorksheetOption = None,
    course: CourseOption = None,
) -> None:
    """Write the zip of feedback that Canvas or Moodle takes for upload."""
    from tritonlab.course.reports.feedback_zip import write_feedback_zip

    with lesson_books(course, lesson) as (books, lesson):
        say_each(write_feedback_zip(books, lesson, to, lms and lms.title(), worksheet, student or []))
