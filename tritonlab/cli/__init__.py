"""The `tritonlab` command. Imports wait inside each command, since torch takes seconds to load."""

import typer

from tritonlab.cli import authoring, benchmarking, checking, grading, learning, records, releasing, reporting
from tritonlab.cli.common import CourseOption, refusing
from tritonlab.layout import CourseError
from tritonlab.systems import why_unsupported

_OFFSETS_ARE_NOT_OPTIONS = {"ignore_unknown_options": True}

app = typer.Typer(
    help="Learn to write GPU kernels in Triton, and grade them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def main(context: typer.Context, course: CourseOption = None) -> None:
    context.obj = course
    with refusing():
        if context.invoked_subcommand != "doctor" and (reason := why_unsupported()):
            raise CourseError(reason)


app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(learning.lab)
app.command()(learning.update)
app.command()(learning.doctor)
app.command()(checking.check)
app.command()(benchmarking.bench)
app.command()(authoring.verify)
app.command()(releasing.release)
app.command()(releasing.bundle)
app.command()(grading.grade)
app.command()(reporting.report)
app.command()(records.roster)
app.command()(records.collect)
app.command(context_settings=_OFFSETS_ARE_NOT_OPTIONS)(records.due)
app.command(context_settings=_OFFSETS_ARE_NOT_OPTIONS)(records.extend)
app.command(context_settings=_OFFSETS_ARE_NOT_OPTIONS)(records.received)
app.command()(records.export)
