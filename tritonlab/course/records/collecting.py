"""Collects a lesson into `submitted/`. Its source is nbgrader's exchange, or one of the `downloads`."""

import getpass
import os
import pwd
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from nbgrader.api import Student

from tritonlab.answers.answer_file import UnreadableFileError
from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.course.lock import sole_writer
from tritonlab.course.marking import intake
from tritonlab.course.records.books import Books
from tritonlab.course.records.deadlines import describe_late_work, due_date
from tritonlab.course.records.entries import HandWork
from tritonlab.course.records.history import Change, History, Version, digest_work
from tritonlab.course.records.roster import id_fault
from tritonlab.course.records.standing import standings
from tritonlab.course.records.timestamps import UnclearTimeError, read_time, read_timestamp
from tritonlab.course.records.unpacking import STUDENT_LIMITS, ArchiveError, Member, Unpacker, list_folder
from tritonlab.layout import CourseError

NO_NOTEBOOK = "It holds no notebook."
_SCRATCH_PREFIX = ".collecting-"
#: Enough to copy a submission, and for a file server's clock to be a little out.
_TIME_TO_SEND = timedelta(minutes=5)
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
        self.before = standings(books, lesson)
        self.duedate = due_date(books, lesson)
        self.before_duedate = before_duedate or books.directory.config.ExchangeCollect.get(
            "before_duedate", False
        )
        #: Students who hold work that was matched to them by name, and is now shown to be another's.
        self.disproved: set[str] = set()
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
            for name in {*students, *self.extensions, *self.disproved}
        }
        for student in sorted(students - roster):
            books.gradebook.db.add(Student(id=student))
            if roster:
                result.notes[student].append("was not on the roster, and has been added")
        books.gradebook.db.commit()
        for student in sorted(self.disproved):
            place = histories[student].disown().relative_to(books.submitted.parent)
            result.remarks.append(
                f"{student}: the work that was matched by name is someone else's. It is now in {place}."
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
        rows = standings(books, self.lesson).values()
        if self.unpacker.clutter:
            result.remarks.append(
                f"System files passed over, such as __MACOSX and checkpoints: {self.unpacker.clutter}."
            )
        if missing := [row.student_id for row in rows if not row.has_files]:
            result.remarks.append(f"Nothing from: {', '.join(missing)}.")
        result.remarks += describe_late_work(rows)
        return result

    def _hand_work(self, student: str) -> Iterable[HandWork]:
        return self.before[student].entry.by_hand.values() if student in self.before else []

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
        if change == "replaced" and any(work.has_points for work in self._hand_work(student)):
            notes.append("keeps manual grades only for answers that have not changed")
        if is_first and fault and change != "draft":
            notes.append(
                "handed in no notebook that could be collected" if fault == NO_NOTEBOOK else fault.rstrip(".")
            )
        kept = self._current_time(history) if is_first and change in ("unchanged", "replaced") else None
        if kept and version.time and kept < version.time:
            notes.append(f"keeps the earlier time of the same work, {self.books.policy.show(kept)}")


@contextmanager
def collector(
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


def _other_owner(books: Books, student: str, attempt: Path) -> str:
    """The account that made a folder in the exchange, unless it is the student's. Anyone can name it as they like."""
    if not books.directory.config.ExchangeCollect.get("check_owner", True):
        return ""
    try:
        owner = pwd.getpwuid(attempt.stat().st_uid).pw_name
    except KeyError:
        owner = "an unknown account"
    return "" if owner == student else owner


def _altered_at(attempt: Path, time: datetime) -> datetime | None:
    """A sender can rename or edit their folder later, but cannot set the time at which that happened."""
    if attempt.stat().st_uid == os.geteuid():  # The instructor's own copy, whose times say nothing.
        return None
    seconds = max(path.lstat().st_ctime for path in (attempt, *attempt.rglob("*")))
    changed = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    return changed if changed > time + _TIME_TO_SEND else None


def _files_in(attempt: Path) -> list[Member]:
    members = list_folder(attempt, STUDENT_LIMITS)
    return [replace(m, label=f"{attempt.name}/{m.label}") for m in members if m.label != TIMESTAMP_FILE]


def _first_sent(version: Version, earlier: list[tuple[datetime, Path]]) -> datetime | None:
    work = digest_work(version.folder)
    for time, path in earlier:
        with tempfile.TemporaryDirectory(dir=version.folder.parent) as copy, suppress(ArchiveError):
            Unpacker().unpack(_files_in(path), Path(copy))
            if digest_work(Path(copy)) == work and not _altered_at(path, time):
                return time
    return None


def _stage_attempts(collector: Collector, student: str, attempts: list[tuple[datetime, Path]]) -> None:
    result, deadline = collector.result, collector.deadline(student) or datetime.max
    on_time = [attempt for attempt in attempts if attempt[0] <= deadline]
    # The latest, unless it is no notebook of this lesson's and an earlier one is.
    faulty: list[tuple[Version, datetime, Path]] = []
    for time, path in sorted(on_time or attempts, reverse=True):
        try:
            members = _files_in(path)
        except ArchiveError as error:
            result.left_out.append((path.name, str(error)))
            members = []
        version = collector.unpack(Version(student, path, path.name, time), members)
        if not version.fault:
            result.left_out += [(one.label, one.fault) for one, *_ in faulty]
            break
        faulty.append((version, time, path))
    else:
        version, time, path = faulty[0]
    collector.versions.append(version)
    version.first_time = _first_sent(version, sorted(attempt for attempt in attempts if attempt[0] < time))
    if any(version.folder.iterdir()) and (changed := _altered_at(path, time)):
        version.is_altered = True
        when = collector.books.policy.show(changed)
        result.notes[student].append(f"was changed in the exchange on {when}, after the time in its name")
    if len(attempts) > 1:
        which = "the latest" if (time, path) == max(attempts) else "an earlier one"
        result.notes[student].append(f"{which} of {len(attempts)} submissions in the exchange")
    if owner := _other_owner(collector.books, student, path):
        result.notes[student].append(f"was submitted from another account, {owner}")


def stage_exchange(collector: Collector, root: str = "", *, students: str = "*", update: bool = True) -> None:
    """One submission a student. The exchange keeps the others."""
    books, lesson, result = collector.books, collector.lesson, collector.result
    inbound = Path(root or books.directory.config.Exchange.root, books.directory.course_id, "inbound")
    if not inbound.is_dir():
        raise CourseError(
            f"There is no exchange at {inbound}. `nbgrader release_assignment {lesson}` opens it. "
            f"To collect from Canvas or Moodle, give the zip: `tritonlab collect {lesson} ZIP`."
        )
    lessons, sent = books.course.lessons(books.course.source), defaultdict(list)
    names = {*collector.before, *(path.name.partition("+")[0] for path in inbound.iterdir())}
    classmates = names - {"", getpass.getuser()}
    # The time may hold a plus sign of its own.
    layout = re.compile(rf"(.*)\+{re.escape(lesson)}\+(.*?)(\+[\w=-]{{12}})?")
    for path in sorted(inbound.iterdir()):
        if not (found := layout.fullmatch(path.name)):
            if not any(f"+{other}+" in path.name for other in lessons):
                result.left_out.append((path.name, "its name is not STUDENT+LESSON+TIME"))
        elif fault := id_fault(found[1]):
            result.left_out.append((path.name, f"the student id {fault}"))
        elif path.is_symlink() or not path.is_dir():
            result.left_out.append((path.name, "it is not a plain folder"))
        elif (owner := _other_owner(books, found[1], path)) in classmates:
            result.left_out.append((path.name, f"it was sent from the account of another student, {owner}"))
        elif fnmatchcase(found[1], students):
            try:
                sent[found[1]].append((read_time(found[2], UTC, books.policy.local_zones), path))
            except UnclearTimeError as error:
                result.left_out.append((path.name, str(error)))
    for student, attempts in sent.items():
        if update or collector.before_duedate or not books.folder(lesson, student).is_dir():
            _stage_attempts(collector, student, attempts)
        else:
            result.remarks.append(f"{student} was collected before. --update takes a newer version.")
