"""A check names where a wrong element's NaN arose, and tells a student nothing of a hidden case."""

from dataclasses import replace

import pytest

from tests.answers import ROOT, solution
from tritonlab.answers.answer_file import read_answer
from tritonlab.checking import discretion, remote
from tritonlab.checking.judge import in_process, judge
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import find_exercise
from tritonlab.exercises.model import Bounds
from tritonlab.layout import Course

STORE = "    tl.store(out_ptr + offsets, x + y"
SPOILT = "    ratio = (x - x) / (y - y)\n    tl.store(out_ptr + offsets, x + y + ratio"
ADD = solution("vector_add").replace("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")
TASK = find_exercise("vector_add")
FEW = replace(TASK, cases=TASK.cases[:2], bounds=Bounds())


def test_only_a_wrong_answer_is_run_again(define):
    def reruns(source):
        runner, asked = in_process(define(source).vector_add), []
        report = judge(
            FEW, lambda args, options: asked.append(options) or runner(args, options), explains=False
        )
        return report, sum(options.keeps_replays for options in asked)

    assert [reruns(source)[1] for source in (ADD, ADD.replace("x + y", "x - y"))] == [0, 0]
    report, count = reruns(ADD.replace(STORE, SPOILT))
    assert count == sum(not group.passed for group in report.groups) > 0
    assert report.findings[0].site.code == "ratio = (x - x) / (y - y)"


@pytest.mark.slow
def test_a_worker_names_it_too_but_not_for_a_hidden_case(tmp_path, server):
    (path := tmp_path / "answer.py").write_text(ADD.replace(STORE, SPOILT))
    answer, hidden = read_answer(path), load_hidden(Course(ROOT), TASK, seed=1)
    report = remote.judge_answer(FEW, answer, server)
    assert "in `(x - x) / (y - y)`: 0 divided by 0" in str(report)
    assert "show(" not in str(report), "the call was made in another process"

    unseen = replace(hidden, cases=tuple(case for case in hidden.cases if case.tier == "always")[:2])
    only_hidden = replace(FEW, cases=(next(case for case in TASK.cases if case.is_empty),))
    told = discretion.for_student(remote.judge_answer(only_hidden, answer, server, hidden=unseen), answer)
    assert "ratio = " in str(told)
    assert "divided by" not in str(told)
