"""Synthetic class lists, downloads and grades."""

import csv
import io
import warnings
import zipfile
from pathlib import Path

from tests.conftest import open_gradebook

LESSON = "01-grids-and-masks"
CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 1: Grids and masks (901),Essay (902),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,100.00,5.00,(read only)
"Alpha, Test",101,0001,student-1,Section A,,,
"Béta, Test",102,0002,student-2,Section A,,,
"Twin, Test",103,0003,student-3,Section B,,,
"Twin, Test",104,0004,student-4,Section B,,,
"Student, Test",999,,0a1b2c3d,Section A,,,
"""
MOODLE_ROSTER = """\
"First name","Last name","ID number","Email address",Groups
Test,Alpha,001,one@example.org,
Test,Béta,002,two@example.org,
Test,Twin,003,three@example.org,
Test,Twin,004,four@example.org,
"""


def enrol(run, text):
    Path("roster.csv").write_text(text)
    return run("roster roster.csv")


def students(course):
    with open_gradebook(course) as gradebook:
        return {s.id: (s.first_name, s.last_name, s.email, s.lms_user_id) for s in gradebook.students}


def set_options(course, *lines):
    with (course.root / "nbgrader_config.py").open("a") as file:
        file.write("".join(f"c.{line}\n" for line in lines))


def zipped(files):
    data = io.BytesIO()
    with (
        zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content)
    return data.getvalue()


def download(files, name="class.zip"):
    Path(name).write_bytes(zipped(files))


def files_of(course, student, folder=LESSON):
    top = course.submitted / student / folder
    return {str(p.relative_to(top)): p.read_bytes().decode("latin-1") for p in top.rglob("*") if p.is_file()}


def give_scores(course, student, share, *, written=0, lesson=LESSON):
    """A share of every test's points, and a manual grade (or None) for the written answer."""
    with open_gradebook(course) as gradebook:
        gradebook.update_or_create_student(student)
        (notebook,) = gradebook.update_or_create_submission(lesson, student).notebooks
        for grade in notebook.grades:
            if grade.name.startswith("test-"):
                grade.auto_score = share * grade.max_score
            else:
                grade.manual_score = written
        gradebook.db.commit()


def exported(run, options=""):
    run(f"export --to grades.csv {options}")
    with open("grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}
