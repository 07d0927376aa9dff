"""Tells from a file's name in an LMS download who handed it in."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from nbgrader.api import Student

from tritonlab.course.records.tables import letters

#: smithjo_LATE_1234_56789_name.ipynb: sortable name, user, upload. Text and links have no upload number.
_AFTER_NAME = (
    r"_(?P<late>LATE_|late_)?(?P<user>\d+)_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))(?P<file>[^/]+)"
)
_CANVAS = re.compile(r"(?P<name>[^/]*?)" + _AFTER_NAME)
#: team_7_105_5004_name.ipynb: a group's name may end in a number, just as a file's may start with one.
_CANVAS_GROUP = re.compile(r"(?P<name>[^/]*?_\d+)" + _AFTER_NAME)
_CANVAS_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?anon_(?P<user>[A-Za-z0-9]{5})_(?P<upload>\d+)_(?P<file>[^/]+)"
)
#: Jo Smith_1234_assignsubmission_file_/name.ipynb, with or without the slash or the last underscore.
#: A group has its own name and number there, and the default group has no number.
_MOODLE = re.compile(r"(?P<name>[^/]*?)(?:_(?P<user>\d+))?_assignsubmission_[a-z]+(?:_/|/|_)(?P<file>.+)")
#: The form in nbgrader's zip_collect manual: title_id_attempt_2026-01-01-10-30-00_name.ipynb.
_ATTEMPT = re.compile(r"(?P<name>[^/]+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})_(?P<file>.+)")


@dataclass(frozen=True)
class Sender:
    source: Literal["Canvas", "Moodle", "id"]
    #: Canvas's user id; Moodle's number for a group, or for a participant in this assignment; or our own id.
    key: str
    name: str = ""

    @property
    def readings(self) -> set[str]:
        """A zip made on Windows may hold Windows-1252 where the format prescribes code page 437."""
        return {letters(self.name), letters(self.name.encode("cp437", "replace").decode("cp1252", "replace"))}

    def is_called(self, name: str) -> bool:
        return letters(name) in self.readings

    def resembles(self, student: Student) -> bool:
        """Either half of the name will do, since people change one."""
        halves = {letters(half or "") for half in (student.first_name, student.last_name)} - {""}
        return any(text.startswith(half) or text.endswith(half) for half in halves for text in self.readings)


def spellings(student: Student) -> set[str]:
    first, last = letters(student.first_name or ""), letters(student.last_name or "")
    return {first + last, last + first} - {""}


@dataclass(frozen=True)
class _Known:
    ids: set[str]
    by_canvas_id: dict[str, Student]
    #: The numbers that the instructor has named students for.
    given: Collection[str]
    groups: Collection[str]


@dataclass(frozen=True)
class Claim:
    sender: Sender
    file: PurePosixPath
    upload: int | None = None
    marked_late: bool = False
    time: str = ""


def _moodle_claim(name: str, known: _Known) -> Claim | None:
    if not (found := _MOODLE.fullmatch(name)):
        return None
    return Claim(Sender("Moodle", found["user"] or "", found["name"]), PurePosixPath(found["file"]))


def _attempt_claim(name: str, known: _Known) -> Claim | None:
    if not (found := _ATTEMPT.fullmatch(name)):
        return None
    words = found["name"].split("_")
    endings = ["_".join(words[start:]) for start in range(len(words))]
    student = next((ending for ending in endings if ending in known.ids), words[-1])
    return Claim(Sender("id", student), PurePosixPath(found["file"]), time=found["time"])


def _canvas_claim(name: str, known: _Known) -> Claim | None:
    if not (found := _CANVAS_ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name)):
        return None
    sender = Sender("Canvas", found["user"], found.groupdict().get("name", ""))
    group, user = _CANVAS_GROUP.fullmatch(name), known.by_canvas_id.get(sender.key)
    # No id of Canvas's starts with a 0, but many a file's name does.
    is_doubtful = (
        group
        and group["name"] == f"{sender.name}_{sender.key}"
        and not (group["upload"] or "").startswith("0")
    )
    if group and is_doubtful:
        is_own_name = user and sender.is_called(f"{user.last_name} {user.first_name}")
        is_member = group["user"] in known.by_canvas_id or group["user"] in known.given
        is_not_theirs = (
            user and spellings(user) and not sender.resembles(user) and sender.key not in known.given
        )
        if (is_member and not is_own_name) or (
            is_not_theirs and not any(map(sender.is_called, known.groups))
        ):
            found, sender = group, Sender("Canvas", group["user"], group["name"])
    return Claim(sender, PurePosixPath(found["file"]), int(found["upload"] or 0) or None, bool(found["late"]))


def _folder_claim(name: str, known: _Known) -> Claim | None:
    folder, slash, inside = name.partition("/")
    student = folder if slash else PurePosixPath(name).stem
    return Claim(Sender("id", student), PurePosixPath(inside or name)) if student in known.ids else None


def read_claims(
    paths: Sequence[PurePosixPath], roster: Sequence[Student], given: Collection[str], groups: Collection[str]
) -> list[Claim | None]:
    """Students choose part of each name, and could make it look like another layout's or another person's.

    So the layout that fits most files is tried first, and the outermost name that fits it decides.
    """
    known = _Known(
        {one.id for one in roster}, {one.lms_user_id: one for one in roster if one.lms_user_id}, given, groups
    )

    def outermost(path: PurePosixPath, layout: Callable[[str, _Known], Claim | None]) -> Claim | None:
        claims = (layout("/".join(path.parts[depth:]), known) for depth in range(len(path.parts)))
        claim = next(filter(None, claims), None)
        return claim if claim and claim.file.parts and not {"..", "/"} & set(claim.file.parts) else None

    layouts = (_moodle_claim, _attempt_claim, _folder_claim, _canvas_claim)
    readings = [[outermost(path, layout) for path in paths] for layout in layouts]
    readings.sort(key=lambda claims: sum(claim is None for claim in claims))
    return [next(filter(None, claims), None) for claims in zip(*readings, strict=True)]
