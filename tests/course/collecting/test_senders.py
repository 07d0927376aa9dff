"""Whose work it is, and when it came."""

import itertools
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.answers import ROOT
from tests.course.classroom import (
    CANVAS_ROSTER,
    LESSON,
    MOODLE_ROSTER,
    download,
    enrol,
    exported,
    files_of,
    give_scores,
    set_options,
)
from tests.course.small_class import formgrader
from tritonlab.course.collecting import inbound
from tritonlab.course.records.history import History, Version
from tritonlab.course.records.timestamps import read_timestamp
from tritonlab.files import write_whole
from tritonlab.layout import Course

ON_TIME, LATE = "Friday, 9 January 2026, 11:00 AM", "Sunday, 11 January 2026, 11:00 AM"
SUBMITTED = "Submitted for grading"
ALPHA, BETA = ("Test Alpha", "one@example.org"), ("Test Béta", "two@example.org")


@pytest.fixture
def moodle(course, run):
    enrol(run, MOODLE_ROSTER)
    set_options(course, "Tritonlab.timezone = 'America/New_York'", "Tritonlab.late_percent_per_day = 10")
    run("due 01 2026-01-10 12:00")

    def collect(files, *rows, options="", status=0):
        download({f"{who}_assignsubmission_file/a.ipynb": text for who, text in files.items()})
        lines = ['Identifier,"Full name","Email address",Status,"Last modified (submission)",Group']
        lines += [",".join(f'"{cell}"' for cell in (f"Participant {row[0]}", *row[1:])) for row in rows]
        Path("sheet.csv").write_text("\n".join(lines))
        return run(f"collect 01 class.zip {'--worksheet sheet.csv' * bool(rows)} {options}", status)

    return collect


def work(course):
    return {path.parts[-3]: path.read_text() for path in course.submitted.glob(f"*/{LESSON}/*.ipynb")}


def penalty(course, run, student="001"):
    give_scores(course, student, 1)
    row = exported(run)[student]
    return float(row["late_submission_penalty"]), row["status"]


def test_a_namesake_with_another_address_is_not_filed_under_the_student(course, moodle):
    stranger = 19, "Test Alpha", "other@example.org", SUBMITTED, ON_TIME
    said = moodle({"Test Alpha_19": "theirs"}, stranger, status=1)
    assert "as other@example.org, who is not on the roster" in said and work(course) == {}
    moodle({"Test Alpha_19": "theirs"}, stranger, options="--match 19=001")
    assert work(course) == {"001": "theirs"} and read_timestamp(course.submitted / "001" / LESSON)


def test_a_match_by_name_is_withdrawn_when_the_worksheet_disproves_it(course, run, moodle):
    moodle({"Test Alpha_19": "theirs"})
    give_scores(course, "001", 1)
    said = moodle(
        {"Test Alpha_19": "theirs"}, (19, "Test Alpha", "other@example.org", SUBMITTED, ON_TIME), status=1
    )
    assert "001: the work that was matched by name is someone else's" in said
    assert (work(course), exported(run)["001"]["status"]) == ({}, "missing")


def test_a_name_that_the_worksheet_has_twice_is_no_evidence(course, run):
    enrol(run, "id,name\none,Test Alpha\n")
    download({"Test Alpha_13_assignsubmission_file/a.ipynb": "theirs"})
    Path("sheet.csv").write_text(
        "Identifier,Full name,Email address\n"
        "Participant 12,Test Alpha,a@example.org\nParticipant 13,Test Alpha,b@example.org"
    )
    assert "more than one 'Test Alpha'" in run("collect 01 class.zip --worksheet sheet.csv", 1)
    assert work(course) == {}


def test_a_moodle_groups_number_is_no_participants(course, moodle):
    rows = [
        (11, *ALPHA, SUBMITTED, LATE, "Red_1"),
        (13, "Test Twin", "three@example.org", SUBMITTED, LATE, "Red_1"),
    ]
    rows += [(12, *BETA, SUBMITTED, ON_TIME, "Default group")]
    said = moodle({"Red 1_12": "red", "Test Béta_12": "two"}, *(row[:-1] for row in rows), status=1)
    assert "no participant 12 or group called 'Red 1'" in said and work(course) == {"002": "two"}
    said = moodle({"Red 1_12": "red", "Default group": "default"}, *rows)
    assert work(course) == {"001": "red", "002": "default", "003": "red"}
    assert "001: late by 23 h" in said and "003: late by 23 h" in said


