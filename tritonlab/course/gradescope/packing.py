"""Writes the autograder zip: two scripts, the package, and as much of the course as grading one lesson needs."""

import json
from dataclasses import replace
from pathlib import Path

from tritonlab.course.archives import require_place, zipped
from tritonlab.course.gradescope.running import COURSE, PAPER, SOLUTION
from tritonlab.course.marking.results import Paper
from tritonlab.course.marking.tasks import paper_for
from tritonlab.course.publish.bundle import project_files
from tritonlab.course.publish.releasing import shipped_files
from tritonlab.course.publish.shipped_code import package_files
from tritonlab.course.records.books import ensure_recorded, open_books
from tritonlab.course.records.grounds import in_lesson_order
from tritonlab.course.records.intake import released_notebook
from tritonlab.course.records.seed import seed_file
from tritonlab.course.settings import CONFIG_FILE, compile_target
from tritonlab.course_code import visible_files
from tritonlab.exercises.usage import lesson_cells, names_given_to
from tritonlab.files import write_whole
from tritonlab.layout import Course, CourseError

_SCRIPTS = ("setup.sh", "run_autograder")


def _files(course: Course, paper: Paper) -> dict[str, bytes]:
    solution = course.notebook(course.source, paper.lesson)
    secrets = [
        seed_file(course),
        *visible_files(course.root / "kernels_ref"),
        *visible_files(course.exercises),
    ]
    paths = {name: Path(__file__).with_name(name) for name in _SCRIPTS}
    paths[f"{SOLUTION}/{solution.name}"] = solution
    for path in [*secrets, *shipped_files(course.release / paper.lesson)]:
        paths[f"{COURSE}/{path.relative_to(course.root)}"] = path
    paths |= {f"package/{name}": path for name, path in package_files().items()}
    tests = {"lesson": paper.lesson, "tests": paper.tests, "points": paper.points, "version": paper.version}
    return {
        **{name: path.read_bytes() for name, path in paths.items()},
        **{f"package/{name}": data for name, data in project_files([paper.lesson]).items()},
        # The course's own settings may name a hub, a database or a password.
        f"{COURSE}/{CONFIG_FILE}": f"c.Tritonlab.compile_target = {compile_target(course)}\n".encode(),
        PAPER: json.dumps(tests).encode(),
    }


def write_autograder(course: Course, lesson: str, to: Path) -> Paper:
    require_place(to, "an autograder", PAPER)
    released_notebook(course, lesson)  # Refuses a lesson that has not been released.
    if timed := names_given_to(["grade_speed"], lesson_cells(course.notebook(course.source, lesson))):
        raise CourseError(f"{lesson} gives points for the speed of {timed[0]}, and Gradescope has no GPU.")
    with open_books(course) as books:
        ensure_recorded(books, lesson)
        paper = paper_for(books, lesson)
        counted = paper.points if books.counts_written(lesson) else paper.tests
    paper = replace(
        paper,
        tests={name: paper.tests[name] for name in in_lesson_order(course, lesson, paper.tests)},
        points={name: paper.points[name] for name in counted},
    )
    write_whole(to, zipped(_files(course, paper), _SCRIPTS), private=True)
    return paper
