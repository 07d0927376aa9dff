"""Finding a student's answers, and training on them."""

import json
from dataclasses import replace

import nbformat
import pytest
import torch

import tritonlab
from scripts.demo import solved_edition
from tests.answers import ROOT, solution
from tritonlab import role
from tritonlab.capstone.accounts import count_step, time_step
from tritonlab.capstone.answers import gather
from tritonlab.capstone.comparison import train_both
from tritonlab.capstone.sizes import LARGE, SMALL
from tritonlab.capstone.stand_ins import STAND_INS
from tritonlab.capstone.training import KernelTrainer
from tritonlab.course.student.workspace import prepare_workspace
from tritonlab.exercises.lesson_16_capstone import LESSON
from tritonlab.layout import CourseError
from tritonlab.runtime import machine

ONE_STEP = replace(SMALL, steps=1)
RMSNORM, MATMUL, BACKWARD = "05-rmsnorm", "06-matmul", "12-backward"
ATOMICS = "13-atomics-and-scans"


@pytest.fixture
def save(course):
    """Solves a lesson in `work/`, where every other lesson is blank."""
    prepare_workspace(course)

    def solve(lesson, *edits, extra=""):
        notebook = solved_edition(course, lesson, list(edits))
        notebook.cells.insert(2, nbformat.v4.new_code_cell(extra))
        nbformat.write(notebook, course.notebook(course.work, lesson))

    return solve


@pytest.fixture
def source_answers(define):
    names = {e.id: getattr(define(solution(e.id)), e.id) for e in LESSON.exercises}
    return gather(names, ROOT / "source")


def test_the_lessons_own_answers_follow_pytorch(source_answers):
    assert [str(part.report) for part in source_answers.parts.values() if not part.report.passed] == []
    comparison = train_both(source_answers.kernels, replace(SMALL, steps=2), tritonlab.setup())
    assert comparison.wrong_gradients == []
    assert comparison.widest_gap < 2e-3


def test_lesson_15s_tuned_matmul_can_be_swapped_in(define):
    kernels = {**STAND_INS, "matmul": define(solution("grouped_matmul")).grouped_matmul}
    assert train_both(kernels, ONE_STEP, tritonlab.setup()).wrong_gradients == []


def test_whatever_is_missing_or_failing_is_named_and_replaced(course, save, tmp_path, capsys):
    noisy = ("def residual_rmsnorm(", 'print("noise")\ncheck("inverse_rms")\ndef residual_rmsnorm(')
    save(RMSNORM, noisy, extra=f"open({str(tmp_path / 'scratch ran')!r}, 'w').close()")
    save(MATMUL, ("acc += tl.dot(a, b)", "acc = tl.dot(a, b)"))
    course.notebook(course.work, BACKWARD).write_text('{"cells": [')
    course.notebook(course.work, ATOMICS).unlink()
    answers = gather({"swap_heads": "not a function"}, course.work)

    statuses = {name: part.report.status for name, part in answers.parts.items()}
    failing = dict.fromkeys(("matmul", "rmsnorm_backward", "trainable_swiglu"), "failed")
    assert statuses == dict.fromkeys(STAND_INS, "not-started") | failing | {"residual_rmsnorm": "passed"}
    assert answers.parts["matmul"].report.findings[0].kind == "wrong-value"
    assert "JSON breaks off" in answers.parts["rmsnorm_backward"].report.findings[0].message
    assert [name for name in STAND_INS if answers.kernels[name] is not STAND_INS[name]] == [
        "residual_rmsnorm"
    ]
    assert not (tmp_path / "scratch ran").exists()
    assert capsys.readouterr().out == "" and role.has_reader()

    ((name, counts),) = count_step(answers.own).items()
    rows = SMALL.batch * SMALL.context
    assert (name, counts.launches) == ("residual_rmsnorm", 3)
    assert counts.minimum_bytes == 3 * (3 * rows + 1) * SMALL.width * 2


def test_an_answer_whose_last_check_failed_must_pass_it_now(course, save):
    def status():
        return gather({}, course.work).parts["embedding_backward"].report.status

    # The model's gradients are contiguous, so only the lesson's own check can see this.
    save(ATOMICS, ("(dy, *dy.stride(), indices", "(dy, d, 1, indices"))
    assert status() == "passed"
    course.progress.mkdir()
    (course.progress / "embedding_backward.json").write_text(json.dumps({"format": 1, "status": "failed"}))
    assert status() == "failed"
    save(ATOMICS)
    assert status() == "passed"


def test_a_wrapper_that_insists_on_a_gpu_trains_as_it_checks(define, tmp_path):
    source = solution("swap_heads").replace("    b, m, n, d = ", "    assert x.is_cuda\n    b, m, n, d = ")
    answers = gather({"swap_heads": define(source).swap_heads}, tmp_path)
    assert list(answers.own) == ["swap_heads"]
    assert train_both(answers.kernels, ONE_STEP, tritonlab.setup()).wrong_gradients == []


@pytest.mark.skipif(machine.has_gpu(), reason="A GPU has no guard.")
def test_with_no_gpu_a_later_fault_is_explained_and_nothing_is_timed(define, tmp_path):
    source = solution("swap_heads").replace("triton.next_power_of_2(d))", "16)").replace("< d)", "< 16)")
    answers = gather({"swap_heads": define(source).swap_heads}, tmp_path)
    trainer = KernelTrainer(answers.kernels, replace(ONE_STEP, heads=6), torch.device("cpu"))
    with pytest.raises(CourseError, match=r"`swap_heads` stopped the model.*line \d+"):
        trainer.train()
    with pytest.raises(CourseError, match="needs a GPU"):
        time_step(answers.kernels, SMALL)


@pytest.mark.skipif(not machine.has_gpu(), reason="Needs a GPU.")
def test_on_a_gpu_the_large_model_learns_and_is_timed(source_answers):
    comparison = train_both(source_answers.kernels, LARGE, tritonlab.setup())
    yours, pytorch = (sum(run.losses[-50:]) / 50 for run in (comparison.yours, comparison.pytorch))
    assert comparison.wrong_gradients == []
    assert yours < 0.5 and yours == pytest.approx(pytorch, rel=0.1)
    times = time_step(source_answers.kernels, LARGE)
    for cost in (times.yours, times.pytorch):
        assert 0 < cost.replay.ms < cost.eager.ms
        assert cost.peak_bytes > 3 * comparison.yours.trainer.weights.nbytes


def test_an_answer_in_plain_python_is_tried_on_its_own_cases_and_on_the_story(define, tmp_path):
    def report(function):
        return gather({"training_windows": function}, tmp_path).parts["training_windows"].report

    right = define(solution("training_windows")).training_windows
    assert report(right).passed
    assert "learn to copy" in report(lambda *args: right(*args)[:1] * 2).findings[0].mistake
    assert not report(lambda tokens, *rest: right(tokens[:20], *rest)).passed
    assert not report(STAND_INS["training_windows"]).passed
