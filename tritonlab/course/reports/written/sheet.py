"""Writes the marking sheet: a row for each written answer, with the rubric beside it."""

import re
from pathlib import Path
from typing import Any

from tritonlab.answers.notebooks import UnreadableFileError, read_node
from tritonlab.course.records.books import Books
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.marks import points_text
from tritonlab.course.records.tables import write_table
from tritonlab.course.reports.written.answers import Answer, fitted, written_answers
from tritonlab.course.reports.written.importing import WIDTHS, Imports, has_unimported_marks
from tritonlab.layout import CourseError
from tritonlab.units import count

_RUBRIC = re.compile(r"^(?:[#* ]*Rubric[*: ]*|=== BEGIN MARK SCHEME ===)$", re.MULTILINE | re.IGNORECASE)


def _guides(books: Books, lesson: str) -> dict[str, dict[str, str]]:
    """By cell, what a marker reads. With no heading "Rubric", the whole cell is the rubric."""
    try:
        cells = read_node(books.course.notebook(books.course.source, lesson)).cells
    except UnreadableFileError as error:
        raise CourseError(f"The rubric cannot be read. {error}") from None
    guides = {}
    for before, cell in zip([None, *cells], cells, strict=False):
        *sample, rubric = _RUBRIC.split(cell.source.replace("=== END MARK SCHEME ===", ""), maxsplit=1)
        guides[cell.metadata.get("nbgrader", {}).get("grade_id")] = {
            "rubric": rubric.strip(),
            "sample_answer": "".join(sample).strip(),
            "question": before.source if before and before.cell_type == "markdown" else "",
        }
    return guides


def _note(answer: Answer, mates: list[str]) -> str:
    entry, mark = answer.row.entry, answer.mark
    notes = [f"Also for {', '.join(mates)}."] * bool(mates)
    notes += ["Not answered, so 0 unless you give a mark."] * (mark.automatic == 0)
    earlier = entry.earlier(mark.name)
    if entry.has_outdated_mark(mark.name) and mark.is_outdated:
        given = f"{points_text(earlier.score or 0)} of {points_text(earlier.points)}"
        notes.append(f"It had {given}, before the answer or its points changed.")
    elif mark.is_outdated:
        notes.append("Others in the group have different marks.")
    if entry.has_outdated_comment(mark.name):
        notes.append(f"The comment was: {earlier.comment}")
    if mark.extra_credit:
        notes.append(f"It also has {points_text(mark.extra_credit)} of extra credit.")
    return " ".join(notes)


def write_sheet(books: Books, lesson: str, to: Path | None) -> list[str]:
    """Returns what the instructor should know."""
    if to is None:
        (to := books.course.root / "reports" / f"{lesson}-marks.xlsx").parent.mkdir(exist_ok=True)
    if to.suffix.lower() not in (".xlsx", ".csv"):
        raise CourseError(f"The marking sheet is a spreadsheet. Name an .xlsx or a .csv file, not {to}.")
    gone, guides, answers = dropped(books.gradebook), _guides(books, lesson), written_answers(books, lesson)
    imports = Imports(books.course, lesson)
    if to.is_file() and has_unimported_marks(to, answers, imports):
        raise CourseError(
            f"{to} would be replaced, and it has marks or other text that were never imported. "
            "Import its marks with --from, or delete it, or name another file with --to."
        )
    answers = [one for one in answers if one.student not in gone and one.row.status != "missing"]
    table: list[list[Any]] = [list(WIDTHS)]
    waiting = 0
    for answer in sorted(answers, key=lambda one: one.mark.name):
        first, *mates = (one.student for one in answer.group if one.student not in gone)
        if answer.digest and answer.student == first:
            mark = answer.mark
            cells: dict[str, Any] = guides.get(mark.name, {}) | {
                "student_id": first, "answer": answer.text, "mark": mark.manual, "out_of": mark.points,
                "comment": mark.comment, "note": _note(answer, mates), "cell": mark.name, "key": str(answer.key),
            }  # fmt: skip
            table.append([fitted(one) if isinstance(one, str) else one for one in map(cells.get, WIDTHS)])
            waiting += mark.is_outdated or mark.score is None
    if len(table) == 1:
        raise CourseError(
            f"{lesson} has no written answers that are ready to mark. Run `tritonlab grade {lesson}`."
        )
    write_table(to, "marks", table, WIDTHS)
    imports.keep({to: {}})
    lines = [f"Wrote {to}, with {count(len(table) - 1, 'answer')}, {waiting} still to mark."]
    if unread := list(dict.fromkeys(answer.student for answer in answers if not answer.digest)):
        lines.append(f"Left out, being not graded: {', '.join(unread)}.")
    return [*lines, f"Fill in the columns mark and comment, then run `tritonlab marks {lesson} --from FILE`."]
