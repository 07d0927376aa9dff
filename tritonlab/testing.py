"""`check(f, against=g, inputs=make)` in the form of a test."""

from collections.abc import Callable
from typing import Any

from tritonlab.checking.report import Report
from tritonlab.sweep.judge import sweep


def assert_matches(
    function: Callable[..., Any], against: Callable[..., Any], inputs: Callable[..., Any], **choices: Any
) -> Report:
    """Takes what `check` does. Raises `AssertionError` with the report, unless that says "passed"."""
    __tracebackhide__ = True
    report = sweep(function, against, inputs, **choices)
    if not report.passed:
        raise AssertionError(str(report))
    return report
