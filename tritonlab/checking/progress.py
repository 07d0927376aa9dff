"""The result of each exercise's latest check, kept beside the student's copies of the lessons."""

import contextlib
import json
from datetime import UTC, datetime
from pathlib import Path

from tritonlab.checking.report import Report
from tritonlab.layout import Course

FORMAT = 1


def save(report: Report) -> None:
    """Only checks made in `work/` count: an instructor running `source/` has not solved anything."""
    course = Course.around(Path.cwd())
    if course is None or not Path.cwd().is_relative_to(course.work) or report.status == "unavailable":
        return
    entry = {
        "format": FORMAT,
        "status": report.status,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    # A folder that cannot be written must not get in the way of checking.
    with contextlib.suppress(OSError):
        course.progress.mkdir(exist_ok=True)
        (course.progress / f"{report.exercise}.json").write_text(json.dumps(entry))


def status_of(course: Course | None, exercise: str) -> str:
    try:
        return str(json.loads((course.progress / f"{exercise}.json").read_text())["status"]) if course else ""
    except (OSError, ValueError, KeyError, TypeError):
        return ""
