"""Writes a lesson's student edition, and records its cells in the gradebook."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from nbgrader.converters import GenerateAssignment
from nbgrader.exchange import ExchangeError, ExchangeFactory
from nbgrader.utils import find_all_files

from tritonlab.course.converters import convert, course_directory
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

#: Besides its notebook, a lesson ships only what is in this subfolder.
ASSETS = "assets"


@contextlib.contextmanager
def student_edition(course: Course, lesson: str, *, record: bool) -> Iterator[Path]:
    """Generates a lesson's student edition in a scratch folder; `record` puts its cells in the gradebook."""
    with tempfile.TemporaryDirectory(prefix="tritonlab-release-") as scratch:
        directory = course_directory(
            course, assignment_id=lesson, notebook_id=lesson, release_directory=scratch
        )
        directory.config.SaveCells.enabled = record
        if causes := convert(GenerateAssignment, directory, no_database=not record):
            raise CourseError(f"{lesson} was not released, and release/ is as it was. {' '.join(causes)}")
        yield Path(scratch, lesson)


def shipped_files(edition: Path) -> list[Path]:
    assets = sorted(path for path in (edition / ASSETS).rglob("*") if path.is_file())
    return [edition / f"{edition.name}.ipynb", *assets]


def release(course: Course, lesson: str, *, record: bool = True) -> list[str]:
    """Writes `release/LESSON`, and returns what the instructor should know."""
    # A lesson with a fault is refused before the gradebook is touched.
    with student_edition(course, lesson, record=False):
        pass
    target = course.release / lesson
    with student_edition(course, lesson, record=record) as edition:
        copies = {target / file.relative_to(edition): file for file in shipped_files(edition)}
        for copy, file in reversed(copies.items()):
            write_whole(copy, file.read_bytes())
    for old in [path for path in target.rglob("*") if path.is_file() and path not in copies]:
        old.unlink()
    folder, directory = course.source / lesson, course_directory(course, assignment_id=lesson)
    notes = [f"Released {course.notebook(course.release, lesson).relative_to(course.root)}"] + [
        f"Left out {file.relative_to(course.root)}: only the notebook and {ASSETS}/ are released."
        for file in map(Path, find_all_files(str(folder), directory.ignore))
        if target / file.relative_to(folder) not in copies
    ]
    if record and Path(directory.config.Exchange.root, directory.course_id, "outbound", lesson).is_dir():
        settings = {"coursedir": directory, "config": directory.config}
        try:
            ExchangeFactory(config=directory.config).ReleaseAssignment(force=True, **settings).start()
        except ExchangeError as error:
            raise CourseError(f"release/ is up to date, but the exchange is not. {error}") from None
        notes.append("The exchange has this edition too, and offers it to students who have an older one.")
    return notes
