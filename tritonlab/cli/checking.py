"""Judging answers in files."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tritonlab.answers.answer_file import read_answer
from tritonlab.answers.notebooks import UnreadableFileError
from tritonlab.cli.common import CourseOption, find_course, say
from tritonlab.layout import Course, CourseError

if TYPE_CHECKING:
    from tritonlab.checking.report import Report


def _print_report(file: str, report: "Report", as_json: bool) -> None:
    if as_json:
        print(json.dumps({"file": file, **report.to_json()}), flush=True)
    else:
        say(f"{file}: {report}", report.status)


def check(
    exercise: Annotated[str, typer.Argument(help="The name of the function to write.")],
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...", help=".py or .ipynb files.")] = None,
    hidden: Annotated[bool, typer.Option("--hidden", help="Add the hidden cases, as grading does.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON a file.")] = False,
    solution: Annotated[
        bool, typer.Option("--solution", help="Judge the course's reference instead.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Judge answers to one exercise. Exits 0 if all pass, 1 if not, 2 for a wrong call."""
    if solution == bool(files):
        raise CourseError("Give either the files to judge or --solution.")
    if missing := [file for file in files or [] if not Path(file).is_file()]:
        raise CourseError(f"There is no file {missing[0]}.")
    if strange := [file for file in files or [] if Path(file).suffix.lower() not in (".py", ".ipynb")]:
        raise CourseError(f"{strange[0]} is neither a .py nor an .ipynb file.")
    found = find_course(course) if hidden or solution or course or Course.around(Path.cwd()) else None

    from tritonlab.course.marking.sandbox_policy import protection, start_server

    # The reference is judged in this process, so it needs no sandbox.
    around = None if solution else found
    if hidden and files and (unprotected := protection(around)):
        print(f"tritonlab: {unprotected}", file=sys.stderr)
    with start_server(around, grades=False) as server:
        from tritonlab.checking.judge import in_process, judge
        from tritonlab.checking.remote import judge_answer
        from tritonlab.checking.report import Report
        from tritonlab.course.marking.hidden import load_hidden
        from tritonlab.course.settings import compile_target
        from tritonlab.exercises import find_exercise
        from tritonlab.references import load_reference

        task = find_exercise(exercise, found)
        cases, target = (
            (load_hidden(found, task), compile_target(found)) if found and hidden else (None, None)
        )
        if found and solution:
            report = judge(task, in_process(load_reference(found, task)), hidden=cases, target=target)
            report.note += " This is the course's reference solution, not your work."
            _print_report(f"kernels_ref/{task.id}.py", report, as_json)
            raise typer.Exit(0 if report.passed else 1)

        all_passed = True
        for file in files or []:
            try:
                report = judge_answer(task, read_answer(Path(file)), server, hidden=cases, target=target)
            except (UnreadableFileError, CourseError) as error:
                report = Report(task.id, "unavailable", note=str(error))
            _print_report(file, report, as_json)
            all_passed &= report.passed
    raise typer.Exit(0 if all_passed else 1)
