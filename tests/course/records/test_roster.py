from pathlib import Path

import pytest

from tests.course.classroom import CANVAS_ROSTER, MOODLE_ROSTER, enrol, students

CLEAN = 'id,first_name,last_name,email\n007,Tést,"Alpha, Jr.",one@example.org\nNA,Test,Beta,\n'
STUDENTS = {"007": ("Tést", "Alpha, Jr.", "one@example.org", None), "NA": ("Test", "Beta", None, None)}
SEMICOLONS = "id;first_name;last_name;email\n007;Tést;Alpha, Jr.;one@example.org\nNA;Test;Beta;\n"
SAVED = {
    "clean": CLEAN.encode(),
    "Excel UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel in Europe": SEMICOLONS.encode("cp1252"),
    "Excel on an old Mac": CLEAN.replace("\n", "\r").encode("mac-roman"),
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "title and total": f"Class list,,,\n,,,\n{CLEAN},,,\nTotal,2,,\n".encode(),
    "other headings": CLEAN.replace("id,first_name,last_name", " Student ID ,Given name,SURNAME").encode(),
    "id kept as text": CLEAN.replace("007", '"=""007"""').encode(),
    "pasted from a chat": f"```csv\n{CLEAN}```\n".encode(),
    "control codes": CLEAN.replace("Beta", "\x1b[32mBeta\x1b[0m\0").encode(),
    "pasted twice": (CLEAN + CLEAN).encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_class(course, run, form):
    Path("roster.csv").write_bytes(SAVED[form])
    assert "2 added" in run("roster roster.csv")
    assert students(course) == STUDENTS


def test_canvas_export_gives_logins_and_canvas_ids_without_its_extra_rows(course, run):
    assert "Test Student on line 8" in enrol(run, CANVAS_ROSTER.replace(",102,", ",102.0,"))
    assert sorted(students(course)) == ["student-1", "student-2", "student-3", "student-4"]
    assert students(course)["student-2"] == ("Test", "Béta", None, "102")
    assert "the LMS id 101 belongs to 'student-1'" in run("roster roster.csv --id-column 'SIS User ID'", 2)


def test_moodle_export_uses_id_numbers_or_else_addresses(course, run):
    enrol(run, MOODLE_ROSTER)
    assert students(course)["002"] == ("Test", "Béta", "two@example.org", None)
    enrol(run, "First name,Surname,ID number,Email address\nTest,Gamma,,five@example.org\n")
    assert students(course)["five@example.org"][1] == "Gamma"


def test_a_second_file_updates_and_removes_nothing(course, run):
    enrol(run, CLEAN)
    said = enrol(run, "id,last_name,email\n007,Gamma,\n")
    assert "0 added, 1 updated" in said and "kept: NA" in said
    assert students(course) == STUDENTS | {"007": ("Tést", "Gamma", "one@example.org", None)}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("../up,Test,Gamma,", "cannot name a folder"),
        ("..,Test,Gamma,", "cannot name a folder"),
        ("a*,Test,Gamma,", "cannot name a folder"),
        (",Test,Gamma,", "'id' is empty"),
        ("1.23457E+11,Test,Gamma,", "reformatted"),
        ("NEW,Test,Gamma,", "repeats 'new' on line 2"),
        ("7,Test,Gamma,", "is '007' in the gradebook"),
        ("x,Test,Gamma, Jr.,x@example.org", "5 cells under 4 headings"),
        ("x,Test,Gamma, Jr.,", "not an email address"),
        ('x,Test,"Gamma,\ny,Test,Delta,', "quote"),
    ],
)
def test_one_bad_row_is_named_and_nobody_is_imported(course, run, row, cause):
    enrol(run, CLEAN)
    Path("bad.csv").write_text(f"id,first_name,last_name,email\nnew,Test,New,\n{row}\n")
    said = run("roster bad.csv", 2)
    assert "line 3" in said and cause in said
    assert students(course) == STUDENTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        ("id,name\n1,Ann\n".encode("utf-16")[:-1], "--encoding"),
        (b"PK\x03\x04", "Save it as .xlsx or as CSV"),
        (b"007,Test,Alpha\n", "no header row"),
        (b"id,name\n", "no students"),
        (b"first_name,last_name\nTest,Alpha\n", "--id-column"),
        (b"id,id\n1,2\n", "two columns"),
        ("id,name\n1,Тестов\n".encode("cp1251"), "--encoding"),
        ("id,name\n1,Zoë\n".encode() + "2,José\n".encode("cp1252"), "line 3: this is not UTF-8"),
    ],
)
def test_a_file_that_is_no_roster_says_why(run, content, cause):
    Path("bad.csv").write_bytes(content)
    assert cause in run("roster bad.csv", 2)


def test_ids_in_one_file_may_differ_by_leading_zeros_alone(course, run):
    assert "No names" in enrol(run, "id\n007\n7\n")
    assert students(course).keys() == {"007", "7"}


def test_a_named_encoding_is_used(run):
    Path("roster.csv").write_bytes("id,name\n1,Тестов\n".encode("cp1251"))
    run("roster roster.csv --encoding cp1251")
    assert "1  Тестов" in run("roster")


def test_a_guessed_encoding_is_owned_up_to_with_a_name_to_check(run):
    Path("roster.csv").write_bytes("id,name\n1,Ann\n2,Määttä\n".encode("cp1252"))
    assert "Read as Windows-1252. If 'Määttä' on line 3 looks wrong" in run("roster roster.csv")
