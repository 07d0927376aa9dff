"""Due dates, extensions and times of receipt, in nbgrader's own gradebook fields."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from nbgrader.api import MissingEntry, SubmittedAssignment

from tritonlab.course.records.books import Books, ensure_recorded
from tritonlab.course.records.entries import read_scheme
from tritonlab.course.records.history import History
from tritonlab.course.records.standing import UNCLEAR_TIME, Standing, standings
from tritonlab.course.records.timestamps import UnclearTimeError, show_duration
from tritonlab.layout import CourseError

NONE = "none"
_LENGTH = re.compile(r"(\d{1,4}(?:\.\d+)?) *(weeks?|w|days?|d|hours?|h|minutes?|min|m) *", re.IGNORECASE)
_UNITS = {"w": timedelta(weeks=1), "d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1)}


def _is_untouched(submission: SubmittedAssignment) -> bool:
    """Whether a gradebook entry holds nothing, or only an extension granted ahead of the work."""
    return submission.timestamp is None and not any(
        any(grade.auto_score is not None or grade.manual_score is not None for grade in notebook.grades)
        or any(comment.manual_comment for comment in notebook.comments)
        for notebook in submission.notebooks
    )


def _withdraw_extension(books: Books, submission: SubmittedAssignment) -> None:
    submission.extension = None
    if _is_untouched(submission):
        books.gradebook.remove_submission(submission.name, submission.student_id)
    books.gradebook.db.commit()


def set_due_date(books: Books, lesson: str, when: str) -> list[str]:
    """Returns the students whose extensions went with a removed due date."""
    time = None if when.lower() == NONE else books.policy.read(when)
    submissions = books.gradebook.assignment_submissions(lesson) if time is None else []
    withdrawn = [submission for submission in submissions if submission.extension]
    students = sorted(submission.student_id for submission in withdrawn)
    for submission in withdrawn:
        _withdraw_extension(books, submission)
    books.gradebook.update_or_create_assignment(lesson, duedate=time)
    return students


def _read_extension(books: Books, text: str, due: datetime) -> timedelta:
    length = text.strip().removeprefix("+")
    if length and not _LENGTH.sub("", length):
        extension = sum(
            (float(n) * _UNITS[unit[0].lower()] for n, unit in _LENGTH.findall(length)), timedelta()
        )
    else:
        try:
            extension = books.policy.read(text) - due
        except UnclearTimeError as error:
            raise CourseError(f"{error} A length such as 2d or 36h also works.") from None
    if extension <= timedelta():
        raise CourseError(
            f"An extension must end after the due date, {books.policy.show(due)}. `{NONE}` withdraws one."
        )
    return extension


def extend(books: Books, lesson: str, student: str, until: str) -> None:
    books.require_student(student, lesson)
    if (due := read_scheme(books.gradebook, lesson).duedate) is None:
        raise CourseError(f"{lesson} has no due date to extend. Set one with `tritonlab due {lesson} WHEN`.")
    gradebook = books.gradebook
    if until.lower() != NONE:
        extension = _read_extension(books, until, due)
        # nbgrader keeps an extension on the submission, which it builds from the lesson's recorded cells.
        ensure_recorded(books, lesson)
        gradebook.update_or_create_student(student)
        gradebook.update_or_create_submission(lesson, student, extension=extension)
    else:
        with suppress(MissingEntry):
            _withdraw_extension(books, gradebook.find_submission(lesson, student))
    if (history := History(books.folder(lesson, student))).extended_until:
        history.note(extended_until=None)


def set_received(books: Books, lesson: str, student: str, when: str) -> datetime:
    books.require_student(student, lesson)
    if not (folder := books.folder(lesson, student)).is_dir():
        raise CourseError(f"{student} has handed in nothing for {lesson}: there is no {folder}.")
    time = books.policy.read(when)
    for member in {student, *History(folder).group}:
        History(books.folder(lesson, member)).set_time(time)
    return time


def _describe_deadline(books: Books, lesson: str) -> Iterator[str]:
    policy = books.policy
    if (due := read_scheme(books.gradebook, lesson).duedate) is None:
        yield f"{lesson} has no due date."
        return
    yield f"{lesson} is due {policy.show(due)}."
    if policy.percent_per_day:
        grace = f", after {show_duration(policy.grace)} of grace" if policy.grace else ""
        yield f"Late work loses {policy.percent_per_day:g}% of the lesson's points for each day begun{grace}."
    elif policy.plugin:
        yield "Late work is penalised by nbgrader's late-submission plugin."
    else:
        yield "Late work loses nothing: c.Tritonlab.late_percent_per_day is not set."


def untimed_work(rows: Iterable[Standing]) -> Iterator[str]:
    for row in (row for row in rows if row.lacks_time):
        lesson, student = row.assignment, row.student_id
        what = (
            f"the latest {lesson} came with no time that can be trusted, and may be later than it says"
            if row.timestamp
            else f"Canvas marks {lesson} LATE but gives no time"
        )
        yield f"{student}: {what}. Record it with `tritonlab received {lesson} {shlex.quote(student)} WHEN`."


def describe_late_work(rows: Collection[Standing]) -> Iterator[str]:
    yield from untimed_work(rows)
    handed_in = [row for row in rows if row.has_files and row.duedate]
    for row in handed_in:
        if row.lapse == UNCLEAR_TIME:
            yield f"{row.student_id}: {row.lapse}. Correct it with `tritonlab received`."
        elif row.lateness:
            cost = (
                f", which costs {row.late_submission_penalty:g} points" if row.late_submission_penalty else ""
            )
            yield f"{row.student_id}: late by {show_duration(row.lateness)}{cost}."
    if untimed := sum(row.timestamp is None and not row.lacks_time for row in handed_in):
        yield f"Submissions with no known time, which count as on time: {untimed}."


def describe_standing(books: Books, lesson: str) -> Iterator[str]:
    rows = standings(books, lesson).values()
    yield from _describe_deadline(books, lesson)
    for row in rows:
        if row.extended_to and row.duedate:
            more = show_duration(row.extended_to - row.duedate)
            yield f"{row.student_id} has {more} more, until {books.policy.show(row.extended_to)}."
    yield from describe_late_work(rows)