def test_a_canvas_groups_name_may_end_in_a_number_as_a_files_may_start_with_one(course, run):
    enrol(run, f'{CANVAS_ROSTER}"Seven, Test",7,0007,student-7,Section B,,,\n')
    download({"team_7_103_5004_a.ipynb": "team", "seventest_7_5005_101_5_a.ipynb": "seven"})
    assert "--groups gives it to the others" in run("collect 01 class.zip")
    assert work(course) == {"student-3": "team", "student-7": "seven"}
    assert list(files_of(course, "student-7")) == ["101_5_a.ipynb"]
    Path("groups.csv").write_text(
        "name,canvas_user_id,user_id,login_id,sections,group_name\n"
        "Test Twin,103,0003,,B,Team_7\nTest Béta,102,0002,,A,Team_7\nTest Seven,7,0007,,B,\n"
    )
    run("collect 01 class.zip --groups groups.csv")
    assert work(course) == {"student-2": "team", "student-3": "team", "student-7": "seven"}
    download({"team_7_103_5007_a.ipynb": "again", "red_101_5008_01_grids.ipynb": "red"})
    run("collect 01 class.zip")
    assert work(course) == {
        "student-1": "red",
        "student-2": "again",
        "student-3": "again",
        "student-7": "seven",
    }
    download({"team_7_555_5006_a.ipynb": "strangers"})
    assert "nobody on the roster is 'team_7'" in run("collect 01 class.zip", 1)


@pytest.mark.parametrize("joint", [" - ", "\n"])
def test_moodles_extension_counts_whenever_the_due_date_is_set(course, run, moodle, joint):
    run("due 01 none")
    status = joint.join([SUBMITTED, "Extension granted until: Monday, 12 January 2026, 9:00 AM", ""])
    moodle({"Test Alpha_11": "one"}, (11, *ALPHA, status, LATE))
    assert "001 has 1 d 21 h more" in run("due 01 2026-01-10 12:00")
    assert penalty(course, run) == (0, "graded")
    run("extend 01 001 none")
    assert penalty(course, run) == (2, "graded")


def test_a_draft_is_not_collected_with_or_without_the_worksheet(course, moodle):
    files, draft = {"Test Alpha_11": "draft"}, (11, *ALPHA, "Draft (not submitted)", ON_TIME)
    moodle(files)
    assert "a draft that was not submitted" in moodle(files, draft)
    assert "Nothing from: 001," in moodle(files) and work(course) == {}
    moodle(files, draft, options="--drafts")
    assert work(course) == {"001": "draft"}


def test_collecting_with_no_worksheet_keeps_known_lateness(course, run, moodle):
    moodle({"Test Alpha_11": "first"}, (11, *ALPHA, SUBMITTED, LATE))
    moodle({"Test Alpha_11": "first"}, options="--force")
    assert "came with no time" in moodle({"Test Alpha_11": "second"})
    assert penalty(course, run) == (2, "awaiting manual grade")
    moodle({"Test Alpha_11": "second"}, (11, *ALPHA, SUBMITTED, "Monday, 12 January 2026, 11:00 AM"))
    assert penalty(course, run) == (4, "graded")
    assert "1 older" in moodle({"Test Alpha_11": "first"})
    assert penalty(course, run) == (4, "graded")


def test_a_worksheet_that_is_older_than_the_zip_does_not_make_work_on_time(course, run, moodle):
    for text in ("first", "second", "second"):
        moodle({"Test Alpha_11": text}, (11, *ALPHA, SUBMITTED, ON_TIME))
    assert penalty(course, run) == (0, "awaiting manual grade")
    moodle({"Test Alpha_11": "second"}, (11, *ALPHA, SUBMITTED, LATE))
    assert penalty(course, run) == (2, "graded")


def test_an_extension_counts_for_work_that_comes_another_way(course, run, moodle):
    absent = 12, *BETA, "No submission - Extension granted until: Monday, 12 January 2026, 9:00 AM", "-"
    moodle({"Test Alpha_11": "one"}, (11, *ALPHA, SUBMITTED, ON_TIME), absent)
    download({"002.ipynb": "by mail"})
    run("collect 01 class.zip")
    run("received 01 002 2026-01-11 12:00")
    assert penalty(course, run, "002") == (0, "graded")


def test_one_unclear_time_does_not_stop_the_class(course, moodle):
    repeated = 11, *ALPHA, SUBMITTED, "Sunday, 2 November 2025, 1:30 AM"
    said = moodle(
        {"Test Alpha_11": "one", "Test Béta_12": "two"}, repeated, (12, *BETA, SUBMITTED, "soon"), status=1
    )
    assert "taken as the earlier" in said and "Cannot use the time 'soon'" in said
    assert read_timestamp(course.submitted / "001" / LESSON) == datetime(2025, 11, 2, 5, 30)


