"""Retells a report for a student, without anything that their answer wrote once it had seen a hidden case.

An answer can remember every input and repeat it later: in an exception, in what it prints or returns, or in a
kernel's name. So nothing is filtered. The finding is written anew from what the judge itself knows.
"""

import builtins
from dataclasses import replace

from tritonlab.answers.answer_file import Answer
from tritonlab.checking.report import FailedCase, Finding, Kind, Report

_TITLES: dict[Kind, str] = {
    "out-of-bounds-read": "Reads out of bounds",
    "out-of-bounds-write": "Writes out of bounds",
    "unwritten-output": "Leaves part of the result unwritten",
    "race": "Has a race",
    "undefined-value": "The result depends on an undefined value",
    "input-modified": "Changes or returns an input",
    "no-kernel": "The result does not come from a kernel",
    "extra-work": "Does work that the contract rules out",
    "compile-error": "Does not compile as it should",
    "wrong-value": "Wrong values",
    "wrong-shape": "The result has the wrong shape",
    "wrong-dtype": "The result has the wrong type",
    "not-reproducible": "One seed gives two results",
    "wrong-distribution": "Draws from the wrong distribution",
    "error": "Raises an exception",
    "timeout": "Runs for too long",
    "crash": "Crashes, or passes a limit",
}
_RAISES = {
    f"Raises `{name}`"
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
}
_WITHHELD = (
    "This came up among the hidden cases, so your code's own messages and values are left out. "
    "To see them, call it on an input like the one below."
)


def _finding(finding: Finding, answer: Answer) -> Finding:
    site, cells = finding.site, [cell.splitlines() for cell in answer.cells]
    is_in_answer = site and any(
        0 < site.line <= len(lines) and lines[site.line - 1].strip() == site.code for lines in cells
    )
    title = finding.title if finding.title in _RAISES else _TITLES[finding.kind]
    return Finding(finding.kind, title, _WITHHELD, site if is_in_answer else None, finding.mistake)


def for_student(report: Report, answer: Answer) -> Report:
    def retold(failure: FailedCase | None) -> FailedCase | None:
        if failure is None or not failure.follows_hidden:
            return failure
        return FailedCase([_finding(failure.findings[0], answer)], failure.arguments, follows_hidden=True)

    groups = [replace(group, failure=retold(group.failure)) for group in report.groups]
    # A worker's word that the machine is at fault ends up in the note.
    note = "Your instructor has the cause." if report.status == "unavailable" else report.note
    return replace(report, groups=groups, failure=retold(report.failure), note=note)


def before_hidden(report: Report) -> str:
    """What was wrong before the answer had seen a hidden case. Empty if nothing was, whatever came after."""
    if report.status == "not-started":
        return str(report)
    if report.failure is None or report.failure.follows_hidden:
        return ""
    failed = [group for group in report.groups if group.failure and not group.failure.follows_hidden]
    return str(replace(report, groups=failed))
