"""Makes the formgrader's tables show the scores that an export would, and its dialogs say what went wrong.

nbgrader has no setting for either, so its methods are wrapped. They stay as they were for other courses.
"""

import functools
import json
import statistics
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from nbgrader.apps.api import NbGraderAPI
from nbgrader.utils import as_timezone

from tritonlab.course.publish import releasing
from tritonlab.course.records.books import books_of
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.standing import Standing, standings
from tritonlab.layout import Course, CourseError

Row = dict[str, Any]
_HANDLERS = "nbgrader.server_extensions.formgrader.base"
_our_courses: set[Path] = set()
_KINDS = ("score", "code_score", "written_score", "task_score")


def _wraps(owner: type) -> Callable[[Callable[..., Any]], None]:
    """The function takes the place of `owner`'s method of its name, and gets that one after `self`."""

    def install(function: Callable[..., Any]) -> None:
        stock = getattr(owner, function.__name__)

        def method(self: Any, *args: Any, **options: Any) -> Any:
            if Path(self.coursedir.root) in _our_courses:
                return function(self, functools.partial(stock, self), *args, **options)
            return stock(self, *args, **options)

        setattr(owner, function.__name__, method)

    return install


def _standings(api: NbGraderAPI, lesson: str, student: str | None = None) -> dict[str, Standing]:
    with books_of(api.coursedir) as books:
        return standings(books, lesson, None if student is None else [student])


def _scores(row: Standing) -> Row:
    """The page shows None as "not graded"."""
    scores: Row = {"needs_manual_grade": row.status in ("awaiting manual grade", "not graded")}
    for kind, is_written in (("code_score", False), ("written_score", True), ("task_score", None)):
        marks = [mark for mark in row.counted.values() if mark.is_written is is_written]
        scores[kind] = None if row.score is None else sum(mark.score or 0 for mark in marks)
        scores[f"max_{kind}"] = sum(mark.points for mark in marks)
    return scores | {"score": row.score, "max_score": row.max_score}


def _averages(rows: Iterable[Standing]) -> Row:
    scored = [_scores(row) for row in rows if row.score is not None]
    return {
        f"average_{kind}": statistics.fmean(one[kind] for one in scored) if scored else None
        for kind in _KINDS
    }


def _submission(api: NbGraderAPI, row: Standing) -> Row:
    time = row.timestamp
    return _scores(row) | {
        "id": row.entry.submission_id,
        "name": row.assignment,
        "student": row.student_id,
        "first_name": row.first_name,
        "last_name": row.last_name,
        "timestamp": time and time.isoformat(),
        "display_timestamp": time and as_timezone(time, api.timezone).strftime(api.timestamp_format),
        "autograded": row.score is not None,
        "submitted": row.status != "missing",
    }


def _with_totals(api: NbGraderAPI, students: list[Row]) -> list[Row]:
    with books_of(api.coursedir) as books:
        some = [students[0]["id"]] if len(students) == 1 else None
        lessons = [standings(books, one.name, some) for one in books.gradebook.assignments]
    for student in students:
        rows = [rows[student["id"]] for rows in lessons if student["id"] in rows]
        is_whole = all(row.status != "not graded" for row in rows)
        student["score"] = sum(row.score or 0 for row in rows) if is_whole else None
    return students


@_wraps(NbGraderAPI)
def get_submissions(api: NbGraderAPI, stock: Any, assignment_id: str) -> list[Row]:
    return [
        _submission(api, row) for row in _standings(api, assignment_id).values() if row.status != "missing"
    ]


@_wraps(NbGraderAPI)
def get_submission(api: NbGraderAPI, stock: Any, assignment_id: str, student_id: str, **known: Any) -> Row:
    return _submission(api, _standings(api, assignment_id, student_id)[student_id])


@_wraps(NbGraderAPI)
def get_notebook_submissions(api: NbGraderAPI, stock: Any, assignment_id: str, notebook_id: str) -> list[Row]:
    rows = _standings(api, assignment_id)
    listed = stock(assignment_id, notebook_id)
    return [one | _scores(rows[one["student"]]) for one in listed if one["student"] in rows]


@_wraps(NbGraderAPI)
def get_student_notebook_submissions(
    api: NbGraderAPI, stock: Any, student_id: str, assignment_id: str
) -> list[Row]:
    row = _standings(api, assignment_id, student_id)[student_id]
    return [one | _scores(row) for one in stock(student_id, assignment_id)]


@_wraps(NbGraderAPI)
def get_assignment(api: NbGraderAPI, stock: Any, assignment_id: str, released: Any = None) -> Row | None:
    found = stock(assignment_id, released)
    return found | _averages(_standings(api, assignment_id).values()) if found and found["id"] else found


@_wraps(NbGraderAPI)
def get_notebooks(api: NbGraderAPI, stock: Any, assignment_id: str) -> list[Row]:
    rows = _standings(api, assignment_id).values()
    is_waiting = any(_scores(row)["needs_manual_grade"] for row in rows)
    return [one | _averages(rows) | {"needs_manual_grade": is_waiting} for one in stock(assignment_id)]


@_wraps(NbGraderAPI)
def get_students(api: NbGraderAPI, stock: Any) -> list[Row]:
    with books_of(api.coursedir) as books:
        gone = dropped(books.gradebook)
    return _with_totals(api, [student for student in stock() if student["id"] not in gone])


@_wraps(NbGraderAPI)
def get_student(api: NbGraderAPI, stock: Any, student_id: str, submitted: Any = None) -> Row | None:
    found = stock(student_id, submitted)
    return found and _with_totals(api, [found])[0]


@_wraps(NbGraderAPI)
def generate_assignment(api: NbGraderAPI, stock: Any, assignment_id: str, *args: Any, **options: Any) -> Row:
    """nbgrader's own deletes the student edition before it knows that it can write a new one."""
    try:
        return {
            "success": True,
            "log": "\n".join(releasing.release(Course(Path(api.coursedir.root)), assignment_id)),
        }
    except (CourseError, OSError) as error:
        return {"success": False, "log": str(error)}


@functools.cache
def _mend_handlers() -> None:
    handlers = sys.modules[_HANDLERS]

    @_wraps(handlers.BaseHandler)
    def render(handler: Any, stock: Any, name: str, **values: Any) -> str:
        script = Path(__file__).with_name("templates").joinpath("formgrader.js").read_text(encoding="utf-8")
        return str(stock(name, **values)).replace("</head>", f"<script>{script}</script></head>", 1)

    @_wraps(handlers.BaseHandler)
    def on_finish(handler: Any, stock: Any) -> None:
        """The server keeps one session, which would go on showing grades from before a regrade."""
        if gradebook := handler.settings["nbgrader_gradebook"]:
            gradebook.db.remove()
        stock()

    @_wraps(handlers.BaseApiHandler)
    def write_error(handler: Any, stock: Any, status_code: int, **details: Any) -> None:
        if isinstance(error := details.get("exc_info", (None, None))[1], CourseError):
            handler.set_status(400)
            handler.set_header("Content-Type", "application/json")
            handler.finish(json.dumps({"refusal": str(error)}))
        else:
            stock(status_code, **details)


def mend_formgrader(root: Path) -> None:
    _our_courses.add(root)
    if _HANDLERS in sys.modules:
        _mend_handlers()
