"""Times `export` and `report`, for docs/speed.md: `python -m scripts.records_speed [SIZE...]`.

One model-written submission of lesson 01 is graded, and then copied with all its records. The first export
of each class finds no basis on record, as after an upgrade, and has to read every notebook.
"""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

from nbgrader.api import Comment, Grade, Student, SubmittedAssignment, SubmittedNotebook

from scripts.demo import CLASS, LESSON, submit
from tests.conftest import copy_course, open_gradebook
from tests.course.small_class import run
from tritonlab.course.marking.results import results_folder
from tritonlab.layout import Course

MOST_SECONDS = 15


def multiply(course: Course, size: int) -> None:
    results = results_folder(course, LESSON)
    with open_gradebook(course) as gradebook:
        first = gradebook.find_submission_notebook(LESSON, LESSON, "first")
        lesson, rows = first.assignment.assignment_id, []
        for name in (f"student-{number}" for number in range(1, size)):
            rows += [
                Student(id=name),
                SubmittedAssignment(id=name, student_id=name, assignment_id=lesson),
                SubmittedNotebook(id=name, assignment_id=name, notebook_id=first.notebook_id),
                *(Grade(notebook_id=name, cell_id=g.cell_id, auto_score=g.auto_score) for g in first.grades),
                *(Comment(notebook_id=name, cell_id=comment.cell_id) for comment in first.comments),
            ]
            shutil.copy(results / "first.json", results / f"{name}.json")
            for folder in (course.submitted, course.root / "autograded"):
                shutil.copytree(folder / "first", folder / name)
        gradebook.db.add_all(rows)
        gradebook.db.commit()


def cpu_seconds(course: Course, *command: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    said, code = run("tritonlab", course, *command)
    assert code == 0, said
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        one = Course.at(copy_course(Path(folder, "one")))
        submit(one, LESSON, "first", CLASS["sample-missing-mask"])
        cpu_seconds(one, "grade", LESSON)
        for size in sizes:
            multiply(course := Course(shutil.copytree(one.root, Path(folder, str(size)))), size)
            times = [
                cpu_seconds(course, *command) for command in (["export"], ["export"], ["report", LESSON])
            ]
            assert (course.root / "grades.csv").read_text().count("awaiting manual grade") == size
            print(
                "{} submissions: first export {:.1f} s, export {:.1f} s, report {:.1f} s".format(size, *times)
            )
            assert size > 3000 or max(times) < MOST_SECONDS


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [300, 3000])
