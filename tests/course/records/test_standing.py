"""A score stands only while what it rests on does, on every way out."""

import contextlib
import os
import resource
import shutil
import signal
import zipfile

import nbformat
import pytest

from scripts.demo import solved_edition, submit
from tests.conftest import open_gradebook
from tests.course.classroom import set_options
from tests.course.small_class import (
    HALF_RIGHT,
    LESSON,
    cli,
    copy_of,
    correct_the_reference,
    exported,
    formgrader,
    judging_here,
    mark,
    page_of,
)
from tritonlab.course.marking import autograde
from tritonlab.course.records import grounds
from tritonlab.course.records.history import History
from tritonlab.layout import Course

WRITTEN, CODE, SAMPLE = "written-tests", "test-block_ranges", "*A model-written sample answer.*"
REWRITTEN = [*HALF_RIGHT, (SAMPLE, "On second thoughts.")]
GRADED, AWAITING, NOT_GRADED = ("4.5", "graded"), ("1.5", "awaiting manual grade"), ("", "not graded")


def send(course, day, edits, student="ann"):
    """Into the exchange."""
    folder = (
        course.root
        / "exchange/tritonlab/inbound"
        / f"{student}+{LESSON}+2026-01-{day:02} 10:00:00.000000 UTC"
    )
    folder.mkdir(parents=True)
    nbformat.write(solved_edition(course, LESSON, edits), folder / f"{LESSON}.ipynb")
    (folder / "submission_secret.txt").write_text(f"secret of day {day}")


@pytest.fixture(scope="module")
def graded(small_original, server, tmp_path_factory):
    course = copy_of(small_original, tmp_path_factory.mktemp("graded") / "course")
    for name in ("notebooks", "docs"):
        shutil.rmtree(course.root / name)
    for folder in [*course.source.iterdir(), *course.release.iterdir()]:
        if folder.is_dir() and folder.name != LESSON:
            shutil.rmtree(folder)
    send(course, 1, HALF_RIGHT)
    cli(course, "collect", "01")
    with judging_here(server):
        cli(course, "grade", "01")
    mark(course, "ann", WRITTEN, 3, "Well put.")
    return course


@pytest.fixture
def course(graded, judge_here, tmp_path):
    return copy_of(graded, tmp_path / "course")


def everywhere(course):
    """The export's word on Ann, which every other way out must agree with."""
    score, status = standing = exported(course)["ann"]
    assert f"1 {status}" in cli(course, "report", "01")
    api, number = formgrader(course), float(score) if score else None
    (listed,) = api.get_submissions(LESSON)
    assert (listed["autograded"], listed["needs_manual_grade"]) == (bool(score), status != "graded")
    for row in (
        listed,
        api.get_submission(LESSON, "ann"),
        *api.get_notebook_submissions(LESSON, LESSON),
        *api.get_student_notebook_submissions("ann", LESSON),
        *api.get_students(),
    ):
        assert row["score"] == number
    assert (
        api.get_assignment(LESSON)["average_score"] == api.get_notebooks(LESSON)[0]["average_score"] == number
    )
    assert api.generate_feedback(LESSON)["success"]
    total = f"{number:g} / " if score else "Not graded"
    assert f'<div class="total">{total}' in page_of(course, "ann").read_text()
    return standing


def by_hand(course, cell):
    with open_gradebook(course) as gradebook:
        grade = gradebook.find_grade(cell, LESSON, LESSON, "ann")
        comment = gradebook.find_comment(cell.replace("test-", "answer-"), LESSON, LESSON, "ann")
        return grade.manual_score, grade.needs_manual_grade, comment.manual_comment


def edit_cell(folder, name, change):
    notebook = nbformat.read(path := Course.notebook(folder, LESSON), 4)
    change(next(cell for cell in notebook.cells if cell.id == name))
    nbformat.write(notebook, path)


