"""Handing lessons out."""

from pathlib import Path
from typing import Annotated

import typer

from tritonlab.cli.common import CourseOption, LessonArgument, find_course, say


def release(
    lesson: LessonArgument,
    no_db: Annotated[bool, typer.Option("--no-db", help="Leave the gradebook alone.")] = False,
    course: CourseOption = None,
) -> None:
    """Write a lesson's student edition to release/, and record its tests in the gradebook."""
    from tritonlab.course.publish import releasing

    found = find_course(course)
    for note in releasing.release(found, found.find_lesson(lesson), record=not no_db):
        say(note)


def bundle(
    lessons: Annotated[
        list[str], typer.Argument(metavar="LESSON...", help="Their folders' names, or their numbers.")
    ],
    to: Annotated[Path | None, typer.Option(metavar="FILE.zip", help="Default: in dist/.")] = None,
    course: CourseOption = None,
) -> None:
    """Write a hand-out for students: these lessons and the package, with no solution or hidden case."""
    from tritonlab.course.publish.bundle import default_file, write_bundle

    found = find_course(course)
    lessons = sorted({found.find_lesson(name) for name in lessons})
    written = write_bundle(found, lessons, to := to or default_file(found, lessons))
    say(f"Wrote {to}, with {', '.join(lessons)}. Students unpack it and run `make lab`.")
    if written.borrowed:
        say(f"It also gives away the cases, hints or questions of {', '.join(written.borrowed)}.")
    for lesson in written.unreleased:
        say(f"Grading uses release/, where {lesson} differs. Run: tritonlab release {lesson}", "problem")
