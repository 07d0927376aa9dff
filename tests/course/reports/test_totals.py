"""What counts in a total, and who is in the class."""

import shutil
from pathlib import Path

import pytest
from nbgrader.auth import Authenticator

from tests.answers import ROOT
from tests.course.classroom import LESSON, download, enrol, exported, give_scores, set_options
from tests.course.reports.lms import ROSTER, from_canvas, members, work_of
from tests.course.small_class import contents, formgrader, mark, page_of

WRITTEN = "written-tests"


@pytest.fixture
def course(graded_class):
    mark(graded_class, "student-1", WRITTEN, 2)
    return graded_class


def columns(run, options, *titles):
    return {name: tuple(row[title] for title in titles) for name, row in exported(run, options).items()}


def test_by_exercise_adds_each_lessons_columns_in_order_and_tells_no_score_from_zero(course, run):
    mark(course, "student-3", "test-block_ranges", 0)
    (course.submitted / "student-4" / LESSON / "a.ipynb").write_text("{}")
    assert columns(run, "--by-exercise", "block_ranges", WRITTEN, "score") == {
        "student-1": ("2.0", "2.0", "4.0"),
        "student-2": ("1.5", "", "1.5"),
        "student-3": ("0.0", "", "0.0"),
        "student-4": ("", "", ""),
        "student-5": ("", "", ""),
    }
    shutil.copytree(ROOT / "source/02-strides", course.source / "02-strides")
    run("release 02")
    give_scores(course, "student-1", 1, written=1, lesson="02-strides")
    row = exported(run, "--by-exercise")["student-1"]
    ours, *others, last = list(row)[13:][1:]
    assert (row[ours], last) == ("", "written-contiguous")
    assert sum(float(row[title]) for title in [*others, last]) == float(row["score"])
    assert "is for csv and xlsx" in run("export --by-exercise --format canvas", 2)


@pytest.mark.parametrize("setting", [None, "True", "['01']"])
def test_a_total_may_leave_the_written_part_out(course, run, setting):
    from_canvas(course, run)
    run("due 01 2026-01-01 12:00")
    run("received 01 student-2 2026-01-01 13:00")
    set_options(course, f"Tritonlab.without_written = {setting or []}")
    rows = columns(run, "--without-written" * (setting is None), "score", "max_score", "status")
    assert (rows["student-1"], rows["student-2"]) == (("2.0", "2.0", "graded"), ("1.3", "2.0", "graded"))
    if setting is None:
        assert exported(run)["student-2"]["score"] == "1.0"
        return
    run("feedback 01")
    page = page_of(course, "student-1").read_text()
    assert '"total">2 / 2<' in page and "2 / 3, not counted" in page
    assert "awaiting" not in page_of(course, "student-2").read_text() + run("report 01")
    assert formgrader(course).get_submission(LESSON, "student-2")["score"] == 1.3
    set_options(course, "Tritonlab.without_written = ['99']")
    assert "without_written is ['99']" in run("export", 2)


def test_only_work_that_is_due_and_was_never_handed_in_counts_as_zero(course, run):
    def zeros():
        rows = columns(run, "--missing-as-zero --by-exercise", "score", "block_ranges", "status")
        return [name for name, row in rows.items() if row == ("0.0", "0.0", "missing")]

    (course.submitted / "student-3" / LESSON / "a.ipynb").write_text("{}")
    shutil.rmtree(course.submitted / "student-4" / LESSON)
    assert zeros() == ["student-5"] and exported(run)["student-5"]["score"] == ""
    said = run("export --missing-as-zero --format canvas --to up.csv")
    assert "0 for missing work: student-5." in said and "gone from its folder: student-4." in said
    assert [line.split(",")[-5::4] for line in Path("up.csv").read_text().splitlines()[2:]] == [
        ["101", "4.0"],
        ["105", "0.0"],
    ]
    run("due 01 2026-01-01 12:00")
    run("extend 01 student-5 2999-01-01 12:00")
    assert zeros() == []
    run("extend 01 student-5 none")
    assert zeros() == ["student-5"]
    for number in (1, 2, 3):
        shutil.rmtree(course.submitted / f"student-{number}" / LESSON)
    assert zeros() == [] and "nobody gets 0" in run("export --missing-as-zero")


def test_a_dropped_student_is_on_no_list_and_comes_back_with_everything(course, run, judge_here, monkeypatch):
    hub = []
    for name, word in (("add_student_to_course", "in"), ("remove_student_from_course", "out")):
        monkeypatch.setattr(Authenticator, name, lambda self, who, course, word=word: hub.append((who, word)))
    from_canvas(course, run)
    before = exported(run), contents(course)
    assert "Did you mean" in run("drop student-2 studnet-1", 2)
    run("drop student-1 student-5")
    assert "still dropped: student-1, student-5." in enrol(run, ROSTER)
    assert "3 on the roster. Dropped: student-1, student-5." in run("roster")
    api, staying = formgrader(course), ["student-2", "student-3", "student-4"]
    assert (
        list(exported(run, "--missing-as-zero")) == sorted(one["id"] for one in api.get_students()) == staying
    )
    assert sorted(one["student"] for one in api.get_notebook_submissions(LESSON, LESSON)) == staying
    assert "3 students" in run("report 01") and "3 answers" in run("marks 01")
    assert "for 3 students" in run("grade 01 --dry-run")
    assert "has been dropped" in run("grade 01 --student student-1", 2)
    run("feedback 01 --to up.zip")
    assert len(members("up.zip")) == 3
    run("drop --undo student-1")
    download({"student-5.ipynb": work_of(course, 1)})
    assert "student-5: collected; has been dropped" in run("collect 01 class.zip")
    assert (exported(run)["student-1"], contents(course)) == (before[0]["student-1"], before[1])
    assert [word for who, word in hub if who == "student-1"] == ["out", "in"]
