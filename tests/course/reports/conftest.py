import shutil

import nbformat
import pytest

from scripts.demo import solved_edition
from tests.course.classroom import set_options, zipped
from tests.course.reports.lms import ROSTER
from tests.course.small_class import HALF_RIGHT, LESSON, cli, copy_of, judging_here

#: Model-written. The last two students worked together, and the fifth hands in nothing.
ANSWERS = ["=1+1 is how *I* put it, `x < n`", 'Two; "quoted",\nand naïve', "Ours", "Ours"]


def handed_in(course, text, edits=()):
    notebook = solved_edition(course, LESSON, list(edits))
    next(cell for cell in notebook.cells if cell.id == "written-tests").source = text
    return nbformat.writes(notebook)


@pytest.fixture(scope="session")
def graded_original(small_original, server, tmp_path_factory):
    """The code has 2 points, of which student-2 earns 1.5. The written answers, out of 3, await their marks."""
    course = copy_of(small_original, tmp_path_factory.mktemp("class") / "course")
    for folder in [
        course.root / "notebooks",
        course.root / "docs",
        *course.source.iterdir(),
        *course.release.iterdir(),
    ]:
        if folder.is_dir() and folder.name != LESSON:
            shutil.rmtree(folder)
    set_options(course, "Tritonlab.timezone = 'UTC'", "Tritonlab.late_percent_per_day = 10")
    (course.root / "roster.csv").write_text(ROSTER)
    files = {
        f"student-{n}/a.ipynb": handed_in(course, text, HALF_RIGHT * (n == 2))
        for n, text in enumerate(ANSWERS, 1)
    }
    (course.root / "class.zip").write_bytes(zipped(files))
    with judging_here(server), pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_NO_CONFIG", "1")
        cli(course, "roster", course.root / "roster.csv")
        cli(course, "collect", "01", course.root / "class.zip")
        cli(course, "grade", "01")
    return course


@pytest.fixture
def graded_class(graded_original, tmp_path):
    return copy_of(graded_original, tmp_path / "course")
