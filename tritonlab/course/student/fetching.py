"""A student's side of the exchange: takes a lesson, the code that its checks need, and later editions of both."""

import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tritonlab.course.student import updating
from tritonlab.course.student.workspace import STAMPS, give_copy
from tritonlab.files import write_whole
from tritonlab.layout import HAND_OUT, STUDENT_FOLDER, Course, CourseError


def _copies(released: Path, mine: Path) -> dict[Path, Path]:
    files = [path for path in sorted(released.rglob("*")) if path.is_file() and path.name != HAND_OUT]
    return {path: mine / path.relative_to(released) for path in files}


def _needed(course: Course, released: Path) -> list[str]:
    """The files that a student takes from the hand-out beside a lesson.

    A wheel or a checkout has the package already, and is upgraded in its own way. It takes only a lesson that
    has exercises of the course's own.
    """
    if not (released / HAND_OUT).is_file():
        return []
    with zipfile.ZipFile(released / HAND_OUT) as archive:
        folders = {name: name.split("/")[1] for name in archive.namelist()}
    if (course.root / "tritonlab").is_dir() and not course.source.exists():
        return list(folders)
    if course.exercises.name not in folders.values():
        return []
    return [name for name, folder in folders.items() if folder in (course.exercises.name, "release", STAMPS)]


def _stamps(course: Course) -> dict[str, str]:
    """When each lesson that the student has was handed out."""
    return {path.name: path.read_text() for path in (course.root / STAMPS).glob("[!.]*")}


def _stamp_of(released: Path) -> str:
    with zipfile.ZipFile(released / HAND_OUT) as archive:
        return archive.read(f"{STUDENT_FOLDER}/{STAMPS}/{released.name}").decode()


def has_news(course: Course, released: Path, mine: Path) -> bool:
    if _needed(course, released):
        return _stamp_of(released) > _stamps(course).get(released.name, "")
    return any(updating.is_behind(mine.parent, *pair) for pair in _copies(released, mine).items())


def _unpack(course: Course, released: Path) -> None:
    """As a student would unpack it over their course, except that it never takes the place of a later one."""
    stamp, stamps = _stamp_of(released), _stamps(course)
    with zipfile.ZipFile(released / HAND_OUT) as archive:
        # The stamp goes last, so that a fetch which is cut short is offered again.
        for name in sorted(_needed(course, released), key=lambda name: f"/{STAMPS}/" in name):
            parts = PurePosixPath(name).parts[1:]
            if ".." in parts:
                raise CourseError(f"{released / HAND_OUT} has a path that leads outside the course: {name}.")
            is_of_lesson = parts[0] in ("release", STAMPS)
            have = stamps.get(released.name, "") if is_of_lesson else max(stamps.values(), default="")
            path, content = course.root.joinpath(*parts), archive.read(name)
            # Beside `source/`, a file may be its author's draft.
            is_newer = stamp > have and (parts[0] == STAMPS or not course.source.exists())
            # Make would install everything again for a file that is merely newer.
            if not path.exists() or (is_newer and path.read_bytes() != content):
                write_whole(path, content)


def fetch(course: Course, released: Path, mine: Path) -> Iterator[str]:
    """Yields what the student should know."""
    work, is_new = mine.parent, has_news(course, released, mine)
    for original, copy in _copies(released, mine).items():
        if not copy.exists():
            give_copy(work, original, copy)
        elif is_new and updating.is_behind(work, original, copy):
            backup, carried = updating.update(work, original, copy)
            yield f"Updated {copy.name}, with your answers carried over. Your earlier copy is {backup}."
            yield from carried.notes if carried else []
        # Or `tritonlab update` would go back to the edition that came with the course.
        if is_new and course.release.is_dir() and not course.source.exists():
            write_whole(
                course.release / released.name / original.relative_to(released), original.read_bytes()
            )
    if _needed(course, released):
        _unpack(course, released)
    yield f"Fetched {released.name}. If it is open, reload it from disk and restart its kernel."