@pytest.mark.parametrize("blank", [False, True])
def test_a_mark_waits_for_a_person_once_its_answer_is_rewritten(course, blank):
    assert everywhere(course) == GRADED
    submit(course, LESSON, "ann", REWRITTEN)
    if blank:
        edit_cell(course.submitted / "ann", WRITTEN, lambda cell: cell.update(source="YOUR ANSWER HERE"))
        path = Course.notebook(course.submitted / "ann", LESSON)
        path.rename(path.with_name("as Canvas renames it-1.ipynb"))
    assert everywhere(course) == NOT_GRADED
    said = cli(course, "grade", "01")
    assert "changed since it was given 3 of 3" in said and "Well put." in said and "(unchanged)" not in said
    assert everywhere(course) == AWAITING
    cli(course, "grade", "01")  # The page has been written anew, and so everything is.
    assert (exported(course)["ann"], by_hand(course, WRITTEN)) == (AWAITING, (3, True, "Well put."))
    assert "Well put." not in page_of(course, "ann").read_text()
    assert "changed since it was given" in Course.notebook(course.root / "autograded/ann", LESSON).read_text()
    mark(course, "ann", WRITTEN, 3)
    assert everywhere(course) == GRADED
    assert "Well put." in page_of(course, "ann").read_text()
    cli(course, "grade", "01")
    assert exported(course)["ann"] == GRADED


def test_a_mark_counts_again_if_its_answer_comes_back_even_after_a_torn_file(course):
    mark(course, "ann", CODE, 1.5)
    submit(course, LESSON, "ann", REWRITTEN)
    cli(course, "grade", "01")
    submit(course, LESSON, "ann", REWRITTEN).write_text("{")
    cli(course, "grade", "01", exits=1)
    assert everywhere(course) == NOT_GRADED
    submit(course, LESSON, "ann", HALF_RIGHT)
    cli(course, "grade", "01")
    assert (exported(course)["ann"], by_hand(course, WRITTEN)) == (GRADED, (3, False, "Well put."))


def test_a_mark_on_code_does_not_outlive_its_mending_and_the_others_stay(course):
    mark(course, "ann", CODE, 1, "Floats lose digits.")
    send(course, 2, [])
    assert "resubmitted" in formgrader(course).collect(LESSON)["log"]
    assert Course.notebook(course.submitted / "ann/.history", LESSON).with_name("1").is_dir()
    assert everywhere(course) == NOT_GRADED
    assert "gets no feedback until graded again" in formgrader(course).release_feedback(LESSON)["log"]
    assert (
        "block_ranges: 1.5 → 2, because the answer changed"
        in formgrader(course).autograde(LESSON, "ann")["log"]
    )
    assert everywhere(course) == ("5.0", "awaiting manual grade")
    assert (by_hand(course, CODE)[:2], by_hand(course, WRITTEN)[:2]) == ((1, True), (3, False))
    page = page_of(course, "ann").read_text()
    assert "Well put." in page and "Floats lose digits." not in page


def test_released_feedback_and_the_formgraders_totals_have_the_latest_mark_and_penalty(course):
    set_options(course, "Tritonlab.late_percent_per_day = 10")
    cli(course, "due", "01", "2025-12-31 12:00 UTC")
    assert formgrader(course).release_feedback(LESSON)["success"]
    (sent,) = (course.root / "exchange/tritonlab/feedback").iterdir()
    assert "4 / 5<" in sent.read_text() and "Well put." in sent.read_text()
    assert everywhere(course) == ("4.0", "graded")


def set_points(folder, name, points):
    edit_cell(folder, name, lambda cell: cell.metadata.nbgrader.update(points=points))


def test_changed_points_take_a_regrade_and_a_new_look_at_the_mark(course):
    set_points(course.source, CODE, 4)
    cli(course, "release", "01")
    assert everywhere(course) == NOT_GRADED
    assert "because the points changed" in cli(course, "export")
    assert "block_ranges: 1.5 → 3, because the points changed." in cli(course, "grade", "01")
    assert everywhere(course) == ("6.0", "graded")
    set_points(course.source, WRITTEN, 5)
    assert formgrader(course).generate_assignment(LESSON)["success"]
    assert "points have changed since it was given 3 of 3" in cli(course, "grade", "01")
    assert exported(course)["ann"] == ("3.0", "awaiting manual grade")


