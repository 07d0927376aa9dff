"""Lists and unpacks files from students, within limits and never outside the folder meant for them."""

import errno
import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO

from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.files import decode
from tritonlab.layout import HAND_OUT, CourseError

MB = 10**6
MAX_FILE_BYTES = 100 * MB
_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", "__pycache__", ".git"}
#: nbgrader's own fetch leaves the hand-out beside the lesson, and so it comes back.
_CLUTTER |= {HAND_OUT}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1


@dataclass(frozen=True)
class Limits:
    packed: int
    expanded: int
    members: int


CLASS_LIMITS = Limits(packed=2000 * MB, expanded=4000 * MB, members=20_000)
STUDENT_LIMITS = Limits(packed=MAX_FILE_BYTES, expanded=300 * MB, members=2_000)


class ArchiveError(CourseError):
    pass


@dataclass(frozen=True)
class Member:
    #: Its place in the archive or the exchange, for messages.
    label: str
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    #: Why it must not be unpacked.
    fault: str | None = None

    @property
    def is_clutter(self) -> bool:
        return any(part in _CLUTTER or part.startswith("._") for part in self.path.parts)


def _path_fault(name: str) -> str | None:
    parts = PurePosixPath(name).parts
    if name.startswith("/") or re.match(r"[A-Za-z]:/", name) or ".." in parts or not parts:
        return "its path leads outside the archive"
    if len(parts) > 20 or len(name.encode()) > 1000 or any(len(part.encode()) > 250 for part in parts):
        return "its name is too long"
    return None


def _member(label: str, size: int, opener: Callable[[], IO[bytes]], fault: str | None) -> Member:
    name = unicodedata.normalize("NFC", label).replace("\\", "/")
    name = "".join("_" if unicodedata.category(c) in ("Cc", "Cs") else c for c in name)
    if size > MAX_FILE_BYTES:
        fault = fault or f"it is larger than {MAX_FILE_BYTES // MB} MB, the limit for one file"
    return Member(name, PurePosixPath(name), size, opener, _path_fault(name) or fault)


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    name, fault = info.filename, None
    if not name.isascii() and not info.flag_bits & _UTF8_NAME:
        # zipfile has read it in the format's own code page, but many zippers write UTF-8 without saying so.
        name = decode(name.encode("cp437"), code_page="cp437")
    if stat.S_ISLNK(info.external_attr >> 16):
        fault = "it is a link"
    elif info.flag_bits & _ENCRYPTED:
        fault = "it needs a password"
    elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile expands the other methods without a bound on memory.
        fault = "it is compressed in an unusual way; zip it again"
    return _member(name, info.file_size, partial(archive.open, info), fault)


def _check_limits(members: Sequence[Member], limits: Limits) -> None:
    if len(members) > limits.members:
        raise ArchiveError(f"it holds more than {limits.members:,} files, the limit")
    if (size := sum(member.size for member in members)) > limits.expanded:
        raise ArchiveError(f"it expands to {size // MB:,} MB, and the limit is {limits.expanded // MB:,} MB")


class _BoundedFile(io.FileIO):
    """zipfile reads the whole index at once, and would take minutes over millions of entries."""

    members = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MB + 512 * self.members:
            raise ArchiveError(f"it holds more than {self.members:,} files, the limit")
        return super().read(size)


@contextmanager
def open_zip(path: Path, limits: Limits) -> Iterator[list[Member]]:
    if (size := path.stat().st_size) > limits.packed:
        raise ArchiveError(f"it is {size // MB:,} MB, and the limit is {limits.packed // MB:,} MB")
    with _BoundedFile(path) as file:
        file.members = limits.members
        try:
            archive = zipfile.ZipFile(file)
        except UnicodeDecodeError:
            raise ArchiveError("a file name in it is damaged; unpack it and zip it again") from None
        except (*_DAMAGE, OSError):
            raise ArchiveError("it is not a zip file, or its download was cut short") from None
        files = [info for info in archive.infolist() if not info.filename.endswith(("/", "\\"))]
        members = [_zip_member(archive, info) for info in files[: limits.members + 1]]
        _check_limits(members, limits)
        yield members


