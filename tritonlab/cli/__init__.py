"""The `tritonlab` command. Imports wait inside each command, since torch takes seconds to load."""

import typer

from tritonlab.cli import (
    authoring,
    benchmarking,
    checking,
    grading,
    learning,
    records,
    releasing,
    reporting,
    returning,
)
from tritonlab.cli.common import CourseOption, refusing
from tritonlab.layout import CourseError
from tritonlab.systems import why_unsupported

#: `lab` passes options on, and an offset such as -0500 is no option.
_SETTINGS = {name: {"ignore_unknown_options": True} for name in ("lab", "due", "extend", "received")}
_SETTINGS["lab"]["allow_extra_args"] = True

app = typer.Typer(
    help="Learn to write GPU kernels in Triton, and grade them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
@refusing()
def main(context: typer.Context, course: CourseOption = None) -> None:
    context.obj = course
    if context.invoked_subcommand != "doctor" and (reason := why_unsupported()):
        raise CourseError(reason)


for command in (
    learning.lab, learning.update, learning.doctor, checking.check, benchmarking.bench, benchmarking.calibrate,
    authoring.verify,
    releasing.release, releasing.bundle, releasing.gradescope,
    grading.grade, returning.marks, returning.feedback, reporting.report, reporting.similar,
    records.roster, records.drop, records.collect, records.due, records.extend, records.received, records.export,
):  # fmt: skip
    app.command(context_settings=_SETTINGS.get(command.__name__))(refusing()(command))