def test_canvass_test_student_is_passed_over(course, run):
    enrol(run, CANVAS_ROSTER)
    download({"alphatest_101_1_a.ipynb": "one", "studenttest_999_2_a.ipynb": "a trial"})
    assert "Passed over Canvas's Test Student" in run("collect 01 class.zip")
    assert work(course) == {"student-1": "one"}


def test_the_same_file_sent_again_to_moodle_keeps_its_time(course, run, moodle):
    for time in (ON_TIME, LATE, LATE):
        said = moodle({"Test Alpha_11": "same"}, (11, *ALPHA, SUBMITTED, time))
        assert penalty(course, run) == (0, "graded")
    assert "keeps the earlier time" in said
    moodle({"Test Alpha_11": "same"}, (11, *ALPHA, SUBMITTED, LATE), options="--force")
    assert penalty(course, run) == (2, "graded")


def test_the_same_file_sent_again_to_canvas_is_not_late_but_another_awaits_its_time(course, run):
    enrol(run, CANVAS_ROSTER)
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    run("due 01 2026-01-10 12:00 UTC")
    for name in ("101_1_a", "LATE_101_2_a-1", "LATE_101_2_a-1"):
        download({f"alphatest_{name}.ipynb": "same"})
        assert "LATE" not in run("collect 01 class.zip")
    download({"alphatest_LATE_101_3_a-2.ipynb": "other"})
    assert "came after the due date" in run("collect 01 class.zip --before-duedate")
    assert work(course) == {"student-1": "same"}
    run("collect 01 class.zip")
    assert penalty(course, run, "student-1") == (0, "awaiting manual grade")
    run("received 01 student-1 2026-01-11 11:00 UTC")
    assert penalty(course, run, "student-1") == (2, "graded")
    download({"alphatest_LATE_101_4_a-3.ipynb": "same"})
    said = run("collect 01 class.zip")
    assert "late by" not in said and "LATE" not in said


def send(course, day, text, exchange="exchange/tritonlab"):
    folder = course.root / exchange / "inbound" / f"one+{LESSON}+2026-01-{day:02} 10:00:00.000000 UTC"
    folder.mkdir(parents=True)
    (folder / "a.ipynb").write_text(text)
    (folder / "submission_secret.txt").write_text(str(day))


@pytest.mark.parametrize("in_between", [False, True])
def test_the_same_file_sent_again_to_the_exchange_keeps_its_time(course, run, in_between):
    for day, text in ((8, "other"), (9, "same"), (11, "same")):
        send(course, day, text)
        if in_between or day == 11:
            run("collect 01")
    assert files_of(course, "one") == {
        "a.ipynb": "same",
        "submission_secret.txt": "11",
        "timestamp.txt": "2026-01-09 10:00:00.000000 UTC",
    }


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_the_order_of_collecting_changes_neither_the_version_nor_its_time(tmp_path, order):
    current = tmp_path / "one" / LESSON
    for number in (*order, *order):
        write_whole(tmp_path / "new" / "a.ipynb", "bac"[number % 3])
        version = Version("one", tmp_path / "new", time=datetime(2026, 1, 1 + number))
        History(current).add(version, read_timestamp(current), force=False)
    assert ((current / "a.ipynb").read_text(), read_timestamp(current)) == ("b", datetime(2026, 1, 1))


def test_a_later_file_that_is_no_notebook_does_not_hide_one_in_the_exchange(course, run):
    for day in (8, 9):
        send(course, day, str(day))
    (latest,) = course.root.glob("exchange/*/inbound/*01-09*/a.ipynb")
    latest.rename(latest.with_name("notes.txt"))
    assert "It holds no notebook" in run("collect 01", 1)
    assert work(course) == {"one": "8"}


def test_work_that_a_classmate_sent_in_a_students_name_is_not_theirs(course, run, monkeypatch):
    enrol(run, "id\none\ntwo\n")
    send(course, 8, "their own")
    send(course, 9, "planted")
    owners = {"08": "", "09": "two"}
    monkeypatch.setattr(
        inbound, "_other_owner", lambda books, student, path: owners[path.name.split()[0][-2:]]
    )
    assert "from the account of another student, two" in run("collect 01", 1)
    assert work(course) == {"one": "their own"}


@pytest.fixture
def students_account(course, run, monkeypatch):
    """The exchange's folders belong to someone other than the instructor."""
    monkeypatch.setattr(os, "geteuid", lambda: -1)
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    run("due 01 2026-01-10 12:00 UTC")


