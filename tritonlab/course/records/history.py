"""Puts a submission in place, and keeps every version that it replaces."""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal

from tritonlab.answers.notebooks import UnreadableFileError, read_cells
from tritonlab.course.digests import TIMESTAMP_FILE, digest, digest_file, digest_students_file, students_files
from tritonlab.course.records.books import read_record
from tritonlab.course.records.timestamps import write_timestamp
from tritonlab.files import write_whole

_FORMAT = 1
Change = Literal["new", "replaced", "unchanged", "retimed", "older", "late", "draft"]


@dataclass(frozen=True)
class Address:
    """The sender, as an LMS's download names them. Feedback goes back under the same numbers."""

    lms: str
    key: str
    #: Empty if Canvas grades anonymously.
    name: str
    #: Canvas's number for one of the files, and that file's name.
    upload: int | None = None
    file: str = ""


@dataclass
class Version:
    """One hand-in, unpacked in a scratch folder."""

    student: str
    folder: Path
    #: Where it came from, for messages.
    label: str = ""
    time: datetime | None = None
    #: Canvas numbers uploads in order, which tells the newer of two versions that have no time.
    upload: int | None = None
    marked_late: bool = False
    #: When the source shows that the same work was first sent.
    first_time: datetime | None = None
    #: None where the source does not say.
    is_draft: bool | None = None
    group: list[str] = field(default_factory=list)
    #: The sender's number, if only their name ties them to the student.
    guessed_from: str | None = None
    #: The sender changed the files after `time`, or wrote an earlier one than the true one.
    is_altered: bool = False
    #: Why the files are not this lesson's work, if so.
    fault: str = ""
    address: Address | None = None


