"""Fingerprints of files and code, which tell whether something has changed."""

import functools
import hashlib
import importlib.metadata
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tritonlab
from tritonlab.answers.notebooks import LARGEST_NOTEBOOK
from tritonlab.course_code import python_files, visible_files
from tritonlab.layout import Course
from tritonlab.systems import tritons

#: What collecting adds to a student's own files.
TIMESTAMP_FILE, SECRET_FILE = "timestamp.txt", "submission_secret.txt"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def digest_file(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_files(root: Path, paths: Iterable[Path], of: Callable[[Path], object] = digest_file) -> str:
    return digest([(path.relative_to(root), of(path)) for path in sorted(paths) if path.is_file()])


def digest_students_file(path: Path) -> str:
    """One over the limit is never read, so its size stands for it. A sparse file could take hours to hash."""
    return str(size) if (size := path.stat().st_size) > LARGEST_NOTEBOOK else digest_file(path)


def digest_course_code(course: Course) -> str:
    """Of its own exercises, its references and its hidden cases."""
    return digest_files(
        course.root, visible_files(course.exercises) + python_files(course.root / "kernels_ref")
    )


def students_files(folder: Path) -> list[Path]:
    """Without the checkpoints and caches that opening or running them leaves."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        found += [
            Path(parent, name)
            for name in files
            if name[0] != "." and name not in (TIMESTAMP_FILE, SECRET_FILE)
        ]
    return found


def digest_submission(folder: Path) -> str:
    """Empty if there is none, or it cannot be read."""
    try:
        return digest_files(folder, students_files(folder), digest_students_file) if folder.is_dir() else ""
    except OSError:
        return ""


@functools.cache
def checker_version() -> str:
    """Changes with any of tritonlab's files, and with the libraries that it compiles and computes with."""
    package = Path(tritonlab.__file__).parent
    return digest(
        digest_files(package, visible_files(package)),
        *tritons().values(),
        *map(importlib.metadata.version, ("torch", "numpy")),
    )