def _open_plain_file(path: Path) -> IO[bytes]:
    # Its owner could swap it for a link after it was listed.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))


def list_folder(folder: Path) -> list[Member]:
    def refuse(error: OSError) -> None:
        raise ArchiveError(f"{error.filename} cannot be read: {error.strerror}")

    members = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        for path in (Path(parent, name) for name in sorted([*folders, *files])):
            status = path.lstat()
            if not stat.S_ISDIR(status.st_mode):
                fault = None if stat.S_ISREG(status.st_mode) else "it is a link or a special file"
                name = str(path.relative_to(folder))
                members.append(_member(name, status.st_size, partial(_open_plain_file, path), fault))
        if len(members) > STUDENT_LIMITS.members:
            break
    _check_limits(members, STUDENT_LIMITS)
    return members


def _free_path(folder: Path, path: PurePosixPath) -> Path:
    """Two files with one name both stay."""
    for part in path.parts[:-1]:
        folder = folder / (f"{part} (folder)" if (folder / part).is_file() else part)
        folder.mkdir(exist_ok=True)
    names = (path.name if n == 1 else f"{path.stem} ({n}){path.suffix}" for n in count(1))
    return next(folder / name for name in names if not (folder / name).exists())


def _without_wrapping(members: list[Member]) -> list[Member]:
    """Lifts files out of the folders that hold all the notebooks, so that those lie at the top."""
    usable = [member for member in members if not member.is_clutter and not member.fault]
    notebooks = [member for member in usable if member.path.suffix.lower() == ".ipynb"] or usable
    top = os.path.commonpath([member.path.parent for member in notebooks]) if notebooks else ""
    return [
        replace(member, path=member.path.relative_to(top))
        if not member.is_clutter and not member.fault and member.path.parent.is_relative_to(top)
        else member
        for member in members
    ]


@dataclass
class Unpacker:
    #: Each file that was not collected, with why.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    clutter: int = 0
    #: What students' own zips may still add to the class's total.
    room: int = CLASS_LIMITS.expanded

    def unpack(self, members: list[Member], folder: Path, *, nested: bool = False) -> None:
        folder.mkdir(exist_ok=True)
        zips = []
        for member in _without_wrapping(members):
            if member.is_clutter and not member.fault:
                self.clutter += 1
            elif member.fault:
                self.left_out.append((member.label, member.fault))
            elif member.path.parts[0].lower() == TIMESTAMP_FILE:
                self.left_out.append((member.label, "a student's own file cannot set the time of submission"))
            elif (copy := self._copy(member, folder)) and copy.suffix.lower() == ".zip":
                zips.append((member.label, copy))
        for label, copy in zips:
            if nested:
                self.left_out.append((label, "it is a zip inside a student's zip; kept, but not unpacked"))
            else:
                self._expand(label, copy, folder)

    def _copy(self, member: Member, folder: Path) -> Path | None:
        target = _free_path(folder, member.path)
        try:
            with member.open() as source, target.open("xb") as copy:
                copyfileobj(source, copy)
        except (*_DAMAGE, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            target.unlink(missing_ok=True)
            self.left_out.append((member.label, f"it is damaged or unreadable ({error})"))
            return None
        return target

    def _expand(self, label: str, path: Path, folder: Path) -> None:
        limits = replace(STUDENT_LIMITS, expanded=min(STUDENT_LIMITS.expanded, self.room))
        try:
            with open_zip(path, limits) as members:
                self.room -= sum(member.size for member in members)
                self.unpack([replace(m, label=f"{label}/{m.label}") for m in members], folder, nested=True)
        except ArchiveError as error:
            self.left_out.append((label, f"{error}; kept, but not unpacked"))