def test_a_change_that_was_pulled_and_not_released_is_refused(course):
    edit_cell(course.source, CODE, lambda cell: cell.update(source=cell.source.replace("grade(", "grade( ")))
    assert "is not the test in the gradebook" in cli(course, "grade", "01", exits=2)
    for folder in (course.source, course.release):
        set_points(folder, CODE, 4)
    refusal = cli(course, "grade", "01", exits=2)
    assert "4 points in release/ and 2 points in the gradebook" in refusal and "tritonlab release" in refusal
    assert "4 points in release/" in formgrader(course).autograde(LESSON, "ann")["log"]
    assert everywhere(course) == NOT_GRADED


def test_a_lost_seed_is_not_replaced_in_silence(course):
    shutil.rmtree(course.private)
    for said in (cli(course, "grade", "01", exits=2), formgrader(course).autograde(LESSON, "ann")["log"]):
        assert "secret-seed, is missing" in said and "--dry-run" in said
    assert not (course.private / "secret-seed").exists()
    assert everywhere(course) == GRADED
    (course.private / "secret-seed").write_text("another")
    assert exported(course)["ann"] == NOT_GRADED


def test_a_dry_run_shows_what_a_regrade_then_moves(course):
    def files():
        return {
            p: p.read_bytes()
            for p in course.root.rglob("*.*")
            if p.is_file() and "__pycache__" not in p.parts
        }

    (course.root / "kernels_ref/hidden/softmax.py").write_text("# Another lesson's.")
    assert exported(course)["ann"] == GRADED
    correct_the_reference(course)
    assert everywhere(course) == NOT_GRADED
    before, move = (
        files(),
        "block_ranges: 1.5 → 1, because the exercises, references or hidden cases changed.",
    )
    said = cli(course, "grade", "01", "--dry-run")
    assert move in said and "Scores would move for: ann." in said
    assert {path for path, content in files().items() if before.get(path) != content} <= {
        *course.private.glob("*.lock")
    }


@pytest.mark.parametrize("cause", ["target", "helper", "gone"])
def test_whatever_else_a_score_rests_on_counts_too(course, cause):
    (course.submitted / "ann" / LESSON / ".ipynb_checkpoints").mkdir()
    (course.submitted / "ann" / LESSON / ".ipynb_checkpoints" / "a.ipynb").touch()
    assert exported(course)["ann"] == GRADED
    if cause == "target":
        set_options(course, "Tritonlab.compile_target = 90")
    elif cause == "helper":
        with (course.root / "kernels_ref/hidden/_sizes.py").open("a") as file:
            file.write("# The hidden cases import it.\n")
    else:
        (course.submitted / "ann").rename(course.submitted / "bob")
    assert exported(course)["ann"] == (("", "missing") if cause == "gone" else NOT_GRADED)


def test_an_upgrade_leaves_scores_standing_and_says_so(course, monkeypatch):
    monkeypatch.setattr(grounds, "checker_version", lambda: "a later one")
    assert "Graded by another version" in cli(course, "export")
    assert exported(course)["ann"] == GRADED


class Killed(BaseException):
    pass


def kill_in(patch, owner, name, when=lambda *args, **options: True):
    def dying(*args, **options):
        if when(*args, **options):
            raise Killed
        return living(*args, **options)

    living = getattr(owner, name)
    patch.setattr(owner, name, dying)


def test_a_collect_that_is_killed_after_its_rename_leaves_no_old_score(course, monkeypatch):
    send(course, 2, REWRITTEN)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_in(patch, History, "note", lambda history, **fields: "digest" in fields)
        cli(course, "collect", "01")
    assert exported(course)["ann"] == NOT_GRADED
    assert "ann: resubmitted" in cli(course, "collect", "01")
    assert "1 unchanged" in cli(course, "collect", "01")


