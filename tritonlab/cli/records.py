"""The gradebook's way in and out: the roster, submissions, due dates and grades."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tritonlab.cli.common import CourseOption, LessonArgument, find_course, say
from tritonlab.layout import CourseError

if TYPE_CHECKING:
    from tritonlab.course.records.books import Books

StudentArgument = Annotated[str, typer.Argument(metavar="STUDENT", help="Their id.")]
WorksheetOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Moodle's grading worksheet. Default: the one given to `collect`."),
]
_TIME = "Such as 2026-01-31 23:59 America/New_York."


class Layout(StrEnum):
    csv = "csv"
    xlsx = "xlsx"
    canvas = "canvas"
    moodle = "moodle"


def say_each(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


def _pair(value: str, option: str, form: str) -> tuple[str, str]:
    key, _, meaning = (part.strip() for part in value.partition("="))
    if not key or not meaning:
        raise CourseError(f"{option} takes {form}, not {value!r}.")
    return key, meaning


@contextmanager
def lesson_books(folder: Path | None, name: str) -> Iterator[tuple["Books", str]]:
    """The course's books and the lesson's id."""
    from tritonlab.course.records.books import open_books

    lesson = (course := find_course(folder)).find_lesson(name)
    with open_books(course) as books:
        yield books, lesson


def roster(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="CSV or .xlsx, from a spreadsheet, Canvas or Moodle. Omit to list the class."
        ),
    ] = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The column of student ids.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Which of a workbook's sheets.")] = None,
    course: CourseOption = None,
) -> None:
    """Add and update students from a class list. Nobody is removed."""
    from tritonlab.course.records.books import open_books
    from tritonlab.course.records.dropped import dropped
    from tritonlab.course.records.roster import import_roster

    found = find_course(course)
    if file is None:
        with open_books(found) as books:
            gone = dropped(books.gradebook)
            students = [one for one in books.gradebook.students if one.id not in gone]
            for student in sorted(students, key=lambda student: student.id):
                name = ", ".join(filter(None, [student.last_name, student.first_name]))
                say("  ".join(filter(None, [student.id, name, student.email])))
        say(f"{len(students)} on the roster." + f" Dropped: {', '.join(sorted(gone))}." * bool(gone))
        return
    change = import_roster(found, file, id_column=id_column, encoding=encoding, sheet=sheet)
    say(
        f"{len(change.added)} added, {len(change.updated)} updated, {len(change.unchanged)} unchanged. "
        f"Ids are from the column {change.id_column!r}."
    )
    say_each(change.notes)
    if change.absent:
        say(
            f"Not in this file, and kept: {', '.join(change.absent)}. `tritonlab drop` is for those who left."
        )


def drop(
    students: Annotated[list[str], typer.Argument(metavar="STUDENT...", help="Their ids.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take them back into the class.")] = False,
    course: CourseOption = None,
) -> None:
    """Leave students out of grading, feedback, reports and exports. Their work and grades stay."""
    from tritonlab.course.records.books import open_books
    from tritonlab.course.records.dropped import set_dropped

    with open_books(find_course(course)) as books:
        changed = set_dropped(books, students, is_dropped=not undo)
    done = (
        "is back in the class"
        if undo
        else "is dropped. Their work and grades stay, and --undo takes them back"
    )
    for student in dict.fromkeys(students):
        say(
            f"{student} {done if student in changed else 'was not dropped' if undo else 'was dropped already'}."
        )


def collect(
    lesson: LessonArgument,
    archive: Annotated[
        Path | None,
        typer.Argument(metavar="ZIP", help="Canvas's or Moodle's download. Default: nbgrader's exchange."),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBER=STUDENT",
            help="Whose files carry this LMS number. Repeat it for a group's members.",
        ),
    ] = None,
    worksheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Moodle's grading worksheet, for identities, groups, times and status."
        ),
    ] = None,
    groups: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Who is in which group, as Canvas or Moodle exports it."),
    ] = None,
    before_duedate: Annotated[
        bool, typer.Option("--before-duedate", help="Prefer a student's last version that was on time.")
    ] = False,
    drafts: Annotated[bool, typer.Option("--drafts", help="Take Moodle's drafts too.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Take this version and its time over any other, which is kept.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Put submissions in submitted/. Exits 1 if any file was not collected."""
    from tritonlab.course.collecting import downloads, inbound
    from tritonlab.course.collecting.collector import collecting

    given: dict[str, list[str]] = {}
    for number, student in (_pair(value, "--match", "NUMBER=STUDENT") for value in match or []):
        given.setdefault(number, []).append(student)
    if archive is None and (given or worksheet or groups or drafts):
        raise CourseError(
            "--match, --worksheet, --groups and --drafts are for a zip. Name it after the lesson."
        )
    with (
        lesson_books(course, lesson) as (books, lesson),
        collecting(books, lesson, force=force, before_duedate=before_duedate) as collector,
    ):
        if archive is None:
            inbound.stage_exchange(collector)
        else:
            downloads.stage_zip(collector, archive, given, worksheet, groups, drafts=drafts)
        collection = collector.install()
    for line in collection.lines():
        say(line, "problem" if line.startswith("Not collected") else "")
    raise typer.Exit(1 if collection.left_out else 0)


