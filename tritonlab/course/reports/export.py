"""The gradebook as a table: nbgrader's columns with a status, or the layout that Canvas imports."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import ExportPlugin

from tritonlab.course.records.books import Books, books_of, has_gradebook, open_books
from tritonlab.course.records.deadlines import untimed_work
from tritonlab.course.records.standing import Standing, lapses, standings
from tritonlab.course.records.tables import Rows, as_csv
from tritonlab.course.records.workbooks import as_workbook
from tritonlab.course.reports import canvas_upload
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

DEFAULT_FILES = {"csv": "grades.csv", "xlsx": "grades.xlsx", "canvas": "grades-canvas.csv"}
_COLUMNS = (
    "assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email", "raw_score",
    "late_submission_penalty", "score", "max_score", "status", "extended_to",
)  # fmt: skip


def _recorded(books: Books) -> list[str]:
    return sorted(assignment.name for assignment in books.gradebook.assignments)


def _rows(books: Books, lessons: Sequence[str]) -> list[Standing]:
    chosen = [lesson for lesson in _recorded(books) if not lessons or lesson in lessons]
    return [row for lesson in chosen for row in standings(books, lesson).values()]


def _table(rows: list[Standing]) -> Rows:
    return [_COLUMNS, *([getattr(row, column) for column in _COLUMNS] for row in rows)]


def _write(destination: Path, table: Rows) -> None:
    if (suffix := destination.suffix.lower()) in (".db", ".ipynb", ".py", ".zip", ".xls"):
        raise CourseError(f"Will not write grades to {destination}. Name a .csv or an .xlsx file.")
    if not destination.parent.is_dir():
        raise CourseError(f"Cannot write {destination}: there is no such folder.")
    write_whole(destination, as_workbook("grades", table) if suffix == ".xlsx" else as_csv(table))


class GradeTable(ExportPlugin):
    """For `nbgrader export`."""

    def export(self, gradebook: Gradebook) -> None:
        students = set(map(str, self.student))
        with books_of(CourseDirectory(config=self.config)) as books:
            rows = [
                row for row in _rows(books, self.assignment) if not students or row.student_id in students
            ]
        _write(Path(self.to or DEFAULT_FILES["csv"]), _table(rows))
        for note in [*lapses(rows), *untimed_work(rows)]:
            self.log.warning(note)


def _write_for_canvas(destination: Path, uploads: dict[str, Rows], lessons: set[str]) -> list[Path]:
    def beside(lesson: str) -> Path:
        return destination.with_stem(f"{destination.stem}-{lesson}")

    paths = [destination, *map(beside, list(uploads)[1:])]
    for path, table in zip(paths, uploads.values(), strict=True):
        _write(path, table)
    # One that an earlier export left would upload old scores.
    for path in set(map(beside, lessons)) - set(paths):
        path.unlink(missing_ok=True)
    return paths


def export(
    course: Course,
    destination: Path,
    layout: str = "csv",
    *,
    lessons: Sequence[str] = (),
    canvas_columns: Mapping[str, str] | None = None,
) -> tuple[list[Path], list[str]]:
    """Returns the files, and what the instructor should know about them."""
    if not has_gradebook(course):
        raise CourseError(f"There is no {course.gradebook} yet. Release and grade a lesson first.")
    if (destination.suffix.lower() == ".xlsx") != (layout == "xlsx"):
        raise CourseError(
            f"--format {layout} needs a name like {DEFAULT_FILES[layout]}, not {destination.name}."
        )
    with open_books(course) as books:
        recorded = _recorded(books)
        if unknown := [lesson for lesson in lessons if lesson not in recorded]:
            raise CourseError(f"{unknown[0]} is not in the gradebook yet. Release and grade it first.")
        rows = _rows(books, lessons)
        notes = [*lapses(rows), *untimed_work(rows)]
        notes += [
            f"{lesson} has submissions but is not in the gradebook. Run `tritonlab grade {lesson}`."
            for lesson in course.lessons(course.source)
            if not lessons and lesson not in recorded and books.submitters(lesson)
        ]
        if older := sorted(
            {row.assignment for row in rows if row.score is not None and row.is_by_other_version}
        ):
            notes.append(
                f"Graded by another version of tritonlab or Triton: {', '.join(older)}. "
                "`tritonlab grade LESSON --dry-run` shows whether a score would move."
            )
        if layout == "canvas":
            uploads = canvas_upload.uploads(
                course, books.gradebook.students, rows, canvas_columns or {}, notes
            )
            return _write_for_canvas(destination, uploads, {row.assignment for row in rows}), notes
    ids = {row.student_id for row in rows if layout == "csv" and row.student_id.isdecimal()}
    if fragile := sorted(name for name in ids if name.startswith("0") or len(name) > 11):
        notes.append(
            f"Excel would take an id such as {fragile[0]} for a number. `--format xlsx` keeps it text."
        )
    _write(destination, _table(rows))
    return [destination], notes
