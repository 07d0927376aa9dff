"""Makes a course folder from the student editions that come with the package, and keeps it current."""

import contextlib
import hashlib
import json
from pathlib import Path

import tritonlab
from tritonlab.course.student.workspace import STUDENT_PAGES, originals
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

FORMAT = 1
_PACKAGE = Path(tritonlab.__file__).parent


def _editions() -> dict[str, bytes]:
    """By path within a course. A wheel holds them, and an editable installation lies beside them."""
    for course in map(Course, (_PACKAGE / "editions", _PACKAGE.parent)):
        if course.lessons(course.release):
            paths = [*originals(course), *(course.root / page for page in STUDENT_PAGES)]
            return {p.relative_to(course.root).as_posix(): p.read_bytes() for p in paths if p.is_file()}
    raise CourseError(
        "This installation of tritonlab has no lessons. Go to a course folder, or use --course."
    )


def _record(course: Course) -> Path:
    return course.private / "unpacked.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_unpacked(course: Course) -> bool:
    return _record(course).exists()


def unpack(course: Course) -> list[Path]:
    """Returns the files that were left alone although the package's differ, since someone changed them."""
    editions, written = _editions(), {}
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        written = dict(json.loads(_record(course).read_bytes())["files"])
    changed = []
    for name, content in editions.items():
        path = course.root / name
        if path.exists() and (found := _digest(path.read_bytes())) != _digest(content):
            if found != written.get(name):
                changed.append(path)
                continue
            path.unlink()
        if not path.exists():
            write_whole(path, content)
        written[name] = _digest(content)
    write_whole(_record(course), json.dumps({"format": FORMAT, "files": written}, indent=1))
    return changed
