import shutil

import numpy as np
import pytest
import torch

from tests.answers import ROOT
from tritonlab.answers.answer_file import Answer
from tritonlab.checking import remote
from tritonlab.course import digests, grading
from tritonlab.course.marking import hidden, sitting
from tritonlab.course.marking.results import Paper, Task
from tritonlab.course.records.seed import secret_seed
from tritonlab.exercises import find_exercise
from tritonlab.layout import Course, CourseError
from tritonlab.notebook.calls import CheckFailedError
from tritonlab.references import load_reference


def test_each_course_keeps_its_own_seed(course, tmp_path):
    (course.private / "secret-seed").unlink()
    seed = secret_seed(course)
    assert secret_seed(Course(tmp_path / "other")) != seed
    path = course.private / "secret-seed"
    path.write_text("\ufeff" + path.read_text().replace("\n", "\r\n"))
    assert secret_seed(course) == seed
    path.write_text("")
    with pytest.raises(CourseError, match="is empty"):
        secret_seed(course)


def test_reference_outputs_are_cached_until_a_reference_changes(course, monkeypatch):
    exercise, args = find_exercise("vector_add"), [torch.ones(3), torch.ones(3)]
    runs, result_of = [], hidden.result_of
    monkeypatch.setattr(hidden, "result_of", lambda *a: runs.append(1) or result_of(*a))
    for _ in range(2):
        assert hidden.load_hidden(course, exercise).reference(args).tolist() == [2, 2, 2]
    assert len(runs) == 1
    with (course.root / "kernels_ref" / "vector_add.py").open("a") as file:
        file.write("# edited\n")
    hidden.load_hidden(course, exercise).reference(args)
    assert len(runs) == 2
    monkeypatch.setattr(hidden, "checker_version", lambda: "another")
    hidden.load_hidden(course, exercise).reference(args)
    assert len(runs) == 3


def test_the_checkers_version_has_the_cuda_emulator_and_triton_in_it(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tritonlab" / "runtime" / "cuda", tmp_path / "runtime" / "cuda")
    monkeypatch.setattr(digests.tritonlab, "__file__", str(tmp_path / "__init__.py"))
    version = digests.checker_version.__wrapped__
    seen = [version()]
    for pattern in ("*.py", "*.h", "*.cpp"):
        next(tmp_path.rglob(pattern)).write_text("changed")
        seen.append(version())
    monkeypatch.setattr(digests.importlib.metadata, "version", lambda name: name == "triton" or "0")
    assert len({*seen, version()}) == 5


def test_each_course_in_a_process_has_its_own_references_as_they_are_now(course):
    exercise, path = find_exercise("block_ranges"), course.root / "kernels_ref" / "block_ranges.py"
    edited = path.read_text().replace("    require(", "    if n == 5:\n        return EDITION\n    require(")
    for answer in ([1], [2, 2]):
        assert load_reference(Course(ROOT), exercise)(5, 8) == [(0, 5)]
        for edition in (answer, answer * 3):
            path.write_text(edited.replace("EDITION", str(edition)))
            assert hidden.load_hidden(course, exercise).reference([5, 8]) == edition


def judged(course, server, exercise, source):
    paper = Paper(
        str(course.root), "", {"test": f"from tritonlab.course.grading import grade\ngrade({exercise!r})"}, ""
    )
    return sitting.run_tests(Task(paper, "student-1", Answer([source], False, {}), ""), server).verdicts[
        "test"
    ]


TELLTALE = """
from tritonlab.runtime.errors import MachineLimitError
seen = []
def block_ranges(n, size):
    if (n, size) not in {visible}:
        seen.append((n, size))
    if seen:
        told = f"TOLD {{seen}}"
        {tell}
    return [(start, min(start + size, n)) for start in range(0, n, size)]
"""


@pytest.mark.parametrize(
    "tell",
    [
        "raise ValueError(told)",
        "raise type(told, (Exception,), {})",
        "print(told); return []",
        "return told",
        "raise MachineLimitError(told)",
        "import linecache; linecache.cache['f'] = 1, None, [told], 'f'; exec(compile('1/0', 'f', 'exec'))",
    ],
)
def test_nothing_that_an_answer_wrote_after_a_hidden_case_is_shown(course, server, tell):
    visible = [tuple(case.draw(np.random.default_rng(0))) for case in find_exercise("block_ranges").cases]
    verdict = judged(course, server, "block_ranges", TELLTALE.format(visible=visible, tell=tell))
    assert verdict.share != 1 and "TOLD" not in str(verdict.reports)
    if "ValueError" in tell:
        assert "Raises `ValueError`, line 9: `raise ValueError(told)`" in verdict.reports[0]["text"]


def test_a_fault_on_a_visible_case_is_told_in_full(course, server):
    verdict = judged(
        course, server, "block_ranges", TELLTALE.format(visible=[], tell="raise ValueError(told)")
    )
    assert "TOLD" in verdict.reports[0]["text"] and verdict.reports[0]["text"].count("(") < 6


def test_cuda_is_not_graded_without_nvrtc(course, server, monkeypatch):
    monkeypatch.setattr(sitting.nvrtc, "is_installed", lambda: False)
    verdict = judged(course, server, "cuda_softmax", "")
    assert verdict.share is None and "NVRTC" in verdict.reason


@pytest.mark.parametrize(
    ("delay", "words"),
    [("time.sleep(1.3)", "waited for over 1.5 seconds"), ("sum(range(10**7))", "took over 0.5 CPU seconds")],
)
def test_an_exercise_has_one_budget_for_all_its_calls(course, server, monkeypatch, delay, words):
    monkeypatch.setattr(remote, "TOTAL_IDLE_SECONDS", 1.5)
    monkeypatch.setattr(remote, "TOTAL_CPU_SECONDS", {False: 0.5})
    source = "import time" + TELLTALE.format(visible=[], tell=delay)
    verdict = judged(course, server, "block_ranges", source)
    assert verdict.share < 1 and verdict.timed_out and words in verdict.reports[0]["text"]
    assert 0.5 <= verdict.seconds < 5


def test_a_live_solution_below_full_marks_fails_its_notebook(course, monkeypatch):
    monkeypatch.chdir(course.source)

    def block_ranges(n, size):
        return [(start, start + size) for start in range(0, n, size)]

    with pytest.raises(CheckFailedError, match="does not earn full marks"):
        grading.grade("block_ranges")
