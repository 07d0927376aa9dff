"""The course's secret seed, from which the hidden cases are drawn."""

import hashlib
import os
import secrets
import tempfile
from pathlib import Path

from tritonlab.course.settings import CONFIG_FILE
from tritonlab.layout import Course, CourseError


def write_new(path: Path, data: bytes) -> None:
    """Whole or not at all, readable by its owner alone, and never over a file that another process made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(data)
    try:
        os.link(file.name, path)
        os.unlink(file.name)
    except FileExistsError:
        os.unlink(file.name)
    except OSError:
        os.replace(file.name, path)  # Some file systems have no hard links.


def seed_file(course: Course) -> Path:
    return course.private / "secret-seed"


def read_seed(course: Course) -> int | None:
    try:
        text = seed_file(course).read_text(encoding="utf-8-sig").strip()
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError) as error:
        raise CourseError(f"Cannot use the course's secret seed, {seed_file(course)}: {error}.") from None
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16]) if text else None


def _has_graded(course: Course) -> bool:
    # nbgrader takes a second to import, which every `tritonlab check` would pay.
    from nbgrader.api import Grade

    from tritonlab.course.records.books import has_gradebook, open_books

    if any(course.private.glob("results/*/*.json")):
        return True
    if not (course.root / CONFIG_FILE).is_file() or not has_gradebook(course):
        return False
    with open_books(course) as books:
        return books.gradebook.db.query(Grade.id).filter(Grade.auto_score.is_not(None)).first() is not None


def secret_seed(course: Course) -> int:
    """Made on first use, but never once there are scores that another seed decided."""
    path = seed_file(course)
    if not path.exists() and not _has_graded(course):
        try:
            write_new(path, f"{secrets.token_hex(16)}\n".encode())
        except OSError as error:
            raise CourseError(f"Cannot make the course's secret seed, {path}: {error.strerror}.") from None
    if (seed := read_seed(course)) is None:
        raise CourseError(
            f"The course's secret seed, {path}, is {'empty' if path.exists() else 'missing'}. It decides the hidden "
            "cases, so another could change scores. Restore it from a backup, or from another machine that grades. "
            "To draw new hidden cases instead, put any long random text in that file: "
            "`tritonlab grade LESSON --dry-run` then shows which scores would move."
        )
    return seed
