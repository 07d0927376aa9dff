"""Stages the submissions in nbgrader's exchange."""

import getpass
import os
import pwd
import re
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

from tritonlab.course.collecting.collector import Collector
from tritonlab.course.collecting.unpacking import ArchiveError, Member, Unpacker, list_folder
from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.course.records.books import Books
from tritonlab.course.records.history import Version, digest_work
from tritonlab.course.records.roster import id_fault
from tritonlab.course.records.timestamps import UnclearTimeError, read_time
from tritonlab.layout import CourseError

#: Enough to copy a submission, and for a file server's clock to be a little out.
_TIME_TO_SEND = timedelta(minutes=5)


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
    members = list_folder(attempt)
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
