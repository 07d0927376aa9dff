"""Checking an exercise that you wrote."""

import tempfile
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from tritonlab.cli.common import CourseOption, find_course, say
from tritonlab.course_code import explain
from tritonlab.layout import Course, CourseError
from tritonlab.units import count


def _verify(course: Course, name: str, records: bool) -> bool:
    from tritonlab.authoring.remarks import Fault
    from tritonlab.authoring.verification import PARTS, Verification
    from tritonlab.course.publish.recorded_results import record
    from tritonlab.exercises import find_exercise

    say(name)
    try:
        exercise = find_exercise(name, course)
        if records and record(course, exercise):
            say(f"  Wrote {exercise.results_file}.")
    except Exception as error:  # The author's own code runs here.
        say(f"  declaration: failed\n{textwrap.indent(explain(error, course), '    ')}", "failed")
        return False
    is_sound = True
    with tempfile.TemporaryDirectory(prefix="tritonlab-verify-") as scratch:
        verification = Verification(course, exercise, Path(scratch))
        for part in PARTS:
            remarks = verification.remarks_on(part)
            status = "failed" if any(isinstance(remark, Fault) for remark in remarks) else "ok"
            lines = [remark if isinstance(remark, Fault) else f"Advice: {remark}" for remark in remarks]
            say(
                "\n".join([f"  {part}: {status}", *(textwrap.indent(line, "    ") for line in lines)]), status
            )
            is_sound &= status == "ok"
    return is_sound


def verify(
    exercises: Annotated[
        list[str] | None,
        typer.Argument(metavar="[EXERCISE]...", help="Default: the course's own or, if it has none, all."),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="First write the results that plain-Python exercises ship with.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Check exercises as their author: declaration, reference, hidden cases, cells and test answers.

    Exits 0 if there is no fault, 1 if there is, 2 for a wrong call.
    """
    found = find_course(course)
    if not (found.root / "kernels_ref").is_dir() and not found.source.is_dir():
        raise CourseError(f"{found.root} is a student's copy: it has no source/ or kernels_ref/ to verify.")

    from tritonlab.authoring.selection import what_to_verify

    names, faults = what_to_verify(found, exercises or [])
    for fault in faults:
        say(fault, "failed")
    failed = [name for name in names if not _verify(found, name, record)]
    if failed or faults:
        say(f"Failed: {', '.join(failed or ['the files above'])}.", "failed")
        raise typer.Exit(1)
    say(f"No fault in {count(len(names), 'exercise')}.", "ok")