def due(
    lesson: LessonArgument,
    when: Annotated[
        list[str] | None, typer.Argument(metavar="WHEN", help=f"{_TIME} `none` removes it. Omit to show it.")
    ] = None,
    course: CourseOption = None,
) -> None:
    """Set or show a lesson's due date, with its extensions and late work."""
    from tritonlab.course.records import deadlines

    with lesson_books(course, lesson) as (books, lesson):
        if when and (students := deadlines.set_due_date(books, lesson, " ".join(when))):
            say(f"Extensions went with the due date for: {', '.join(students)}.")
        say_each(deadlines.describe_standing(books, lesson))


def extend(
    lesson: LessonArgument,
    student: StudentArgument,
    until: Annotated[
        list[str], typer.Argument(metavar="UNTIL", help="A length such as 2d or 36h, a time, or `none`.")
    ],
    course: CourseOption = None,
) -> None:
    """Give one student a later due date, before or after they hand in."""
    from tritonlab.course.records import deadlines

    with lesson_books(course, lesson) as (books, lesson):
        deadlines.extend(books, lesson, student, " ".join(until))
        say_each(deadlines.describe_standing(books, lesson))


def received(
    lesson: LessonArgument,
    student: StudentArgument,
    when: Annotated[list[str], typer.Argument(metavar="WHEN", help=_TIME)],
    course: CourseOption = None,
) -> None:
    """Record when a submission came in, where the LMS's download does not say."""
    from tritonlab.course.records import deadlines

    with lesson_books(course, lesson) as (books, lesson):
        time = deadlines.set_received(books, lesson, student, " ".join(when))
        say(f"{student} handed in {lesson} at {books.policy.show(time)}.")
        say_each(deadlines.describe_standing(books, lesson))


def export(
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Default: grades.csv, grades.xlsx or grades-LMS.csv in the course."
        ),
    ] = None,
    layout: Annotated[
        Layout | None, typer.Option("--format", help="Default: csv, or xlsx for a file of that name.")
    ] = None,
    lesson: Annotated[
        list[str] | None, typer.Option("--lesson", metavar="LESSON", help="Only this lesson. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="LESSON=TITLE", help="A lesson's assignment in Canvas. Repeatable."),
    ] = None,
    worksheet: WorksheetOption = None,
    by_exercise: Annotated[
        bool, typer.Option("--by-exercise", help="Add a column for each exercise.")
    ] = False,
    without_written: Annotated[
        bool, typer.Option("--without-written", help="Leave the written answers out of the totals.")
    ] = False,
    missing_as_zero: Annotated[
        bool, typer.Option("--missing-as-zero", help="Give 0 for work that is due and was not handed in.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Write the gradebook as CSV, as an Excel workbook, or for upload to Canvas or Moodle."""
    from tritonlab.course.reports import export as exporting

    found = find_course(course)
    layout = layout or (Layout.xlsx if to and to.suffix.lower() == ".xlsx" else Layout.csv)
    if column and layout != Layout.canvas:
        raise CourseError("--column is for --format canvas.")
    if worksheet and layout != Layout.moodle:
        raise CourseError("--worksheet is for --format moodle.")
    if by_exercise and layout in (Layout.canvas, Layout.moodle):
        raise CourseError(
            f"--by-exercise is for csv and xlsx. {layout.title()} takes one grade for a lesson."
        )
    titles: dict[str, str] = {}
    for name, title in (_pair(value, "--column", "LESSON=TITLE") for value in column or []):
        if titles.setdefault(found.find_lesson(name), title) != title:
            raise CourseError(f"--column names {name} twice.")
    written, notes = exporting.export(
        found,
        to or found.root / exporting.DEFAULT_FILES[layout],
        layout,
        lessons=[found.find_lesson(name) for name in lesson or []],
        canvas_columns=titles,
        worksheet=worksheet,
        by_exercise=by_exercise,
        without_written=without_written,
        missing_as_zero=missing_as_zero,
    )
    say_each([*(f"Wrote {path}" for path in written), *notes])
