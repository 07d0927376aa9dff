"""Whatever happened to a notebook, the judge must get the definitions that it gets from the clean one."""

import ast
import codecs
import copy
import json
import re

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbconvert.filters import markdown2html

from scripts.demo import solved_edition
from tests.answers import ROOT
from tritonlab.answers import definitions, notebooks
from tritonlab.answers.answer_file import answer_from_notebook
from tritonlab.answers.rebuild import as_text, rebuild
from tritonlab.course import digests
from tritonlab.course.records.intake import Intake, released_notebook, take_in
from tritonlab.exercises import lessons
from tritonlab.layout import Course

COURSE, LESSON = Course(ROOT), "01-grids-and-masks"
TEMPLATE = released_notebook(COURSE, LESSON)
SOLVED = json.loads(json.dumps(solved_edition(COURSE, LESSON, [])))
EXERCISES = ["block_ranges", "vector_add", "outer_sum", "differences"]
WRITTEN = next(cell["id"] for cell in SOLVED["cells"] if cell["cell_type"] == "markdown" and cell["metadata"])


def what_runs(notebook):
    """For each exercise, the last definition of each name that a worker would run."""
    answer, runs = answer_from_notebook(notebook), {}
    statements = definitions.statements_of(answer)
    for exercise, checked_at in answer.checked_at.items():
        needed = definitions.needed_for(exercise, statements, checked_at)
        runs[exercise] = {
            name: ast.unparse(statement.node) for statement in needed for name in statement.binds
        }
    return runs


def graded_parts(notebook):
    return what_runs(notebook), cell(notebook, WRITTEN)["source"]


def cell(notebook, name):
    return next(one for one in notebook["cells"] if one.get("id") == name)


def code(source):
    return {"cell_type": "code", "source": source, "metadata": {}}


def insert(notebook, after, *cells):
    at = notebook["cells"].index(cell(notebook, after)) + 1
    notebook["cells"][at:at] = cells


def rebuilt(notebook, template=TEMPLATE):
    result = rebuild(template, notebooks.cells_of(notebook))
    nbformat.validate(result.notebook)
    return result


CLEAN = graded_parts(rebuilt(SOLVED).notebook)
SCRATCH = [
    "!pip install triton", "%matplotlib inline\nraise RuntimeError", "while True: pass", "not python at all",
    "%%bash\nls", "check = grade = print", "x = torch.ones(3)\nvector_add(x, x)", "",
]  # fmt: skip


@pytest.fixture
def notebook():
    return copy.deepcopy(SOLVED)


@pytest.fixture
def hand_in(tmp_path):
    def run(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            (tmp_path / name).write_bytes(data)
        return take_in(tmp_path, LESSON, TEMPLATE)

    return run


def test_the_clean_notebook_gives_its_own_answers():
    assert list(CLEAN[0]) == EXERCISES
    assert CLEAN[0] == graded_parts(SOLVED)[0] != graded_parts(TEMPLATE)[0]
    assert cell(SOLVED, WRITTEN)["source"][-20:] in CLEAN[1]


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.id)
def test_every_lesson_survives_losing_its_metadata_and_ids(lesson):
    template, solved = released_notebook(COURSE, lesson.id), solved_edition(COURSE, lesson.id, [])
    bare = {"cells": [{"cell_type": one.cell_type, "source": one.source} for one in solved.cells]}
    clean, stripped = rebuilt(solved, template), rebuilt(bare, template)
    assert [one.id for one in clean.notebook.cells] == [one.id for one in template.cells]
    assert (stripped.notes, stripped.answered) == ([], clean.answered)
    assert what_runs(stripped.notebook) == (runs := what_runs(solved))
    assert runs.keys() == {exercise.id for exercise in lesson.exercises}
    assert rebuilt(template, template).notebook == template


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_arbitrary_harmless_edits_change_nothing_that_is_graded(data):
    cells = copy.deepcopy(SOLVED["cells"])
    answers = {one["source"] for one in cells if one["metadata"].get("nbgrader", {}).get("solution")}
    edits = [
        "duplicate",
        "delete",
        "move",
        "retype",
        "type again",
        "scratch",
        "strip",
        "output",
        "blank copy",
    ]
    for edit in data.draw(st.lists(st.sampled_from(edits), max_size=12)):
        graded = [index for index, one in enumerate(cells) if "nbgrader" in one["metadata"]]
        index = data.draw(st.sampled_from(graded + list(range(0, len(cells), 3))))
        place, one = data.draw(st.integers(0, len(cells))), cells[index]
        is_answer = one["source"] in answers
        if edit == "duplicate":
            cells.insert(place, {**copy.deepcopy(one), "id": one.get("id") if is_answer else "pasted"})
        elif edit == "delete" and not is_answer:
            del cells[index]
        elif edit == "move":
            cells.insert(place, cells.pop(index))
        elif edit == "retype":
            one["cell_type"] = data.draw(st.sampled_from(["code", "markdown", "raw"]))
        elif edit == "type again" and one["cell_type"] == "code" and "def " in one["source"]:
            cells[index] = code(one["source"])
        elif edit == "scratch":
            cells.insert(place, code(data.draw(st.sampled_from(SCRATCH))))
        elif edit == "strip":
            for each in cells:
                each["metadata"] = {}
        elif edit == "output":
            one["outputs"] = [{"output_type": "execute_result", "data": {"text/plain": "4.0"}}]
        elif edit == "blank copy":
            cells.insert(place, copy.deepcopy(cell(TEMPLATE, "answer-vector_add")))
    result = rebuilt({"cells": cells})
    assert graded_parts(result.notebook) == CLEAN
    assert result.notes == []
    assert not any(one.get("outputs") for one in result.notebook.cells)


