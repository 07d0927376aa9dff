"""What goes into the zip, what is refused, and the results for work that cannot be read."""

import json
import zipfile
from pathlib import Path

import nbformat
import pytest

from tests.course.classroom import set_options
from tests.course.small_class import LESSON, cli
from tritonlab.course.gradescope import running


def test_the_zip_has_this_lessons_tests_and_none_of_the_classs_records(small):
    set_options(small, "Tritonlab.compile_target = 90", "CourseDirectory.ignore = ['made-up-password']")
    (work := small.submitted / "student-1" / LESSON).mkdir(parents=True)
    (work / "answer.py").touch()
    assert "with 2 autograder points" in (said := cli(small, "gradescope", "01")) and "worth 3" in said
    (path,) = small.root.glob("dist/*.zip")
    assert path.stat().st_mode & 0o077 == 0
    with zipfile.ZipFile(path) as archive:
        assert [
            archive.getinfo(name).external_attr >> 16 & 0o111 for name in ("setup.sh", "run_autograder")
        ] == [0o111] * 2
        assert {name.split("/")[1] for name in archive.namelist() if name.startswith("course/")} == {
            ".tritonlab", "kernels_ref", "nbgrader_config.py", "release",
        }  # fmt: skip
        assert archive.read("course/.tritonlab/secret-seed") == (small.private / "secret-seed").read_bytes()
        assert archive.read("course/nbgrader_config.py") == b"c.Tritonlab.compile_target = 90\n"
        assert 'grade("block_ranges")' in json.loads(archive.read("paper.json"))["tests"]["test-block_ranges"]
    set_options(small, "Tritonlab.without_written = True")
    assert "written" not in cli(small, "gradescope", "01")


def test_another_file_is_not_overwritten(small, tmp_path):
    cli(small, "bundle", "01", "--to", hand_out := tmp_path / "hand-out.zip")
    before = hand_out.read_bytes()
    assert "left alone" in cli(small, "gradescope", "01", "--to", hand_out, exits=2)
    assert hand_out.read_bytes() == before
    assert ".zip" in cli(small, "gradescope", "01", "--to", tmp_path, exits=2)


def test_a_lesson_that_changed_or_needs_a_gpu_is_refused(small):
    notebook = nbformat.read(path := small.notebook(small.source, LESSON), 4)
    (test,) = [cell for cell in notebook.cells if cell.id == "test-block_ranges"]
    test.metadata.nbgrader.points = 7
    nbformat.write(notebook, path)
    assert "tritonlab release" in cli(small, "gradescope", "01", exits=2)
    test.source += '\ngrade_speed("vector_add")'
    nbformat.write(notebook, path)
    assert "has no GPU" in cli(small, "gradescope", "01", exits=2)
    assert not (small.root / "dist").exists()


@pytest.fixture
def submission(small, tmp_path):
    """An empty one, beside the unpacked zip."""
    cli(small, "gradescope", "01", "--to", tmp_path / "autograder.zip")
    with zipfile.ZipFile(tmp_path / "autograder.zip") as archive:
        archive.extractall(tmp_path / "source")
    (tmp_path / "submission").mkdir()
    return tmp_path / "submission"


def results_of(submission):
    assert running.main(str(submission.parent)) is None
    return json.loads((submission.parent / "results/results.json").read_bytes())


@pytest.mark.parametrize("target", ["solution", f"solution/{LESSON}.ipynb"])
def test_a_link_to_the_solution_earns_nothing(submission, target):
    (submission / Path(target).name).symlink_to(submission.parent / "source" / target)
    assert (results := results_of(submission))["score"] == 0 and "NOT GRADED" in results["output"]


def test_a_student_who_sent_no_notebook_is_told_at_once_in_plain_text(submission):
    (submission / "<b>\udcff.pdf").touch()
    results = results_of(submission)
    assert results["output"].startswith("NOT GRADED. No notebook was handed in, only `<b>?.pdf`.")
    assert (results["output_format"], "visibility" in results) == ("text", False)
