import shutil
import subprocess
import sys
from datetime import datetime

import pytest
from nbgrader.apps.api import NbGraderAPI
from nbgrader.converters import GenerateFeedback

from tests.answers import ROOT
from tests.conftest import open_gradebook
from tests.course.classroom import LESSON, enrol, exported, give_scores, set_options
from tritonlab.course.converters import convert, course_directory


@pytest.fixture
def late(course, run):
    """17 of 20 points, handed in 25 hours late."""
    run("due 01 2026-01-10 12:00 -0500")
    (course.submitted / "student-1" / LESSON).mkdir(parents=True)
    give_scores(course, "student-1", 1)
    run("received 01 student-1 2026-01-11 18:00 UTC")


def penalty_and_score(run):
    row = exported(run)["student-1"]
    return float(row["late_submission_penalty"]), float(row["score"])


def stored(course):
    with open_gradebook(course) as gradebook:
        submission = gradebook.find_submission(LESSON, "student-1")
        return submission.timestamp, submission.late_submission_penalty


def test_a_due_date_is_stored_in_utc_and_survives_a_release(course, run):
    assert "no time zone" in run("due 01 2026-01-10 12:00", 2)
    set_options(course, "Tritonlab.timezone = 'Asia/Kolkata'")
    assert "2026-01-10 12:00 IST (2026-01-10 06:30 UTC)" in run("due 01 2026-01-10 12:00")
    run("release 01")
    with open_gradebook(course) as gradebook:
        assert gradebook.find_assignment(LESSON).duedate == datetime(2026, 1, 10, 6, 30)


def test_lateness_is_free_by_default(run, late):
    assert "student-1: late by 1 d 1 h." in run("due 01")
    assert penalty_and_score(run) == (0, 17)


def test_a_penalty_follows_extensions_and_due_dates_with_no_regrade(course, run, late):
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    assert penalty_and_score(run) == (4, 13)
    for command, penalty in [
        ("extend 01 student-1 1h", 2),
        ("extend 01 student-1 2026-01-11 18:00 UTC", 0),
        ("extend 01 student-1 none", 4),
        ("due 01 2026-01-08 18:00 UTC", 6),
        ("extend 01 student-1 1d 12h", 4),
        ("due 01 none", 0),
    ]:
        run(command)
        assert stored(course)[1] == penalty, command


def test_grace_is_taken_off_the_lateness(course, run, late):
    set_options(course, "Tritonlab.late_percent_per_day = 10", "Tritonlab.late_grace_minutes = 60")
    assert penalty_and_score(run) == (2, 15)


@pytest.mark.parametrize(
    "setting", ["Tritonlab.late_percent_per_day = 100", "LateSubmissionPlugin.penalty_method = 'zero'"]
)
def test_a_total_penalty_covers_a_later_manual_grade(course, run, late, setting):
    set_options(course, setting)
    assert penalty_and_score(run) == (17, 0)
    give_scores(course, "student-1", 1, written=2)
    assert penalty_and_score(run) == (19, 0)


def test_feedback_shows_the_current_penalty(course, late):
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    shutil.copytree(course.release / LESSON, course.root / "autograded" / "student-1" / LESSON)
    assert convert(GenerateFeedback, course_directory(course, assignment_id=LESSON)) == []
    assert "13 / 20" in (course.root / "feedback" / "student-1" / LESSON / f"{LESSON}.html").read_text()


def test_the_time_is_that_in_the_submitted_folder(course, run, late):
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    stamp = course.submitted / "student-1" / LESSON / "timestamp.txt"
    stamp.write_text("2026-01-10 09:30:00 PST\r\n", encoding="utf-8-sig")
    assert penalty_and_score(run) == (2, 15)
    assert stored(course) == (datetime(2026, 1, 10, 17, 30), 2)
    stamp.write_text("01/02/2026 10:30")
    assert exported(run)["student-1"]["status"] == "not graded"
    assert "student-1: the time in timestamp.txt is unclear" in run("due 01")


def test_an_extension_ahead_of_the_work_leaves_it_missing(course, run):
    enrol(run, "id\nstudent-1\n")
    assert "no due date" in run("extend 01 student-1 2d", 2)
    run("due 01 2026-01-10 12:00 UTC")
    assert "Did you mean student-1?" in run("extend 01 student1 2d", 2)
    assert "must end after" in run("extend 01 student-1 2026-01-09 12:00 UTC", 2)
    run("extend 01 student-1 2 days")
    row = exported(run)["student-1"]
    assert (row["status"], row["extended_to"]) == ("missing", "2026-01-12 12:00:00")
    run("extend 01 student-1 none")
    assert exported(run)["student-1"]["status"] == "missing"


@pytest.mark.parametrize(
    "setting", ["timezone = 'EST'", "late_percent_per_day = '10%'", "late_grace_minutes = -1"]
)
def test_a_bad_setting_is_named(course, run, setting):
    set_options(course, f"Tritonlab.{setting}")
    assert f"c.Tritonlab.{setting.split()[0]} is" in run("due 01", 2)


def test_the_formgrader_reads_timestamps_as_we_do(course, late):
    api, stamp = (
        NbGraderAPI(course_directory(course)),
        course.submitted / "student-1" / LESSON / "timestamp.txt",
    )
    stamp.write_text("2026-01-01 10:30:00 -0500")
    assert api.get_submitted_timestamp(LESSON, "student-1") == datetime(2026, 1, 1, 15, 30)
    stamp.write_text("01/02/2026 10:30")
    assert api.get_submitted_timestamp(LESSON, "student-1") is None


@pytest.mark.slow
def test_nbgraders_own_commands_read_times_as_we_do(course, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    pattern = r".*_(?P<student_id>\w+)_attempt_(?P<timestamp>[0-9-]+)_(?P<file_id>.*)"
    set_options(course, f"FileNameCollectorPlugin.named_regexp = {pattern!r}")
    (archive := course.root / "downloaded" / LESSON / "archive").mkdir(parents=True)
    (archive / f"lab_one_attempt_2026-01-01-10-30-00_{LESSON}.ipynb").write_text("{}")
    for command in (["zip_collect"], ["db", "assignment", "add", "--duedate=2026-01-01 10:30:00 -0500"]):
        subprocess.run([sys.executable, "-m", "nbgrader", *command, LESSON], cwd=course.root, check=True)
    unclear = [
        sys.executable,
        "-m",
        "nbgrader",
        "db",
        "assignment",
        "add",
        "--duedate=01/02/2026 10:30",
        LESSON,
    ]
    refusal = subprocess.run(unclear, cwd=course.root, capture_output=True, text=True)
    assert refusal.returncode and "year-month-day" in refusal.stderr and "Traceback" not in refusal.stderr
    assert (course.submitted / "one" / LESSON / "timestamp.txt").read_text() == "2026-01-01 10:30:00"
    with open_gradebook(course) as gradebook:
        assert gradebook.find_assignment(LESSON).duedate == datetime(2026, 1, 1, 15, 30)