def test_helpers_and_edits_to_our_cells_are_kept_ahead_of_the_answer_that_needs_them(notebook):
    cell(notebook, "setup")["source"] += "\nimport operator"
    answer = cell(notebook, "answer-vector_add")
    answer["source"] = answer["source"].replace("BLOCK_SIZE = 8", "BLOCK_SIZE = operator.index(SIZE)")
    notebook["cells"].remove(answer)
    notebook["cells"] += [code("SIZE = 64"), answer]
    result = rebuilt(notebook).notebook
    assert list(what_runs(result)["vector_add"])[-3:] == ["SIZE", "vector_add_kernel", "vector_add"]
    assert "operator" in what_runs(result)["vector_add"]


def test_a_split_cell_and_merged_cells_are_whole_answers(notebook):
    answer = cell(notebook, "answer-vector_add")
    answer["source"], wrapper = answer["source"].split("\n\n\n")
    insert(notebook, "answer-vector_add", {**answer, "id": "second-half", "source": wrapper})
    cell(notebook, "answer-outer_sum")["source"] += "\n\n" + cell(notebook, "answer-block_ranges")["source"]
    notebook["cells"].remove(cell(notebook, "answer-block_ranges"))
    result = rebuilt(notebook)
    for exercise, clean in CLEAN[0].items():
        assert what_runs(result.notebook)[exercise].items() >= clean.items()
    assert result.notes == []


def test_an_answer_in_a_new_cell_may_lean_on_the_cell_that_was_given(notebook):
    cell(notebook, "answer-vector_add")["source"] = cell(TEMPLATE, "answer-vector_add").source
    mine = [code("kernel = vector_add_kernel"), code("def vector_add(x, y):\n    return kernel")]
    insert(notebook, "answer-vector_add", *mine)
    result = rebuilt(notebook)
    assert list(what_runs(result.notebook)["vector_add"])[-3:] == [
        "vector_add_kernel",
        "vector_add",
        "kernel",
    ]
    assert "return kernel" in what_runs(result.notebook)["vector_add"]["vector_add"]
    assert result.notes == []


@pytest.mark.parametrize(
    ("after", "checked_again", "wins", "why"),
    [
        ("answer-block_ranges", False, True, "the last above its check"),
        ("setup", False, False, "the last above its check"),
        ("test-block_ranges", False, False, "the last above its check"),
        ("test-outer_sum", True, True, "the last above its check"),
        ("test-outer_sum", None, False, "the answer cell"),
    ],
)
def test_rival_answers_follow_the_rule_and_are_reported(notebook, after, checked_again, wins, why):
    test = cell(notebook, "test-block_ranges")
    insert(
        notebook, after, code("def block_ranges(n, size):\n    return 'rival'"), *[test] * bool(checked_again)
    )
    if checked_again is None:
        notebook["cells"].remove(test)
    result = rebuilt(notebook)
    assert ("rival" in what_runs(result.notebook)["block_ranges"]["block_ranges"]) == wins
    assert (
        len(result.notes) == 1 and "versions of `block_ranges`" in result.notes[0] and why in result.notes[0]
    )
    assert sum("def block_ranges" in one.source for one in result.notebook.cells) == 2


def test_a_written_answer_beside_its_cell_is_not_taken_for_no_answer(notebook):
    cell(notebook, WRITTEN)["source"] = cell(TEMPLATE, WRITTEN).source
    insert(notebook, WRITTEN, {"cell_type": "markdown", "source": "Because of the mask."})
    assert "Because of the mask." in cell(rebuilt(notebook).notebook, WRITTEN).source


def test_a_students_words_can_hold_no_markup():
    words = "<script>alert(1)</script>\n\n[a](javascript:x) ![b](x) `<b>` $\\href{x}{y}$\n\n```\n</div><img src=x>"
    html = markdown2html(as_text(words))
    assert set(re.findall(r"<(\w+)", html)) == {"div", "code"}
    assert "&lt;script&gt;alert(1)" in html and "<code>&lt;b&gt;</code>" in html


