"""Collects a lesson into `submitted/`. `inbound` or `downloads` stages the work first."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from nbgrader.api import Student

from tritonlab.answers.notebooks import UnreadableFileError
from tritonlab.course.collecting.unpacking import Member, Unpacker
from tritonlab.course.collecting.worksheet import keep_worksheet
from tritonlab.course.lock import sole_writer
from tritonlab.course.records import intake
from tritonlab.course.records.books import Books
from tritonlab.course.records.deadlines import describe_late_work
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.entries import read_scheme
from tritonlab.course.records.history import Change, History, Version
from tritonlab.course.records.standing import standings
from tritonlab.course.records.tables import Table
from tritonlab.course.records.timestamps import UnclearTimeError, read_timestamp
from tritonlab.layout import CourseError

NO_NOTEBOOK = "It holds no notebook."
_SCRATCH_PREFIX = ".collecting-"
_CHANGES: dict[Change, str] = {
    "new": "collected",
    "replaced": "resubmitted",
    "retimed": "same files, new time",
    "unchanged": "unchanged",
    "older": "older than the version already collected, which stays unless you pass --force",
    "late": "came after the due date, so the version that was on time stays",
    "draft": "a draft that was not submitted, and is left out unless you pass --drafts",
}


@dataclass
class Collection:
    changes: dict[str, Change] = field(default_factory=dict)
    #: What the instructor should know about each student, and about the class.
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    remarks: list[str] = field(default_factory=list)
    #: Each file that was not collected, with why.
    left_out: list[tuple[str, str]] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for student, change in sorted(self.changes.items()):
            if change != "unchanged" or self.notes[student]:
                yield "; ".join([f"{student}: {_CHANGES[change]}", *self.notes[student]])
        for name, why in self.left_out:
            yield f"Not collected: {name}: {why.rstrip('.')}."
        counts = [f"{number} {change}" for change, number in sorted(Counter(self.changes.values()).items())]
        yield f"Submissions: {', '.join(counts) or 'none'}. Files not collected: {len(self.left_out)}."
        yield from self.remarks


class Collector:
    """Unpacks everything into a scratch folder first, so that a refusal changes nothing."""

    def __init__(
        self, books: Books, lesson: str, scratch: Path, *, force: bool, before_duedate: bool
    ) -> None:
        self.books, self.lesson, self.force = books, lesson, force
        self.result = Collection()
        self.unpacker = Unpacker(self.result.left_out)
        self.versions: list[Version] = []
        #: The LMS's extension, or its lack of one, for each student of whom it tells.
        self.extensions: dict[str, datetime | None] = {}
        #: Asking also records what older scores rest on, while those files are still in place.
        self.before = standings(books, lesson, with_dropped=True)
        self.duedate = read_scheme(books.gradebook, lesson).duedate
        self.before_duedate = before_duedate or books.directory.config.ExchangeCollect.get(
            "before_duedate", False
        )
        #: Students who hold work that was matched to them by name or by hand, and is now shown to be another's.
        self.disproved: set[str] = set()
        #: Those who hold a group's work, and are no longer among its members.
        self.ungrouped: set[str] = set()
        #: Moodle's, to keep once the work is in place.
        self.worksheet: Table | None = None
        self._folders = (scratch / str(number) for number in count())

    def unpack(self, version: Version, members: list[Member] | Path) -> Version:
        """A path is that of files which are unpacked already, for another member of the group."""
        version.folder = next(self._folders)
        if isinstance(members, Path):
            shutil.copytree(members, version.folder)
        else:
            self.unpacker.unpack(members, version.folder)
        version.fault = self.why_not_this_lesson(version.folder)
        return version

    def deadline(self, student: str) -> datetime | None:
        """That by which to choose among their versions, if any."""
        if not self.before_duedate:
            return None
        extended = self.before[student].extended_to if student in self.before else None
        # Canvas says what is late even if there is no due date here.
        return max(filter(None, [self.duedate or datetime.max, extended, self.extensions.get(student)]))

    def why_not_this_lesson(self, folder: Path) -> str:
        """A notebook that is torn may well be this lesson's."""
        if not any(".ipynb" in path.name.lower() for path in folder.rglob("*")):
            return NO_NOTEBOOK
        try:
            intake.choose(folder, self.lesson, intake.released_notebook(self.books.course, self.lesson))
        except intake.OtherWorkError as error:
            return str(error)
        except UnreadableFileError:
            pass
        return ""

    def install(self) -> Collection:
        books, result = self.books, self.result
        roster = {student.id for student in books.gradebook.students}
        students = {version.student for version in self.versions}
        histories = {
            name: History(books.folder(self.lesson, name))
            for name in {*students, *self.extensions, *self.disproved, *self.ungrouped}
        }
        for student in sorted(students - roster):
            books.gradebook.db.add(Student(id=student))
            if roster:
                result.notes[student].append("was not on the roster, and has been added")
        books.gradebook.db.commit()
        for student in sorted(students & dropped(books.gradebook)):
            result.notes[student].append("has been dropped, so the work is kept but not graded")
        for student in sorted(self.ungrouped):
            histories[student].note(address=None)
            if student not in students:
                result.remarks.append(
                    f"{student} is not in their group this time, and keeps its earlier work."
                )
        for student in sorted(self.disproved):
            how = "name" if histories[student].guessed_from else "number"
            place = histories[student].disown().relative_to(books.submitted.parent)
            result.remarks.append(
                f"{student}: the work that was matched by {how} is someone else's. It is now in {place}."
            )
        for student, until in self.extensions.items():
            if histories[student].extended_until != until:
                histories[student].note(extended_until=until)
                if until:
                    result.remarks.append(f"{student} has an extension until {books.policy.show(until)}.")
        # Newest first, so that a student's earlier attempts go straight to their history.
        for version in sorted(
            self.versions,
            key=lambda v: (not v.fault, v.time or datetime.min, v.upload or 0),
            reverse=True,
        ):
            self._install(version, histories[version.student])
            histories[version.student].follow(version.address)
        if self.worksheet:
            keep_worksheet(books.course, self.lesson, self.worksheet)
        rows = standings(books, self.lesson).values()
        if self.unpacker.clutter:
            result.remarks.append(
                f"System files passed over, such as __MACOSX and checkpoints: {self.unpacker.clutter}."
            )
        if missing := [row.student_id for row in rows if not row.has_files]:
            result.remarks.append(f"Nothing from: {', '.join(missing)}.")
        result.remarks += describe_late_work(rows)
        return result

    def _current_time(self, history: History) -> datetime | None:
        try:
            return read_timestamp(history.current, self.books.policy.local_zones)
        except UnclearTimeError:
            return None

    def _install(self, version: Version, history: History) -> None:
        student, result, fault = version.student, self.result, version.fault
        notes, is_first = result.notes[student], student not in result.changes
        if fault and history.current.is_dir():
            is_empty = not any(version.folder.iterdir())
            if is_empty or not self.why_not_this_lesson(history.current):
                result.left_out += [(version.label, fault)] * (not is_empty)
                notes.append("none of the new files could be collected, so the earlier submission stays")
                result.changes.setdefault(student, "unchanged")
                return
        change, shelved = history.add(
            version,
            self._current_time(history),
            force=self.force and is_first,
            deadline=self.deadline(student),
        )
        if shelved:
            which = "earlier" if change in ("replaced", "older") else "other"
            notes.append(f"the {which} version is in {shelved.relative_to(self.books.submitted.parent)}")
        if is_first or change == "replaced":
            result.changes[student] = change
        by_hand = self.before[student].entry.by_hand if student in self.before else {}
        if change == "replaced" and any(work.has_points for work in by_hand.values()):
            notes.append("keeps manual grades only for answers that have not changed")
        if is_first and fault and change != "draft":
            notes.append(
                "handed in no notebook that could be collected" if fault == NO_NOTEBOOK else fault.rstrip(".")
            )
        kept = self._current_time(history) if is_first and change in ("unchanged", "replaced") else None
        if kept and version.time and kept < version.time:
            notes.append(f"keeps the earlier time of the same work, {self.books.policy.show(kept)}")


@contextmanager
def collecting(
    books: Books, lesson: str, *, force: bool = False, before_duedate: bool = False
) -> Iterator[Collector]:
    with sole_writer(books.course):
        is_first = not books.submitted.exists()
        for left_by_a_kill in books.submitted.glob(f"{_SCRATCH_PREFIX}*"):
            shutil.rmtree(left_by_a_kill)
        books.submitted.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=books.submitted) as scratch:
                yield Collector(books, lesson, Path(scratch), force=force, before_duedate=before_duedate)
        except CourseError:
            if is_first and not any(books.submitted.iterdir()):
                books.submitted.rmdir()
            raise