def test_a_grade_that_is_killed_leaves_none_of_nbgraders_zeros(course, monkeypatch):
    path = Course.notebook(course.submitted / "ann", LESSON)
    path.rename(path.with_name("renamed.ipynb"))
    cli(course, "grade", "01")
    page_of(course, "ann").unlink()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_in(patch, autograde.Rebuild, "from_filename")
        cli(course, "grade", "01")
    assert exported(course)["ann"] == GRADED
    assert "→" not in cli(course, "grade", "01")
    assert exported(course)["ann"] == GRADED


def test_a_group_is_marked_once(course):
    (roster := course.root / "class.csv").write_text("id\nbob\ncy\n")
    cli(course, "roster", roster)
    with zipfile.ZipFile(archive := course.root / "class.zip", "w") as download:
        download.write(
            Course.notebook(course.submitted / "ann", LESSON), "Red_12_assignsubmission_file/a.ipynb"
        )
    cli(course, "collect", "01", archive, "--match", "12=bob", "--match", "12=cy")
    cli(course, "grade", "01")
    assert exported(course)["cy"] == AWAITING
    mark(course, "bob", WRITTEN, 2, "Both of you.")
    assert exported(course) == {"ann": GRADED, "bob": ("3.5", "graded"), "cy": ("3.5", "graded")}
    cli(course, "grade", "01", "--student", "cy")
    assert "Both of you." in page_of(course, "cy").read_text()


@contextlib.contextmanager
def disk_with_room_for(size):
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (["export"], "grades.csv"),
        (["report", "01"], f"reports/{LESSON}.html"),
        (["release", "01", "--no-db"], ""),
    ],
)
def test_a_full_disk_leaves_the_last_file_whole(course, command, file):
    cli(course, *command)
    path = course.root / file if file else course.notebook(course.release, LESSON)
    path.chmod(0o600)
    before = path.read_bytes(), sorted(path.parent.iterdir())
    with disk_with_room_for(100):
        said = cli(course, *command, exits=2)
        assert file or not formgrader(course).generate_assignment(LESSON)["success"]
    assert "File too large" in said and "as it was" in said
    assert (path.read_bytes(), sorted(path.parent.iterdir())) == before
    cli(course, *command)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_release_that_is_killed_leaves_the_last_edition(course, monkeypatch):
    before = (path := course.notebook(course.release, LESSON)).read_bytes()
    edit_cell(course.source, "setup", lambda cell: cell.update(source=f"{cell.source}\n# Amended."))
    with pytest.raises(Killed):
        kill_in(monkeypatch, os, "replace", lambda draft, target: target == path)
        cli(course, "release", "01")
    assert path.read_bytes() == before


def test_a_course_from_the_last_release_opens_whole_and_regrades_with_its_marks(old):
    then = (old.root / "grades.csv").read_bytes()
    cli(old, "export")
    assert (old.root / "grades.csv").read_bytes() == then
    assert "1 × Wrong" in cli(old, "report", "01")
    assert "4 unchanged" in cli(old, "collect", "01", old.root / "class.zip")
    assert formgrader(old).generate_feedback(LESSON)["success"]
    assert "Name a length." in page_of(old, "student-1").read_text()
    said = cli(old, "grade", "01", "--trusted", "--workers", 1, exits=1)
    assert "→" not in said and "changed since" not in said
    cli(old, "export")
    assert (old.root / "grades.csv").read_bytes() == then


def test_what_had_gone_stale_by_the_last_release_is_found(old, judge_here):
    path = old.submitted / "student-2" / LESSON / "a.ipynb"
    path.write_text(path.read_text().replace(SAMPLE, "On second thoughts."))
    assert [exported(old)[f"student-{n}"] for n in (1, 2)] == [("4.25", "graded"), NOT_GRADED]
    assert "changed since it was given 3 of 3" in cli(
        old, "grade", "01", "--trusted", "--student", "student-2"
    )
    assert exported(old)["student-2"] == ("1.0", "awaiting manual grade")