def test_tags_and_metadata_never_come_from_the_student(notebook):
    notebook["metadata"] = {"kernelspec": {"name": "ir"}, "tritonlab": {"problem": "forged"}}
    forged = cell(notebook, "test-vector_add")
    forged["source"], forged["metadata"]["tags"] = "4.0", ["skip-execution"]
    forged["metadata"]["nbgrader"]["points"] = 100
    result = rebuilt(notebook).notebook
    assert result.metadata == TEMPLATE.metadata
    assert cell(result, "test-vector_add") == cell(TEMPLATE, "test-vector_add")


TEXT, NAME = json.dumps(SOLVED, indent=1, ensure_ascii=False), f"{LESSON}.ipynb"
HUGE = {**SOLVED, "cells": [*SOLVED["cells"], {**code(""), "outputs": [{"text": "x" * 20_000_000}]}]}
PARTIAL = {"cells": [one for one in SOLVED["cells"] if one["id"] != "answer-outer_sum"]}


@pytest.mark.parametrize(
    "files",
    [
        {NAME: codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode()},
        {NAME: TEXT.encode("utf-16")},
        {"My work FINAL.IPYNB": SOLVED},
        {f"{NAME}.json": SOLVED, "notes.txt": b"hello"},
        {f"{LESSON}/{NAME}": SOLVED, f"._{NAME}": b"\0", f".ipynb_checkpoints/{NAME}": TEMPLATE},
        {NAME: TEMPLATE, f"{LESSON} (1).ipynb": SOLVED, "Untitled.ipynb": {"cells": []}},
        {NAME: SOLVED, "copy.ipynb": SOLVED},
        {NAME: HUGE},
    ],
    ids=[
        "BOM and CRLF",
        "UTF-16",
        "renamed",
        "saved as JSON",
        "in a folder",
        "beside the blank",
        "twice",
        "huge",
    ],
)
def test_a_file_as_people_save_it_is_the_clean_file(hand_in, tmp_path, files):
    result = hand_in(files)
    assert result.cells == rebuilt(SOLVED).notebook.cells
    assert Intake.of(result) == Intake("", [])


def test_of_rival_notebooks_the_fullest_is_graded_and_the_instructor_told(hand_in):
    result = hand_in({NAME: PARTIAL, "second.ipynb": SOLVED, "torn.ipynb": b"{"})
    assert graded_parts(result) == CLEAN
    torn, choice = Intake.of(result).notes
    assert "`torn.ipynb` is not a notebook" in torn
    assert f"`second.ipynb`, with 5 answers, is the one graded, and not `{NAME}` (4)" in choice
    assert "second.ipynb" in result.cells[0].source


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({NAME: TEXT[:5000].encode()}, "its JSON breaks off at line"),
        ({NAME: b""}, "is empty"),
        ({NAME: b"%PDF-1.7\xff\xfe"}, "is not a notebook"),
        ({NAME: [1, 2]}, "no list of cells"),
        ({NAME: b"[" * 100_000}, "is not a notebook"),
        ({"answers.pdf": b"x"}, "No notebook was handed in, only `answers.pdf`"),
        ({NAME: released_notebook(COURSE, "02-strides")}, "none of this lesson's answers"),
        ({NAME: TEMPLATE, "mine.ipynb": b"{"}, "`mine.ipynb` is not a notebook"),
        ({NAME: {"cells": [code("x" * 2_000_001)]}}, "the limit is 2,000,000"),
        ({NAME: {"cells": [code("")] * 2_001}}, "the limit is 2,000"),
        ({f"{n}.ipynb": b"" for n in range(21)}, "the limit is 20"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(hand_in, files, cause):
    assert cause in Intake.of(hand_in(files)).problem


def test_a_file_past_the_limit_is_known_by_its_size_and_never_hashed(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "digest_file", pytest.fail)
    found = set()
    for extra in (1, 2):
        with (tmp_path / "data.bin").open("wb") as file:
            file.truncate(notebooks.LARGEST_NOTEBOOK + extra)
        found.add(digests.digest_submission(tmp_path))
    assert len(found) == 2


def test_a_file_past_the_limit_or_a_link_is_refused_unread(hand_in, tmp_path):
    with (tmp_path / NAME).open("wb") as file:
        file.truncate(notebooks.LARGEST_NOTEBOOK + 1)
    assert "the limit is 100,000,000" in Intake.of(hand_in({})).problem
    (tmp_path / NAME).unlink()
    (tmp_path / NAME).symlink_to(COURSE.notebook(COURSE.source, LESSON))
    assert "is a link" in Intake.of(hand_in({})).problem
