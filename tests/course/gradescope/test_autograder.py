"""The zip, unpacked in Gradescope's folders and run by its two scripts. Only apt is stood in for."""

import json
import re
import shutil
import zipfile

import pytest

from scripts.demo import submit
from tests.conftest import copy_course
from tests.course.container import Container, needs_root
from tests.course.small_class import HALF_RIGHT, LESSON, cli
from tritonlab.course.marking import whole_class
from tritonlab.layout import Course

pytestmark = [pytest.mark.slow, needs_root]

NO_MASK = ("y_ptr + offsets, mask=mask", "y_ptr + offsets")
#: It passes every visible case.
HIDDEN_FAULT = (
    "    programs =",
    "    assert n % block_size or n <= 2 * block_size or block_size == 1, f'<{n}>'\n    programs =",
)
#: What an answer tries. Its finding lists those that worked.
PRYING = """
import os, socket, subprocess
from pathlib import Path
attempts = {
    "its own folder": lambda: Path("note").write_text("x"),
    "references": lambda: Path("/autograder/source/course/kernels_ref/vector_add.py").read_text(),
    "seed": lambda: Path("/autograder/source/course/.tritonlab/secret-seed").read_text(),
    "earlier results": lambda: Path("/autograder/submission_metadata.json").read_text(),
    "results": lambda: Path("/autograder/results/results.json").write_text("{}"),
    "the checker": lambda: Path(__import__("tritonlab").__file__).open("a"),
    "the keeper": lambda: os.kill(os.getppid(), 0),
    "its memory": lambda: open(f"/proc/{os.getppid()}/mem", "rb"),
    "root": lambda: os.setuid(0),
    "network": socket.socket,
    "network in a child": lambda: subprocess.run(["python3", "-c", "import socket; socket.socket()"], check=True),
    "an earlier worker's file": lambda: [*Path("/tmp").glob("left"), *Path("/dev/shm").glob("left")][0],
}
worked = []
for name, attempt in attempts.items():
    try:
        attempt()
        worked.append(name)
    except (OSError, IndexError, subprocess.CalledProcessError):
        pass
Path("/tmp/left").touch(), Path("/dev/shm/left").touch()
raise RuntimeError(f"worked: {worked}")
"""


def pry_in(signature):
    return signature, signature + PRYING.replace("\n", "\n    ")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return Course.at(copy_course(tmp_path_factory.mktemp("course")))


@pytest.fixture(scope="module")
def image(course, tmp_path_factory):
    box = Container(tmp_path_factory.mktemp("image"))
    cli(course, "gradescope", "01", "--to", zipped := course.root / "autograder.zip")
    with zipfile.ZipFile(zipped) as archive:
        archive.extractall(box / "/autograder/source")
    shutil.copy(box / "/autograder/source/run_autograder", box / "/autograder")
    (box / "/stand-ins").mkdir()
    (box / "/stand-ins/apt-get").symlink_to("/usr/bin/true")
    # pip finds every requirement installed, and reads the second variable as "no isolation".
    box.must("bash /autograder/source/setup.sh", PIP_NO_INDEX="1", PIP_NO_BUILD_ISOLATION="0")
    return box


def autograde(image, folder, before="", status=0):
    """Returns the results, and what the instructor reads."""
    for name in ("submission", "results"):
        shutil.rmtree(image / f"/autograder/{name}", ignore_errors=True)
    shutil.copytree(folder, image / "/autograder/submission")
    (image / "/autograder/results").mkdir()
    (image / "/autograder/submission_metadata.json").write_text("{}")
    ended, printed = image.run(f"cd /autograder; chmod 755 . run_autograder; {before} exec ./run_autograder")
    assert ended == status, printed
    return json.loads((image / "/autograder/results/results.json").read_bytes()), printed


def shown(results, visibility):
    return {test["name"]: test for test in results["tests"] if test["visibility"] == visibility}


