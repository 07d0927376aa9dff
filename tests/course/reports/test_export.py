import codecs
import csv
import shutil
import zipfile
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from tests.answers import ROOT
from tests.conftest import open_gradebook
from tests.course.classroom import CANVAS_ROSTER, LESSON, enrol, exported, give_scores
from tritonlab.course.converters import course_directory
from tritonlab.course.reports.export import GradeTable


@pytest.fixture
def course(one_lesson):
    return one_lesson


def fill(course, run):
    enrol(run, CANVAS_ROSTER)
    give_scores(course, "student-1", 0)
    give_scores(course, "student-2", 0.5, written=2)
    give_scores(course, "student-3", 1, written=None)
    (course.submitted / "visitor" / LESSON).mkdir(parents=True)


def test_zero_is_told_from_missing_ungraded_and_waiting(course, run):
    fill(course, run)
    assert {name: (row["score"], row["status"]) for name, row in exported(run).items()} == {
        "student-1": ("0.0", "graded"),
        "student-2": ("10.5", "graded"),
        "student-3": ("17.0", "awaiting manual grade"),
        "student-4": ("", "missing"),
        "visitor": ("", "not graded"),
    }
    with open_gradebook(course) as gradebook:
        GradeTable(config=course_directory(course).config, to="plugin.csv").export(gradebook)
    assert Path("plugin.csv").read_bytes() == Path("grades.csv").read_bytes()


def test_text_stays_text_in_a_spreadsheet(run):
    enrol(run, 'id,first_name,last_name\n007,=1+1,"Alpha, ""Jr."""\n')
    row = exported(run)["007"]
    assert (row["first_name"], row["last_name"]) == ("'=1+1", 'Alpha, "Jr."')
    assert Path("grades.csv").read_bytes().startswith(b"assignment,")
    enrol(run, "id,last_name\n007,Béta\n")
    assert "--format xlsx" in run("export --to grades.csv")
    assert Path("grades.csv").read_bytes().startswith(codecs.BOM_UTF8)
    run("export --to grades.xlsx")
    with zipfile.ZipFile("grades.xlsx") as workbook:
        texts = "".join(workbook.read(name).decode() for name in workbook.namelist())
        assert all(f"<t>{text}</t>" in texts for text in ("007", "=1+1", "Béta"))
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")


def canvas_table(course, name="grades-canvas.csv"):
    return list(csv.reader((course.root / name).read_text("utf-8-sig").splitlines()))


def test_canvas_gets_its_own_ids_and_only_final_scores(course, run):
    fill(course, run)
    said = run("export --format canvas")
    assert canvas_table(course) == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab 1: Grids and masks (901)"],
        ["    Points Possible", "", "", "", "", ""],
        ["Alpha, Test", "101", "0001", "student-1", "Section A", "0.0"],
        ["Béta, Test", "102", "0002", "student-2", "Section A", "10.5"],
    ]
    for note in ("no Canvas id: visitor", "20 points here and 100.00", "1 awaiting manual grade, 1 missing"):
        assert note in said
    run("export --format canvas --column 01=essay")
    assert canvas_table(course)[0][-1] == "Essay (902)"


def test_no_upload_to_canvas_has_a_blank_that_would_erase_a_grade(course, run):
    second = "02-strides"
    shutil.copytree(ROOT / "source" / second, course.source / second)
    run("release 02")
    fill(course, run)
    give_scores(course, "student-1", 0, lesson=second)
    said, other = run("export --format canvas"), f"grades-canvas-{LESSON}.csv"
    assert said.count("Wrote") == 2 and "Upload each file" in said
    assert [row[1::4] for row in canvas_table(course)[2:]] == [["101", "0.0"]]
    assert [row[1::4] for row in canvas_table(course, other)[2:]] == [["101", "0.0"], ["102", "10.5"]]
    assert float(canvas_table(course)[1][5]) > 0, "Canvas needs the points of an assignment that it creates"
    give_scores(course, "student-2", 0, lesson=second)
    run("export --format canvas")
    assert [row[5:] for row in canvas_table(course)[2:]] == [["0.0", "0.0"], ["10.5", "0.0"]]
    assert not (course.root / other).exists()


def test_export_and_report_ask_no_more_of_the_gradebook_for_a_larger_class(course, run):
    """`python -m scripts.records_speed` has the times."""

    def queries(size):
        statements = []
        for number in range(size):
            give_scores(course, f"student-{number}", 1)
        run("export")
        event.listen(Engine, "before_cursor_execute", count := lambda *details: statements.append(details[2]))
        try:
            run("export"), run("report 01")
        finally:
            event.remove(Engine, "before_cursor_execute", count)
        return len(statements)

    assert 0 < queries(2) == queries(12)


def test_an_export_that_cannot_be_right_is_refused(course, run):
    enrol(run, "id\nstudent-1\n")
    assert "No student has a Canvas id" in run("export --format canvas", 2)
    assert "Cannot write" in run("export --to nowhere/grades.csv", 2)
    assert "needs a name like" in run("export --format xlsx --to grades.csv", 2)
    assert "Will not write" in run(f"export --to '{course.gradebook}'", 2)
