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


def gradescope(
    lesson: LessonArgument,
    to: Annotated[Path | None, typer.Option(metavar="FILE.zip", help="Default: in dist/.")] = None,
    course: CourseOption = None,
) -> None:
    """Write a lesson's autograder for Gradescope. It holds the solutions and the secret seed."""
    from tritonlab.course.gradescope.packing import write_autograder
    from tritonlab.course.gradescope.results import SETTINGS

    found = find_course(course)
    lesson = found.find_lesson(lesson)
    paper = write_autograder(found, lesson, to := to or found.root / "dist" / f"gradescope-{lesson}.zip")
    automatic = sum(paper.points[name] for name in paper.tests)
    say(f"Wrote {to}. It holds the solutions and the secret seed, so give it to no student.")
    say(f"Upload it to a programming assignment with {automatic:g} autograder points. {SETTINGS}")
    if by_hand := paper.written_points:
        say(f"Enable manual grading for the written part, which is worth {by_hand:g}.")