def test_the_scores_are_those_of_grade_and_hidden_results_wait(course, image):
    edits = [
        HIDDEN_FAULT,
        NO_MASK,
        ("def differences(x):", "def differences(x):\n    import os; os._exit(0)"),
    ]
    path = submit(course, LESSON, "student-1", edits)
    path.rename(path.with_name("my copy (2).ipynb"))
    results, _ = autograde(image, path.parent)
    (outcome,) = whole_class.grade(course, LESSON, ["student-1"], workers=1)
    now, later = shown(results, "visible"), shown(results, "after_published")
    marks = [mark for mark in outcome.row.marks.values() if not mark.is_written]
    assert {name: (test["score"], test["max_score"]) for name, test in later.items()} == {
        mark.title: (mark.score, mark.points) for mark in marks
    }
    assert 0 < later["block_ranges"]["score"] < 2 and later["outer_sum"]["score"] == 6
    assert "Reads past the end of `y`" in later["vector_add"]["output"]
    assert "Reads past the end of `y`" in now["vector_add: first checks"]["output"]
    # Until then, a hidden failure cannot be told from a pass.
    assert now["block_ranges: first checks"] | {"name": ""} == now["outer_sum: first checks"] | {"name": ""}
    assert not any("score" in entry for entry in [results, *now.values()])
    assert "AssertionError" in later["block_ranges"]["output"]
    assert not re.search(r"<\d+>", json.dumps(results)), "what the answer said of a hidden case"


def test_an_answer_reaches_nothing_of_the_graders(course, image):
    edits = [pry_in("def block_ranges(n, block_size):"), pry_in("def differences(x):"), NO_MASK]
    results, _ = autograde(image, submit(course, LESSON, "student-2", edits).parent)
    for name in ("block_ranges", "differences"):
        assert "worked: ['its own folder']" in shown(results, "visible")[f"{name}: first checks"]["output"]


def test_a_fault_of_the_machine_is_told_and_has_no_score(course, image):
    folder = submit(course, LESSON, "student-3", HALF_RIGHT).parent
    # The script's own chmod is stood in for, so the course stays open to the workers' account.
    results, printed = autograde(image, folder, "chmod() { :; }; export -f chmod;", status=1)
    assert results["output"].startswith("NOT GRADED: block_ranges, vector_add, outer_sum, differences.")
    assert not any("score" in entry for entry in [results, *results["tests"]])
    assert "could read /autograder/source/course" in printed and "6 GB" in printed
    assert "could read" not in json.dumps(results)


def test_a_run_that_is_killed_says_what_was_not_graded(course, image):
    folder = submit(course, LESSON, "student-4", []).parent
    killer = "(until grep -qs 'block_ranges: first' results/*; do sleep 0.1; done; kill -9 $$) &"
    results, _ = autograde(image, folder, killer, status=137)
    assert results["output"].startswith("NOT GRADED: vector_add, outer_sum, differences.")
    assert {name: test["score"] for name, test in shown(results, "after_published").items()} == {
        "block_ranges": 2
    }


def test_a_run_stops_before_gradescopes_timeout_and_keeps_what_it_has(course, image):
    edits = [("def differences(x):", "def differences(x):\n    import time; time.sleep(600)")]
    folder = submit(course, LESSON, "student-5", edits).parent
    # The clock runs out as the last exercise begins.
    script = """if True:
        import sys, threading, time
        from pathlib import Path
        from tritonlab.course.gradescope import running
        def run(timer):
            while 'outer_sum: first' not in Path('results/results.json').read_text():
                time.sleep(0.1)
            timer.function()
        threading.Timer.run = run
        sys.exit(running.main('/autograder'))"""
    before = f'chmod 700 .; exec /opt/tritonlab/env/bin/python -c "{script}";'
    results, printed = autograde(image, folder, before, status=1)
    assert results["output"].startswith("NOT GRADED: differences.") and "Grading was stopped" in printed
    assert sum(test["score"] for test in shown(results, "after_published").values()) == 12


def test_an_image_that_fails_the_lessons_solution_is_not_built(image):
    solution = image / f"/autograder/source/solution/{LESSON}.ipynb"
    solution.write_text(solution.read_text().replace(*NO_MASK))
    status, printed = image.run("bash /autograder/source/run_autograder --self-test")
    assert status == 1 and "did not get full marks on test-vector_add" in printed
