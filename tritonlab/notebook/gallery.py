"""The bug gallery's `check`: the same judge, on operators that count towards nothing."""

from collections.abc import Callable
from typing import Any

from tritonlab.checking.judge import in_process, judge
from tritonlab.checking.report import Report
from tritonlab.exercises.gallery import OPERATORS
from tritonlab.layout import CourseError, suggest
from tritonlab.widgets.kit import markup
from tritonlab.widgets.views.ownership import LaunchPicture
from tritonlab.widgets.views.report import report_html


def examine(function: Callable[..., Any]) -> Report:
    """Judges a function as the gallery's operator of the same name, and shows the report."""
    name = getattr(function, "__name__", repr(function))
    if name not in OPERATORS:
        raise CourseError(f"There is no function in the gallery called {name!r}. {suggest(name, OPERATORS)}")
    report = judge(OPERATORS[name], in_process(function))
    markup.present(report_html(report) + _progress_html(report), str(report))
    return report


def _progress_html(report: Report) -> str:
    """A report draws no run that timed out, but in the gallery the place where it stuck is the point."""
    failure = report.failure
    if failure is None or failure.findings[0].kind != "timeout" or not failure.recording.launches:
        return ""
    picture = LaunchPicture(failure.recording, failure.recording.launches[-1]).draw(source=False)
    return markup.paragraph("What it had touched when it was stopped:") + picture
