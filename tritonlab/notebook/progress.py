"""The result of each exercise's latest check, kept beside the student's copies of the lessons."""

import contextlib
import json
import os
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from urllib.parse import quote

from tritonlab.checking.report import Report
from tritonlab.exercises import lessons
from tritonlab.layout import Course
from tritonlab.widgets.kit import markup

FORMAT = 1
_MARKS = {"passed": "✓", "failed": "✗"}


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


def course_map() -> None:
    """Shows the lessons, each with a link to your copy and how far you have got."""
    course = Course.around(Path.cwd())
    rows, statuses = [], []
    # A hand-out's package may know lessons that the hand-out leaves out.
    present = {*course.lessons(course.release), *course.lessons(course.source)} if course else None
    for lesson in lessons():
        if present is not None and lesson.id not in present:
            continue
        title = f"<b>{escape(lesson.id[:2])} {escape(lesson.title)}</b>"
        if course is not None and (notebook := course.notebook(course.work, lesson.id)).exists():
            title = f'<a href="{quote(os.path.relpath(notebook))}">{title}</a>'
        marks = []
        for exercise in lesson.exercises:
            statuses.append(status_of(course, exercise.id))
            mark = _MARKS.get(statuses[-1], "○")
            marks.append(
                f'<span title="{escape(exercise.title)}">{mark}&nbsp;<code>{exercise.id}</code></span>'
            )
        rows.append([title, markup.inline(lesson.summary), "<br>".join(marks)])
    summary = f"{statuses.count('passed')} of {len(statuses)} exercises passed."
    key = markup.paragraph("✓ passed at its last check, ✗ not yet right, ○ not started.", lead=summary)
    markup.present(key + markup.table(("Lesson", "You learn to", "Exercises"), rows), summary)
