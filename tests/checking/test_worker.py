"""Files judged in workers: whatever a student's code does, it costs only its own exercise."""

import codecs
import json
from dataclasses import replace

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.answers import IMPORTS, ROOT, solution
from tritonlab.answers.answer_file import read_answer
from tritonlab.answers.notebooks import UnreadableFileError
from tritonlab.checking import remote
from tritonlab.exercises import find_exercise
from tritonlab.exercises.model import Bounds

ADD = solution("vector_add").replace("BLOCK_SIZE = 8", "BLOCK_SIZE = 1024")
KERNEL, WRAPPER = ADD.removeprefix(IMPORTS).split("\n\n\n")


@pytest.fixture
def judge_file(tmp_path, server):
    def run(content, name="answer.py", exercise="vector_add"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        # These tests are about loading, for which a few cases do as well as all.
        task = find_exercise(exercise)
        task = replace(task, cases=task.cases[:3], bounds=Bounds())
        return remote.judge_answer(task, read_answer(path), server)

    return run


def notebook(*cells):
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return nbformat.writes(new_notebook(cells=cells))


def in_wrapper(code):
    return ADD.replace("    n = x.numel()", f"    {code}\n    n = x.numel()")


@pytest.mark.parametrize(
    ("source", "kind", "words"),
    [
        (in_wrapper("import os; os._exit(3)"), "crash", "code 3"),
        (in_wrapper("import ctypes; ctypes.string_at(0)"), "crash", "Segmentation fault"),
        (ADD + "import os; os._exit(0)", "crash", "code 0"),
        (in_wrapper("import time; time.sleep(600)"), "timeout", "doing nothing"),
        (in_wrapper("while True: print('x' * 1000)"), "timeout", "while True"),
        (in_wrapper("raise SystemExit(0)"), "error", "SystemExit"),
        (in_wrapper("input()"), "error", "EOFError"),
        (ADD.replace("mask = offsets < n", "mask = offsets <"), "error", "SyntaxError`, line 11"),
        (ADD.replace("offsets < n", "offsets\0 < n"), "error", "line 11: `mask = offsets␀ < n`"),
        (
            ADD.replace("import triton\n", "import tritn as triton\n").replace("import triton.l", "#"),
            "error",
            "Error",
        ),
        ("from kernels_ref.vector_add import vector_add", "error", "may not use the course's references"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_runaway_answer_is_named(judge_file, monkeypatch, server, source, kind, words):
    monkeypatch.setattr(remote, "IDLE_SECONDS", 0.6)
    monkeypatch.setattr("tritonlab.checking.trial.HOST_SECONDS", 0.5)
    (finding,) = judge_file(source).findings
    assert finding.kind == kind
    assert words in finding.message
    assert psutil.Process(server.process.popen.pid).children() == []


def test_replacing_the_checker_in_the_worker_earns_nothing(judge_file):
    cheat = (
        "import tritonlab.checking.compare as c\nc.compare = lambda *a, **k: (None, None)\n"
        "torch.allclose = torch.equal = lambda *a, **k: True\n"
    )
    assert judge_file(ADD.replace("x + y", "x - y") + cheat).findings[0].kind == "wrong-value"


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + ADD.replace("\n", "\r\n").encode(),
        ADD.encode("utf-16"),
        ADD.encode("utf-16-le"),
        (ADD + "# café\n").encode("cp1252"),
        "from __future__ import annotations\n" + ADD + "def later(a: Missing): pass\n",
        ADD + "assert False\nif __name__ == '__main__':\n    while True: pass\n",
        (ROOT / "kernels_ref" / "vector_add.py").read_text(),
    ],
    ids=[
        "BOM and CRLF",
        "UTF-16",
        "no BOM",
        "Windows-1252",
        "future import",
        "scratch code",
        "the reference",
    ],
)
def test_a_script_as_people_save_it_passes(judge_file, content):
    assert judge_file(content).status == "passed"


def test_a_notebook_gives_only_what_the_exercise_needs(judge_file):
    test_cell = new_code_cell('check("vector_add")', metadata={"nbgrader": {"grade_id": "test-vector_add"}})
    content = notebook(
        "!pip install triton\n%load_ext autoreload\n"
        + IMPORTS
        + "import os\nfrom tritonlab import check, show",
        "SIZES = {}\nSIZES['block'] = 1024\nos._exit(1)",
        "while True: pass",
        "this is not Python",
        new_markdown_cell("def vector_add(x, y): return x"),
        "%%time\n" + KERNEL,
        WRAPPER.replace("1024", "SIZES['block'] * later()") + "\ncheck('vector_add')\nshow(vector_add, 1, 2)",
        test_cell,
        "def later():\n    return 1",
        "vector_add_kernel = None",
    )
    assert judge_file(content, "lesson.ipynb").status == "passed"


def test_cells_that_were_run_in_another_order_get_a_second_try(judge_file):
    wrapper = WRAPPER.replace("1024", "WIDTH * FACTOR")
    cells = ["WIDTH = 2 * HALF\nFACTOR = HALF / 7", wrapper, KERNEL, "HALF = QUARTER * 2", IMPORTS]
    content = notebook(*cells, "QUARTER = 256\nFACTOR = 1")
    assert judge_file(content, "lesson.ipynb").status == "passed"


def test_a_name_used_too_early_within_one_cell_is_still_an_error(judge_file):
    content = notebook(IMPORTS, KERNEL, "WIDTH = 2 * HALF\nHALF = 512\n" + WRAPPER.replace("1024", "WIDTH"))
    (finding,) = judge_file(content, "lesson.ipynb").findings
    assert "'HALF' is not defined" in finding.message


def test_a_cell_that_dies_as_it_loads_costs_no_exercise_that_only_shares_its_names(judge_file):
    dying = "def scale_add(x):\n    pass\nx = os._exit(5)\nfor i in range(3):\n    os._exit(6)"
    scratch = "\nx = 1\nx += 1\nprint(x)\nfor i in range(2):\n    print(i)"
    content = notebook(IMPORTS + "import os", dying, KERNEL, WRAPPER + scratch)
    assert judge_file(content, "lesson.ipynb").status == "passed"
    assert judge_file(content, "lesson.ipynb", "scale_add").findings[0].kind == "crash"


def test_a_finding_in_a_notebook_counts_lines_within_its_cell(judge_file):
    content = notebook(IMPORTS, KERNEL.replace("x + y, mask=mask", "x + y"), WRAPPER)
    (finding,) = judge_file(content, "lesson.ipynb").to_json()["findings"]
    assert (finding["kind"], finding["cell"], finding["line"]) == ("out-of-bounds-write", 2, 8)


@pytest.mark.parametrize(
    "source",
    [
        "",
        in_wrapper("raise NotImplementedError"),
        ADD.replace("pid = tl", 'tl.static_assert(False, "not started")\n    pid = tl'),
        ADD.replace("pid = tl", "raise NotImplementedError()\n    pid = tl"),
    ],
    ids=["empty", "wrapper", "kernel", "stock stub in a kernel"],
)
def test_an_unfinished_answer_is_not_started(judge_file, source):
    report = judge_file(source)
    assert (report.status, report.score, report.findings) == ("not-started", 0, [])


def test_what_this_machine_cannot_run_is_neither_a_pass_nor_a_zero(judge_file):
    assembly = 'tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [offsets], tl.int32, True, 1) < n'
    report = judge_file(ADD.replace("offsets < n", assembly))
    assert (report.status, report.score) == ("unavailable", None)
    assert "not your code" in report.note


@pytest.mark.parametrize("content", ['{"cells": [', json.dumps([1]), json.dumps({"cells": [3]})])
def test_a_broken_notebook_says_so(judge_file, content):
    with pytest.raises(UnreadableFileError, match="is not a notebook"):
        judge_file(content, "lesson.ipynb")
