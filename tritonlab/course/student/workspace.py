"""The student's own copies of the notebooks."""

import re
from pathlib import Path

import nbformat

from tritonlab.answers.notebooks import UnreadableFileError, read_cells
from tritonlab.course.settings import CONFIG_FILE
from tritonlab.files import write_whole
from tritonlab.layout import Course

START_PAGE = "start-here.ipynb"
#: The pages of the manual that the start page links to.
STUDENT_PAGES = ("docs/glossary.md", "docs/triton.md")
#: The folder that says when each lesson was handed out, so that fetching never goes back in time.
STAMPS = ".handed-out"
_USE_COURSE_CONFIG = """\
# nbgrader's assignment list reads its settings from this folder. They are the course's.
from pathlib import Path

load_subconfig("nbgrader_config.py", path=str(Path(__file__).absolute().parents[1]))
"""
#: A notebook in `notebooks/` whose name starts like this is not for students.
INSTRUCTOR_PREFIX = "instructor"
_LESSON_LINK = re.compile(rb"\]\(\.\./(?:work/)?(\d\d-[\w-]+)/\1\.ipynb")
_NOTICE = (
    "# Not handed out\n\nThis lesson is not in your copy of the course. If your instructor hands it out, "
    "unpack it over the course folder and run `make lab` again: it will take this page's place.\n\n"
    f"The [start page](../{START_PAGE}) lists the lessons that you have."
)


def companions(course: Course) -> list[Path]:
    paths = sorted((course.root / "notebooks").glob("[!.]*.ipynb"))
    return [path for path in paths if not path.name.lower().startswith(INSTRUCTOR_PREFIX)]


def _is_notice(path: Path) -> bool:
    """False once the student has typed anything into it."""
    try:
        return "".join(cell.text for cell in read_cells(path)) == _NOTICE
    except UnreadableFileError:
        return False


def holds_only_notice(folder: Path) -> bool:
    files = [path for path in folder.glob("*") if not path.name.startswith(".")]
    return len(files) == 1 and _is_notice(files[0])


def _leave_notices(course: Course, notebooks: list[Path]) -> None:
    """So that a link to a lesson that was left out leads somewhere, and later to the lesson itself."""
    linked = {name.decode() for path in notebooks for name in _LESSON_LINK.findall(path.read_bytes())}
    for lesson in linked:
        if not (path := course.notebook(course.work, lesson)).exists():
            notice = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(_NOTICE)])
            notice.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            write_whole(path, nbformat.writes(notice))


def originals(course: Course) -> dict[Path, Path]:
    """Each file that students get, and where their copy of it goes."""
    copies = {path: course.work / path.name for path in companions(course)}
    for path in course.release.rglob("*"):
        if path.is_file() and ".ipynb_checkpoints" not in path.parts:
            copies[path] = course.work / path.relative_to(course.release)
    return dict(sorted(copies.items()))


def edition_of(work: Path, copy: Path) -> Path:
    """Where a copy is kept as it was given, which tells a student's changes from a newer edition's."""
    return work / ".editions" / f"{copy.relative_to(work)}.given"


def give_copy(work: Path, original: Path, copy: Path) -> None:
    for path in (edition_of(work, copy), copy):
        write_whole(path, original.read_bytes())


def newer_editions(course: Course) -> list[Path]:
    return [
        copy
        for original, copy in originals(course).items()
        if (edition := edition_of(course.work, copy)).exists()
        and edition.read_bytes() != original.read_bytes()
    ]


def prepare_workspace(course: Course) -> list[Path]:
    """Copies into `work/` whatever is not there yet, and returns what it added. No work is overwritten."""
    copies, added = originals(course), []
    for original, copy in copies.items():
        if not copy.exists() or (copy.suffix == ".ipynb" and _is_notice(copy)):
            give_copy(course.work, original, copy)
            added.append(copy)
    _leave_notices(course, [path for path in copies if path.suffix == ".ipynb"])
    if (course.root / CONFIG_FILE).is_file() and not (course.work / CONFIG_FILE).exists():
        write_whole(course.work / CONFIG_FILE, _USE_COURSE_CONFIG)
    return added
