"""Taking a newer edition of a lesson."""

import codecs
import json
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from scripts.demo import solved_edition
from tests.cli.test_cli import invoke
from tritonlab.course.student.workspace import newer_editions, prepare_workspace

LESSON = "01-grids-and-masks"
NOTE = "My *note* on $x_1$ <b>and</b> [a link](y)"


def edit(path, change):
    notebook = nbformat.read(path, 4)
    change(notebook.cells, {cell.id: cell for cell in notebook.cells})
    nbformat.write(notebook, path)


def texts(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return {cell.id: cell.source for cell in notebook.cells}


def update(course, *arguments):
    return invoke("update", *arguments, "--course", course.root)


@pytest.fixture
def mine(course):
    """A solved copy, of which the course then gets a newer edition."""
    prepare_workspace(course)
    nbformat.write(solved_edition(course, LESSON, []), path := course.notebook(course.work, LESSON))

    def revise(cells, by_id):
        cells[0].source += "\n\nA clearer opening."
        by_id["test-vector_add"].source += "  # revised"
        cells.insert(cells.index(by_id["answer-vector_add"]), new_markdown_cell("New advice.", id="advice"))

    edit(course.notebook(course.release, LESSON), revise)
    return path


def test_answers_are_carried_over_and_the_old_file_is_kept(course, mine):
    before, solved = mine.read_bytes(), texts(mine)
    edition = nbformat.read(course.notebook(course.release, LESSON), 4).cells
    answers = [cell.id for cell in edition if cell.metadata.get("nbgrader", {}).get("solution")]
    expected = {cell.id: solved[cell.id] if cell.id in answers else cell.source for cell in edition}
    assert newer_editions(course) == [mine]
    result = update(course)
    assert (result.exit_code, list(texts(mine).items())) == (0, list(expected.items()))
    assert "Answers carried over: 5. Cells of your own: 0." in result.stdout
    (backup,) = (course.work / "backups").iterdir()
    assert backup.read_bytes() == before
    assert backup.name in result.stdout
    assert newer_editions(course) == []
    assert update(course).stdout == "Nothing is newer.\n"


def test_own_cells_and_edited_examples_stay_where_they_were(course, mine):
    def scribble(cells, by_id):
        at = cells.index(by_id["answer-vector_add"])
        cells[at:at] = [new_markdown_cell(NOTE), new_code_cell("BLOCK = 64")]
        by_id["setup"].source += "\nimport math"

    edit(mine, scribble)
    setup = texts(mine)["setup"]
    update(course, "01")
    names, sources = map(list, zip(*texts(mine).items(), strict=True))
    assert sources[names.index("setup") + 1] == setup
    assert sources.index(NOTE) + 1 == sources.index("BLOCK = 64") < names.index("answer-vector_add")


@pytest.mark.parametrize("damage", ["no ids or metadata", "BOM and CRLF", "no record of its edition"])
def test_a_copy_as_people_keep_it_gives_the_same_notebook(damage, course, mine, tmp_path):
    shutil.copytree(course.work, tmp_path / "before")
    update(course)
    clean = texts(mine)
    shutil.copytree(tmp_path / "before", course.work, dirs_exist_ok=True)
    if damage == "no ids or metadata":
        cells = [
            {key: cell[key] for key in ("cell_type", "source")}
            for cell in json.loads(mine.read_text())["cells"]
        ]
        mine.write_text(json.dumps({"cells": cells}))
    elif damage == "BOM and CRLF":
        mine.write_bytes(codecs.BOM_UTF8 + mine.read_bytes().replace(b"\n", b"\r\n"))
    else:
        shutil.rmtree(course.work / ".editions")
    update(course)
    assert texts(mine) == clean
    assert len(list((course.work / "backups").iterdir())) == 2


def test_a_changed_stub_replaces_only_a_blank_answer_and_a_dropped_exercise_is_kept(course, mine):
    blank, solved = texts(course.notebook(course.release, LESSON)), texts(mine)
    edit(mine, lambda cells, by_id: by_id["answer-outer_sum"].update(source=blank["answer-outer_sum"]))

    def revise(cells, by_id):
        for name in ("answer-outer_sum", "answer-vector_add"):
            by_id[name].source += "\n# a new stub"
        cells.remove(by_id["answer-differences"])

    edit(course.notebook(course.release, LESSON), revise)
    said, after = update(course).stdout, texts(mine)
    assert after["answer-outer_sum"].endswith("# a new stub")
    assert after["answer-vector_add"] == solved["answer-vector_add"]
    assert solved["answer-differences"] in after.values()
    assert "The code given for `vector_add` has changed" in said
    assert "`differences` is no longer asked" in said


def test_a_torn_notebook_is_left_alone_and_spoils_no_other(course, mine):
    mine.write_text(torn := mine.read_text()[:500])
    edit(course.root / "notebooks/playground.ipynb", lambda cells, _: cells.append(new_code_cell("new")))
    result = update(course)
    assert (result.exit_code, mine.read_text()) == (1, torn)
    assert "its JSON breaks off" in result.stdout
    assert "new" in texts(course.work / "playground.ipynb").values()


def test_only_the_named_lesson_is_touched(course, mine):
    before = mine.read_bytes()
    assert update(course, "02").stdout == "Nothing is newer.\n"
    assert (update(course, "77").exit_code, mine.read_bytes()) == (2, before)


def test_nothing_changes_if_the_backup_cannot_be_written(course, mine):
    before = mine.read_bytes()
    (course.work / "backups").write_text("A file is in the way.")
    assert (update(course).exit_code, mine.read_bytes()) == (1, before)
