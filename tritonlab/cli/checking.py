"""Judging answers in files."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from tritonlab.answers.answer_file import read_answer
from tritonlab.answers.notebooks import UnreadableFileError
from tritonlab.cli.common import CourseOption, find_course, say
from tritonlab.layout import Course, CourseError

if TYPE_CHECKING:
    from tritonlab.checking.report import Report

_SUFFIXES = (".py", ".ipynb")
_OWN_USAGE = (
    "tritonlab check FUNCTION FILE --against PYTORCH_FUNCTION --inputs FUNCTION_THAT_MAKES_THE_ARGUMENTS"
)


def _print_report(file: str, report: "Report", as_json: bool) -> None:
    if as_json:
        print(json.dumps({"file": file, **report.to_json()}), flush=True)
    else:
        say(f"{file}: {report}", report.status)


def _own(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar or None, help=text, rich_help_panel="A kernel of your own")


def _judge_each(
    files: list[str], name: str, judge_file: Callable[[Path], "Report"], as_json: bool
) -> NoReturn:
    from tritonlab.checking.report import Report

    all_passed = True
    for file in files:
        try:
            report = judge_file(Path(file))
        except UnreadableFileError as error:
            report = Report(name, "unavailable", note=str(error))
        _print_report(file, report, as_json)
        all_passed &= report.passed
    raise typer.Exit(0 if all_passed else 1)


def check(
    exercise: Annotated[str, typer.Argument(help="The exercise, or with --against a function of your own.")],
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...", help=".py or .ipynb files.")] = None,
    hidden: Annotated[bool, typer.Option("--hidden", help="Add the hidden cases, as grading does.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON a file.")] = False,
    solution: Annotated[
        bool, typer.Option("--solution", help="Judge the course's reference instead.")
    ] = False,
    course: CourseOption = None,
    against: Annotated[
        str | None, _own("NAME", "The PyTorch function in the file that gives the right result.")
    ] = None,
    inputs: Annotated[str | None, _own("NAME", "The function in the file that makes the arguments.")] = None,
    only: Annotated[
        list[str] | None, _own("NAME=VALUES", "The values of one parameter, as in n=64,4096.")
    ] = None,
    views: Annotated[bool, _own("", "Add strided and offset views.", "--views")] = False,
    gradients: Annotated[bool, _own("", "Compare gradients too.", "--gradients")] = False,
    real_size: Annotated[
        list[str] | None, _own("NAME=VALUE", "One size of a case to sample. Repeat it.")
    ] = None,
    rtol: Annotated[float | None, _own("NUMBER", "The relative error to allow.")] = None,
    atol: Annotated[float | None, _own("NUMBER", "The absolute error to allow.")] = None,
    card: Annotated[str | None, _own("NAME", "The GPU to compile for, such as H100.")] = None,
) -> None:
    """Judge answers to one exercise, or a kernel of your own. Exits 0 if all pass, 1 if not, 2 for a wrong call."""
    is_own = any(
        option not in (None, False) for option in (against, inputs, only, views, gradients, real_size, card)
    )
    is_own |= (rtol, atol) != (None, None)
    is_complete = against and inputs and files and not (hidden or solution)
    if (is_own and not is_complete) or Path(exercise).suffix in _SUFFIXES:
        raise CourseError(f"Name an exercise and then its file. For a kernel of your own: {_OWN_USAGE}")
    if solution == bool(files):
        raise CourseError("Give either the files to judge or --solution.")
    if missing := [file for file in files or [] if not Path(file).is_file()]:
        raise CourseError(f"There is no file {missing[0]}.")
    if strange := [file for file in files or [] if Path(file).suffix.lower() not in _SUFFIXES]:
        raise CourseError(f"{strange[0]} is neither a .py nor an .ipynb file.")
    if against and inputs and files:
        from tritonlab.cli.own_function import check_file, parse_settings
        from tritonlab.runtime import cards, machine

        machine.chosen = cards.find(card) if card else None
        real = {name: values[0] for name, values in parse_settings("--real-size", real_size or []).items()}
        choices: dict[str, Any] = {
            "views": views,
            "gradients": gradients,
            "real_size": real or None,
            "rtol": rtol,
            "atol": atol,
        }
        choices |= parse_settings("--only", only or [])
        _judge_each(
            files, exercise, lambda path: check_file(path, exercise, against, inputs, **choices), as_json
        )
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

        try:
            task = find_exercise(exercise, found)
        except CourseError as unknown:
            raise CourseError(f"{unknown} For a kernel of your own: {_OWN_USAGE}") from None
        cases, target = (
            (load_hidden(found, task), compile_target(found)) if found and hidden else (None, None)
        )
        if found and solution:
            report = judge(task, in_process(load_reference(found, task)), hidden=cases, target=target)
            report.note += " This is the course's reference solution, not your work."
            _print_report(f"kernels_ref/{task.id}.py", report, as_json)
            raise typer.Exit(0 if report.passed else 1)

        def judge_file(path: Path) -> Report:
            try:
                return judge_answer(task, read_answer(path), server, hidden=cases, target=target)
            except CourseError as error:
                return Report(task.id, "unavailable", note=str(error))

        _judge_each(files or [], task.id, judge_file, as_json)