def _digest_bytes(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / TIMESTAMP_FILE:
            whole.update(bytes(path.relative_to(folder)) + bytes.fromhex(digest_file(path)))
    return whole.hexdigest()


def digest_work(folder: Path) -> str:
    """The same for a notebook that was run again, or that the LMS renamed for being sent again."""

    def content(path: Path) -> str:
        if path.suffix.lower() == ".ipynb":
            with contextlib.suppress(UnreadableFileError):
                return digest([(cell.text, cell.is_code) for cell in read_cells(path)])
        return digest_students_file(path)

    # A student's zip lies beside what was unpacked from it.
    return digest(sorted(content(path) for path in students_files(folder) if path.suffix.lower() != ".zip"))


def _from_iso(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class History:
    """Lies beside `submitted/STUDENT/LESSON`, under a dot so that nbgrader takes it for no lesson."""

    def __init__(self, current: Path) -> None:
        self.current = current
        self.folder = current.parent / ".history" / current.name
        self._file = self.folder / "collected.json"
        self._record = read_record(self._file, _FORMAT, "Deleting it loses no work.")
        incoming = self._record.pop("incoming", None)
        #: A `collect` was killed just after it had put these files in place.
        self._is_unannounced = (
            bool(incoming) and current.is_dir() and incoming["digest"] == _digest_bytes(current)
        )
        self._record |= incoming if self._is_unannounced else {}

    def _time(self, name: str) -> datetime | None:
        return _from_iso(self._record.get(name))

    @property
    def group(self) -> list[str]:
        """All who handed in the current version together, if there are several."""
        return list(self._record.get("group", []))

    @property
    def was_collected(self) -> bool:
        return "digest" in self._record

    @property
    def guessed_from(self) -> str | None:
        return self._record.get("guessed_from") if self.current.is_dir() else None

    @property
    def address(self) -> Address | None:
        """Of whoever sent the current version."""
        return Address(**self._record["address"]) if self._record.get("address") else None

    @property
    def upload_without_address(self) -> int | None:
        return None if "address" in self._record else self._record.get("upload")

    def follow(self, address: Address | None) -> None:
        """Canvas takes feedback only on a sender's latest upload, even if an earlier one is graded."""
        known = self.address
        if known and address and address.key == known.key and (address.upload or 0) > (known.upload or 0):
            self.note(address=asdict(address))

    @property
    def extended_until(self) -> datetime | None:
        """By the LMS, whose extension is a time. There may be no due date yet to add a length to."""
        return self._time("extended_until")

    def lacks_time(self, stamp: datetime | None) -> bool:
        """Whether the work may be later than its timestamp, or is known to be late and has none."""
        if stamp is None:
            return bool(self._record.get("marked_late"))
        is_on_time_in_canvas = self._record.get("upload") and not self._record.get("marked_late")
        return stamp == self._time("not_before") and not is_on_time_in_canvas

    def note(self, **fields: Any) -> None:
        text = json.dumps(self._record | fields, default=datetime.isoformat)
        write_whole(self._file, text)
        self._record = json.loads(text)
        self._record.pop("incoming", None)

    def set_time(self, time: datetime) -> None:
        if self.current.is_dir():
            write_timestamp(self.current, time)
            if self._record.get("not_before"):
                self.note(not_before=None)

    def _shelve(self, folder: Path) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return folder.rename(next(path for n in count(1) if not (path := self.folder / str(n)).exists()))

    def disown(self) -> Path:
        """For work that turns out to be someone else's. Returns where it was put."""
        shelved, self._record = self._shelve(self.current), {"format": _FORMAT}
        self.note(digest=None)
        return shelved

    def _set_aside(self, version: Version, files: str) -> Path:
        if kept := next((path for path in self.folder.glob("[0-9]*") if _digest_bytes(path) == files), None):
            return kept
        if version.time:
            write_timestamp(version.folder, version.time)
        return self._shelve(version.folder)

    def _as_first_sent(self, version: Version, work: str, stamp: datetime | None) -> Version:
        """Sending the same work again does not make it later. `stamp` is the current version's, if it is sure."""
        sent = self._record.setdefault("sent", {})
        if self.current.is_dir():
            known = {
                "upload": self._record.get("upload"),
                "marked_late": self._record.get("marked_late", False),
            }
            sent.setdefault(digest_work(self.current), known)["time"] = stamp and stamp.isoformat()
        first = sent.setdefault(work, {"upload": version.upload, "marked_late": version.marked_late})
        if first["upload"] == version.upload:  # Canvas has judged one upload twice, by two due dates.
            first["marked_late"] = version.marked_late
        time = min(
            filter(None, [version.time, version.first_time, _from_iso(first.get("time"))]), default=None
        )
        first["time"] = time and time.isoformat()
        return replace(version, time=time, marked_late=version.marked_late and first["marked_late"])

    def _why_not(
        self, version: Version, first: Version, stamp: datetime | None, deadline: datetime | None
    ) -> Change | None:
        """Why the current version stays. With a `deadline`, one that is on time comes before any that is not."""
        if deadline:
            is_late = first.time > deadline if first.time else first.marked_late
            was_late = self.lacks_time(stamp) or bool(stamp and stamp > deadline)
            if is_late != was_late:
                return "late" if is_late else None
        if version.upload and self._record.get("upload"):
            return "older" if version.upload < self._record["upload"] else None
        time, latest = version.time or first.time, self._time("time") or stamp
        return "older" if time and latest and time < latest else None

    def _pass_over_draft(self, files: str, stamp: datetime | None) -> tuple[Change, Path | None]:
        # With no time, it was collected from a zip that came without its worksheet.
        is_in_place = self.current.is_dir() and files == self._record.get("digest")
        shelved = (
            self._shelve(self.current) if is_in_place and (stamp is None or self.lacks_time(stamp)) else None
        )
        self.note(draft=files)
        return "draft", shelved

    def _keep(self, fields: dict[str, Any], time: datetime | None, force: bool) -> Change:
        """For the files that are in place already. `time` is a new one for them."""
        if time:
            self.set_time(time)
        if not force:  # These two put versions in order, so they are those of the latest sending.
            fields["time"] = max(filter(None, [fields["time"], self._time("time")]), default=None)
            fields["upload"] = max(filter(None, [fields["upload"], self._record.get("upload")]), default=None)
        known, new = self._record.get("address"), fields.pop("address")
        if new and not (known and known["key"] == new["key"] and known["upload"]):
            fields["address"] = new
        self.note(**fields | {"group": fields["group"] or self.group})
        return "replaced" if self._is_unannounced else "retimed" if time else "unchanged"

    def _put_in_place(self, first: Version, fields: dict[str, Any], stamp: datetime | None) -> Path | None:
        # New work that comes with no time is no earlier than what it replaces.
        fields["not_before"] = None if first.time else stamp
        if time := first.time or stamp:
            write_timestamp(first.folder, time)
        self.note(incoming=fields)
        shelved = self._shelve(self.current) if self.current.is_dir() else None
        first.folder.rename(self.current)
        self.note(**fields)
        return shelved

    def _is_in_place(self, files: str, force: bool) -> bool:
        # Going by what was collected keeps the instructor's repairs to the files and to their time.
        as_collected = files == self._record.get("digest") and not force
        return self.current.is_dir() and (as_collected or files == _digest_bytes(self.current))

    def _time_of_other_files(self, files: str, is_in_place: bool) -> datetime | None:
        """A time that these files cannot have. If they come with it, the worksheet is older than the zip."""
        if is_in_place:
            return self._time("not_before")
        return None if files == self._record.get("digest") else self._time("time")

    def _with_trusted_times(self, version: Version, is_in_place: bool, sure: datetime | None) -> Version:
        if is_in_place and sure and version.time == self._time("time"):
            # The same sending, collected once more. Its time may have been corrected since.
            return replace(version, time=None, first_time=None)
        return replace(version, time=None) if version.is_altered and not is_in_place else version

    def _fields(self, version: Version, first: Version, files: str) -> dict[str, Any]:
        """The record of a version that is in place."""
        draft = self._record.get("draft")
        return {
            "digest": files, "time": version.time, "upload": version.upload, "group": version.group,
            "marked_late": first.marked_late, "draft": None if draft == files else draft,
            "guessed_from": version.guessed_from, "address": version.address and asdict(version.address),
        }  # fmt: skip

    def add(
        self, version: Version, stamp: datetime | None, *, force: bool, deadline: datetime | None = None
    ) -> tuple[Change, Path | None]:
        """`stamp` is the current version's time. Returns what changed, and where the other version was put."""
        files = _digest_bytes(version.folder)
        if version.is_draft or (
            version.is_draft is None and files == self._record.get("draft") and not force
        ):
            return self._pass_over_draft(files, stamp)
        work, is_in_place = digest_work(version.folder), self._is_in_place(files, force)
        is_known_upload = bool(version.upload) and work in self._record.get("sent", {})

        # When was this work first sent? A stamp that the current version only inherited is no evidence.
        sure = None if stamp == self._time("not_before") else stamp
        if force:
            first = self._as_first_sent(version, work, sure)
            first.time = (version.first_time or version.time) if version.time else first.time
        else:
            if version.time == self._time_of_other_files(files, is_in_place):
                version.time = None
            first = self._as_first_sent(self._with_trusted_times(version, is_in_place, sure), work, sure)

        # Which files are to be the current ones?
        fields, new_time = self._fields(version, first, files), None if first.time == sure else first.time
        if is_in_place:
            return self._keep(fields, new_time, force), None
        if self.current.is_dir() and not force and (why := self._why_not(version, first, stamp, deadline)):
            if new_time and work == digest_work(self.current):
                self.set_time(new_time)
            self.note()
            return why, self._set_aside(version, files)
        shelved = self._put_in_place(first, fields, version.time or (None if is_known_upload else stamp))
        return "replaced" if shelved else "new", shelved
