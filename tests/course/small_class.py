"""A course whose one lesson is cut down to its plain Python exercise and its written answer, for speed."""

import contextlib
import csv
import os
import shutil
import subprocess
import sys
import threading

import nbformat
import pytest
from nbgrader.apps import NbGraderAPI
from typer.testing import CliRunner

from scripts.demo import submit
from tests.answers import ROOT
from tests.conftest import copy_course, open_gradebook
from tritonlab.cli import app
from tritonlab.course.converters import course_directory
from tritonlab.course.marking.judge_process import JudgeProcess
from tritonlab.course.publish import releasing
from tritonlab.layout import Course

LESSON = "01-grids-and-masks"
CEILING = "(n + block_size - 1) // block_size"
HALF_RIGHT = [(CEILING, "n // block_size + (n % block_size > 0 and n < 2**53)")]
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])),
}


def small_course(folder):
    course = Course.at(copy_course(folder))
    path = course.notebook(course.source, LESSON)
    notebook = nbformat.read(path, 4)
    notebook.cells = [
        cell
        for cell in notebook.cells
        if cell.id in ("setup", "answer-block_ranges", "test-block_ranges")
        or (cell.cell_type == "markdown" and cell.metadata)
    ]
    nbformat.write(notebook, path)
    releasing.release(course, LESSON)
    return course


def copy_of(course, folder):
    return Course.at(shutil.copytree(course.root, folder))


@contextlib.contextmanager
def judging_here(server):
    """Test cells run in this process, which saves two imports of torch a `grade`. Answers still run in workers."""
    from tritonlab.course.marking.sitting import run_tests

    def judge(process, task):
        with turn:  # The pool has a thread for each core, and there is one server.
            return run_tests(task, server)

    turn = threading.Lock()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JudgeProcess, "judge", judge)
        yield


def enrol(course, count, *, pause=0.0):
    """Distinct answers, every third of them partly wrong. Each takes `pause` seconds to load."""
    for number in range(count):
        own = ("def block_ranges", f"import time\ntime.sleep({pause})\nNUMBER = {number}\ndef block_ranges")
        submit(course, LESSON, f"student-{number}", [own, *HALF_RIGHT * (number % 3 == 2)])
    return {f"student-{number}": 1.5 if number % 3 == 2 else 2 for number in range(count)}


def correct_the_reference(course):
    """So that no answer passes the hidden case of an exact fit, and the visible cases stay as they are."""
    path = course.root / "kernels_ref/block_ranges.py"
    change = "    if n % block_size == 0 and n > 2 * block_size > 2:\n        return []\n    programs ="
    path.write_text(path.read_text().replace("    programs =", change))


def command(module, course, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=course.root, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options,
    )  # fmt: skip


def run(module, course, *arguments):
    process = command(module, course, *arguments)
    return process.communicate()[0], process.returncode


def cli(course, *arguments, exits=0):
    """In this process, which is quicker."""
    result = CliRunner().invoke(
        app, ["--course", str(course.root), *map(str, arguments)], catch_exceptions=False
    )
    assert result.exit_code == exits, result.output
    return result.output


def formgrader(course):
    """What the formgrader's pages call."""
    directory = course_directory(course)
    return NbGraderAPI(directory, config=directory.config)


def exported(course):
    cli(course, "export")
    with (course.root / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student_id"]: (row["score"], row["status"]) for row in csv.DictReader(file)}


def mark(course, student, cell, score, comment=None):
    """As the formgrader saves them."""
    with open_gradebook(course) as gradebook:
        grade = gradebook.find_grade(cell, LESSON, LESSON, student)
        grade.manual_score, grade.needs_manual_grade = score, False
        if comment:
            gradebook.find_comment(
                cell.replace("test-", "answer-"), LESSON, LESSON, student
            ).manual_comment = comment
        gradebook.db.commit()


def page_of(course, student):
    return course.root / "feedback" / student / LESSON / f"{LESSON}.html"


def contents(course):
    """All that the gradebook says about each submission, less the random ids."""

    def bare(entry):
        return repr(sorted((key, value) for key, value in entry.to_dict().items() if key != "id"))

    with open_gradebook(course) as gradebook:
        return {
            submission.student.id: [
                bare(submission),
                *sorted(
                    bare(entry) for one in submission.notebooks for entry in [*one.grades, *one.comments]
                ),
            ]
            for submission in gradebook.assignment_submissions(LESSON)
        }


def automatic_scores(course):
    with open_gradebook(course) as gradebook:
        return {
            submission.student.id: grade.auto_score
            for submission in gradebook.assignment_submissions(LESSON)
            for grade in submission.notebooks[0].grades
            if grade.name == "test-block_ranges"
        }
