"""The class report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tritonlab.cli.common import CourseOption, LessonArgument, find_course, say
from tritonlab.files import write_whole
from tritonlab.layout import CourseError

if TYPE_CHECKING:
    from tritonlab.course.reports.class_report import ExerciseSummary

_MISTAKES_SHOWN = 3


def _lines(exercise: "ExerciseSummary") -> list[str]:
    lines = [f"{exercise.title}: {exercise.mean}", f"  {exercise.tally}."]
    for mistake in exercise.mistakes[:_MISTAKES_SHOWN]:
        words = " ".join(f"{mistake.title}. {mistake.cause}".split())
        lines.append(f"  {len(mistake.students):>3} × {words}")
    if rarer := len(exercise.mistakes[_MISTAKES_SHOWN:]):
        lines.append(f"  The page has {rarer} more.")
    if exercise.unexplained:
        lines.append(
            f"  No finding is stored for {exercise.unexplained}. Grade the lesson again to restore them."
        )
    return lines


def report(
    lesson: LessonArgument,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: reports/LESSON.html in the course.")
    ] = None,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave ids and names off the page, to show it in class.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Show a class's scores and most common mistakes by exercise, and write them as a web page."""
    from tritonlab.course.reports import pages
    from tritonlab.course.reports.class_report import class_report

    found = find_course(course)
    lesson = found.find_lesson(lesson)
    if to and to.suffix.lower() not in (".html", ".htm"):
        raise CourseError(f"The report is a web page. Name an .html file, not {to}.")
    summary = class_report(found, lesson)
    if to is None:
        to = found.root / "reports" / f"{lesson}.html"
    elif not to.parent.is_dir():
        raise CourseError(f"Cannot write {to}: there is no such folder.")
    write_whole(to, pages.render("report", report=summary, named=not anonymous))
    say("\n".join([lesson, *summary.overview]))
    for exercise in summary.exercises:
        say("\n".join(["", *_lines(exercise)]))
    say(f"\nWrote {to}")