@pytest.mark.parametrize(
    ("settle", "cost"), [("received 01 one 2026-01-11 10:00 UTC", 2), ("collect 01 --force", 0)]
)
def test_a_backdated_folder_in_the_exchange_waits_for_its_time(course, run, students_account, settle, cost):
    send(course, 9, "written today")
    for _ in range(2):
        assert "after the time in its name" in run("collect 01")
        assert penalty(course, run, "one") == (0, "awaiting manual grade")
    run(settle)
    run("collect 01")
    assert penalty(course, run, "one") == (cost, "graded")


@pytest.mark.parametrize("in_between", [False, True])
def test_a_backdated_copy_does_not_lend_its_time_to_the_same_work(course, run, students_account, in_between):
    send(course, 9, "same")
    if in_between:
        run("collect 01")
    (backdated,) = course.root.glob("exchange/*/inbound/*")
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f} UTC"
    write_whole(backdated.with_name(f"one+{LESSON}+{now}") / "a.ipynb", "same")
    assert "after the time in its name" not in run("collect 01")
    assert files_of(course, "one")["timestamp.txt"] == now
    cost, status = penalty(course, run, "one")
    assert cost > 0 and status == "graded"


def test_an_exchange_that_is_restored_casts_no_doubt_on_what_was_collected(course, run, request):
    send(course, 9, "on time")
    run("collect 01")
    request.getfixturevalue("students_account")
    run("collect 01")
    assert penalty(course, run, "one") == (0, "graded")


def test_before_duedate_takes_the_last_version_within_a_students_own_deadline(course, run):
    run("due 01 2026-01-10 12:00 UTC")
    for day in (8, 9, 11, 13):
        send(course, day, str(day))
    for command, day in (("", "13"), ("--before-duedate", "9")):
        run(f"collect 01 {command}")
        assert work(course) == {"one": day}
    run("extend 01 one 2d")
    set_options(course, "ExchangeCollect.before_duedate = True")
    assert formgrader(course).collect(LESSON)["success"]
    assert work(course) == {"one": "11"}


def test_another_lessons_work_replaces_nothing(course, run):
    enrol(run, CANVAS_ROSTER)
    ours, other = (Course.notebook(ROOT / "source", name).read_text() for name in (LESSON, "02-strides"))
    download({"alphatest_101_1_a.ipynb": ours, "betatest_102_2_a.ipynb": ours})
    run("collect 01 class.zip")
    for files, status, cause in [
        (
            {"alphatest_101_3_a.ipynb": other, "betatest_102_4_a.ipynb": other},
            2,
            "seems to be another lesson's",
        ),
        ({"alphatest_101_3_essay.pdf": "words"}, 2, "holds no notebook"),
        (
            {"alphatest_101_3_a.ipynb": other, "betatest_102_2_a.ipynb": ours},
            1,
            "the lesson with `broadcast_add`",
        ),
    ]:
        download(files)
        assert cause in run("collect 01 class.zip --force", status)
        assert work(course) == {"student-1": ours, "student-2": ours}


def test_nbgraders_system_and_user_settings_count(course, run, tmp_path, monkeypatch):
    monkeypatch.delenv("JUPYTER_NO_CONFIG")
    for folder, settings in {
        "JUPYTER_CONFIG_PATH": f"c.Exchange.root = '{tmp_path}/hub'\nc.CourseDirectory.course_id = 'gpu-101'\n",
        "JUPYTER_CONFIG_DIR": (
            "from nbgrader.auth.base import NoAuthPlugin\n"
            "class Hub(NoAuthPlugin):\n"
            "    def add_student_to_course(self, student_id, course_id):\n"
            "        print('Told the hub of', student_id, 'in', course_id)\n"
            "c.Authenticator.plugin_class = Hub\n"
            "c.CourseDirectory.submitted_directory = 'handed-in'\n"
            "c.ExchangeCollect.before_duedate = True\n"
            "c.LateSubmissionPlugin.penalty_method = 'zero'\n"
        ),
    }.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "nbgrader_config.py").write_text(settings)
        monkeypatch.setenv(folder, str(tmp_path / folder))
    assert "Told the hub of one in gpu-101" in enrol(run, "id\none\n")
    run("due 01 2026-01-10 12:00 UTC")
    for day in (9, 11):
        send(course, day, str(day), tmp_path / "hub" / "gpu-101")
    run("collect 01")
    assert (course.root / "handed-in" / "one" / LESSON / "a.ipynb").read_text() == "9"
    run("due 01 2026-01-08 12:00 UTC")
    assert "`a.ipynb` is not a notebook" in run("grade 01 --trusted", 1)
    assert penalty(course, run, "one") == (17, "graded")
    assert not course.submitted.exists()
    set_options(course, "LateSubmissionPlugin.penalty_method = 'none'")
    assert penalty(course, run, "one") == (0, "graded")
