"""Stages the submissions in a zip from Canvas, Moodle or the instructor."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from tritonlab.course.collecting.collector import NO_NOTEBOOK, Collector
from tritonlab.course.collecting.lms_names import Claim, Sender, read_claims
from tritonlab.course.collecting.matching import Matches, match_senders
from tritonlab.course.collecting.unpacking import CLASS_LIMITS, ArchiveError, Member, open_zip
from tritonlab.course.collecting.worksheet import Participant, Worksheet, read_groups, read_worksheet
from tritonlab.course.records.history import Address, History, Version
from tritonlab.course.records.timestamps import RepeatedTimeError, UnclearTimeError
from tritonlab.layout import CourseError

Attempts = dict[tuple[Sender, str], list[tuple[Claim, Member]]]


def _attempts(
    collector: Collector, members: list[Member], given: Mapping[str, list[str]], sheet: Worksheet
) -> Attempts:
    """The files, by their sender and the time in their names."""
    files = [member for member in members if member.fault or not member.is_clutter]
    collector.unpacker.clutter += len(members) - len(files)
    claims = read_claims(
        [member.path for member in files],
        collector.books.gradebook.students,
        given.keys(),
        sheet.groups.keys(),
    )
    attempts: Attempts = defaultdict(list)
    for member, claim in zip(files, claims, strict=True):
        if claim:
            attempts[claim.sender, claim.time].append((claim, replace(member, path=claim.file)))
        else:
            why = "its name is neither Canvas's nor Moodle's, and no folder above it is a student's id"
            collector.result.left_out.append((member.label, member.fault or why))
    return attempts


def _read_time(
    collector: Collector, student: str, text: str, *, is_deadline: bool = False
) -> datetime | None:
    """An LMS gives no offset. In the hour that clocks repeat, the student gets the benefit of the doubt."""
    try:
        return collector.books.policy.read(text) if text else None
    except RepeatedTimeError as error:
        which = "later" if is_deadline else "earlier"
        collector.result.notes[student].append(f"clocks show {text} twice, and it is taken as the {which}")
        return error.readings[is_deadline]


def _address(claims: list[Claim]) -> Address | None:
    """Canvas names feedback after the file whose number it carries, so that is the notebook if there is one."""
    claim = max(claims, key=lambda one: [one.file.suffix.lower() == kind for kind in (".ipynb", ".zip")])
    sender = claim.sender
    if sender.source == "Canvas" and claim.upload:
        return Address("Canvas", sender.key, sender.name, claim.upload, claim.file.name)
    return Address("Moodle", sender.key, sender.name) if sender.source == "Moodle" and sender.key else None


def _stage_attempt(
    collector: Collector,
    files: list[tuple[Claim, Member]],
    rows: Mapping[str, Participant],
    group: list[str],
    drafts: bool,
    is_guess: bool,
) -> None:
    """`rows` has each student whose work it is."""
    claims, source = [claim for claim, _ in files], [member for _, member in files]
    staged: Path | None = None
    for student, row in rows.items():
        version = Version(
            student, Path(), source[0].label, _read_time(collector, student, claims[0].time or row.time),
            upload=max(claim.upload or 0 for claim in claims) or None,
            marked_late=any(claim.marked_late for claim in claims),
            is_draft=False if drafts else row.is_draft,
            group=group if len(group) > 1 else [],
            guessed_from=claims[0].sender.key if is_guess else None, address=_address(claims),
        )  # fmt: skip
        if row.status:
            collector.extensions[student] = _read_time(collector, student, row.extension, is_deadline=True)
        staged = collector.unpack(version, staged or source).folder
        collector.versions.append(version)


def _stage(
    collector: Collector, attempts: Attempts, matches: Matches, sheet: Worksheet, drafts: bool
) -> None:
    result, first_sender, unclear = collector.result, dict[str, str](), []
    for (sender, _), files in attempts.items():
        if sender in matches.passed_over:
            result.remarks.append(f"Passed over Canvas's Test Student: {files[0][1].label}.")
        elif sender in matches.doubts:
            result.left_out += [(member.label, matches.doubts[sender]) for _, member in files]
        else:
            students = matches.students[sender]
            for student in students:
                if (other := first_sender.setdefault(student, sender.key)) != sender.key:
                    raise CourseError(
                        f"Both {other} and {sender.key} in the zip would be {student}. Nothing was collected."
                    )
            try:
                rows = {one: sheet.row_for(one, sender) for one in students}
                group = sorted({*students, *sheet.group_of(sender)})
                _stage_attempt(collector, files, rows, group, drafts, sender in matches.guesses)
            except UnclearTimeError as error:
                unclear.append(f"{students[0]}: {error}")
                result.left_out += [(member.label, str(error)) for _, member in files]
    if unclear and not collector.versions:
        raise CourseError(f"Nothing was collected. {unclear[0]}")
    for student, note in matches.notes.items():
        result.notes[student].append(note)


def _apply_worksheet(
    collector: Collector, sheet: Worksheet, matches: Matches, histories: Mapping[str, History]
) -> None:
    """What it says of students who have no files in this zip."""
    # Those whom the worksheet or the instructor has identified, as one of the students or as none.
    senders = {s.key: list[str]() for s in matches.doubts if sheet.row_of(s)} | {
        s.key: students for s, students in matches.students.items() if s not in matches.guesses
    }
    owners: dict[tuple[str, str], list[str]] = {
        (s.source, s.key): students for s, students in matches.students.items() if s not in matches.guesses
    }
    for student, history in histories.items():
        if history.guessed_from and student not in senders.get(history.guessed_from, [student]):
            collector.disproved.add(student)
        address = history.address if history.current.is_dir() else None
        if address and student not in owners.get((address.lms, address.key), [student]):
            (collector.ungrouped if history.group else collector.disproved).add(student)
        if (row := sheet.by_student.get(student)) and row.status and student not in collector.extensions:
            try:
                collector.extensions[student] = _read_time(
                    collector, student, row.extension, is_deadline=True
                )
            except UnclearTimeError as error:
                collector.result.left_out.append((f"the extension of {student}", str(error)))


def _refuse_another_lesson(collector: Collector) -> None:
    others = [version for version in collector.versions if version.fault not in ("", NO_NOTEBOOK)]
    ours = sum(not version.fault for version in collector.versions)
    if len(others) > ours:
        raise ArchiveError(
            f"{len(others)} of its {len(others) + ours} submissions are not {collector.lesson}, so it seems to be "
            f"another lesson's. From {others[0].student}, {others[0].fault.rstrip('.')}"
        )
    if collector.versions and not ours and not collector.result.left_out:
        raise ArchiveError("it holds no notebook, so it seems to be another assignment's")


def stage_zip(
    collector: Collector,
    path: Path,
    given: Mapping[str, list[str]],
    worksheet: Path | None,
    groups: Path | None,
    *,
    drafts: bool,
) -> None:
    """`given` names the students behind a Canvas user id, or a Moodle participant's or group's number."""
    if not path.is_file():
        raise CourseError(
            f"{path} is a folder: zip it first." if path.is_dir() else f"There is no file {path}."
        )
    for student in (student for students in given.values() for student in students):
        collector.books.require_student(student, collector.lesson)
    try:
        with open_zip(path, CLASS_LIMITS) as members:
            if not members:
                raise ArchiveError("it is empty")
            if not (roster := collector.books.gradebook.students):
                raise ArchiveError("there is no roster to match it with. Run `tritonlab roster FILE` first")
            sheet = read_worksheet(worksheet, roster) if worksheet else Worksheet()
            sheet.groups |= read_groups(groups, roster) if groups else {}
            collector.unpacker.room -= sum(member.size for member in members)
            attempts = _attempts(collector, members, given, sheet)
            senders = list(dict.fromkeys(sender for sender, _ in attempts))
            if strange := given.keys() - {sender.key for sender in senders}:
                raise CourseError(
                    f"--match names {min(strange)}, but no file in the zip comes from that number."
                )
            histories = {one.id: History(collector.books.folder(collector.lesson, one.id)) for one in roster}
            sheet.earlier_groups = {student: history.group for student, history in histories.items()}
            matches = match_senders(senders, roster, given, sheet)
            if sheet.rows and not matches.students and not any(map(sheet.row_of, senders)):
                raise CourseError(
                    "The worksheet has none of this zip's participants or groups. Is it another assignment's?"
                )
            _stage(collector, attempts, matches, sheet, drafts)
            _refuse_another_lesson(collector)
            _apply_worksheet(collector, sheet, matches, histories)
            collector.worksheet = sheet.table
    except ArchiveError as error:
        raise CourseError(f"Nothing was collected from {path}: {error}.") from None
