"""Writes a result into the gradebook, with what it rests on, and says what that changes."""

import ast
import contextlib
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import utils

from tritonlab.answers import own_modules
from tritonlab.answers.definitions import needed_for
from tritonlab.answers.magics import as_python
from tritonlab.answers.notebooks import ANSWER_CELL_PREFIX, TEST_CELL_PREFIX
from tritonlab.answers.rebuild import gist
from tritonlab.course.digests import digest
from tritonlab.course.marking.results import Paper, Result, answer_in
from tritonlab.course.records import grounds
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import Basis, Earlier, Entry, read_entries, read_scheme, save_basis
from tritonlab.course.records.inferred_basis import read_graded
from tritonlab.course.records.intake import Intake
from tritonlab.course.records.marks import AWAITING, NOT_GRADED, cell_title, points_text
from tritonlab.course.records.standing import standing, standings


def _is_left_blank(cell: NotebookNode, intake: Intake) -> bool:
    """Never for a submission that could not be read, which is rebuilt as the blank edition."""
    if intake.problem or not utils.is_solution(cell):
        return False
    return bool(cell.metadata.nbgrader.get("checksum") == utils.compute_checksum(cell))


def _tagged(notebook: NotebookNode) -> dict[str, NotebookNode]:
    return {cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if "nbgrader" in cell.metadata}


def digest_answers(notebook: NotebookNode, folder: Path) -> dict[str, str]:
    """By graded cell, what a person would have marked: the text, or all the code that the exercise runs."""
    cells, answer, trees = _tagged(notebook), answer_in(notebook, folder), {}
    for index, source in enumerate(answer.cells):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            trees[index] = ast.parse(as_python(source))

    def work(name: str) -> object:
        exercise = name.removeprefix(TEST_CELL_PREFIX)
        if utils.is_solution(cells[name]):
            return gist(cells[name].source)
        own = [cell for key, cell in cells.items() if key == ANSWER_CELL_PREFIX + exercise]
        texts = {gist(cell.source) for cell in own} or set(map(gist, answer.cells))
        with contextlib.suppress(RecursionError, own_modules.TooLargeError):
            for needed in needed_for(exercise, trees, answer.checked_at.get(exercise)):
                lines = answer.cells[needed.cell].splitlines()[
                    needed.node.lineno - 1 : needed.node.end_lineno
                ]
                texts.add(gist("\n".join(lines)))
            texts.update(own_modules.own_modules(replace(answer, cells=list(texts))).values())
        return sorted(texts)

    return {name: digest(work(name)) for name in grounds.graded_cells(notebook)}


def complete_bases(books: Books, lesson: str, students: Collection[str]) -> None:
    """An inferred basis gets its answers only now, before the graded notebooks that show them are replaced."""
    for student, row in standings(books, lesson).items():
        if student not in students or (basis := row.entry.basis) is None or basis.answers:
            continue
        if (graded := read_graded(books, lesson, student)) and not Intake.of(graded).problem:
            basis.answers = digest_answers(graded, books.graded_notebook(lesson, student).parent)
            save_basis(books.gradebook, row.entry, basis)
    books.gradebook.db.commit()


def _entry(books: Books, lesson: str, student: str) -> Entry:
    return read_entries(books.gradebook, read_scheme(books.gradebook, lesson), [student]).get(
        student, Entry()
    )


@dataclass
class Scoring:
    """One submission's new scores, beside what the gradebook holds."""

    entry: Entry
    basis: Basis
    paper: Paper

    @classmethod
    def of(
        cls, books: Books, paper: Paper, student: str, notebook: NotebookNode, result: Result
    ) -> "Scoring":
        intake, cells = Intake.of(notebook), _tagged(notebook)
        basis = Basis(paper.grounds | {"files": intake.files}, points=paper.points)
        basis.answers = (
            dict.fromkeys(paper.points, intake.files)
            if intake.problem
            else digest_answers(notebook, books.folder(paper.lesson, student))
        )
        for name, points in paper.points.items():
            if name in paper.tests:
                share = result.verdicts[name].share
                basis.scores[name] = None if share is None else round(points * share, 2)
            else:
                basis.scores[name] = 0 if _is_left_blank(cells[name], intake) else None
        scoring = cls(_entry(books, paper.lesson, student), basis, paper)
        basis.earlier = {name: work for name in paper.points if (work := scoring._outdated_work(name))}
        return scoring

    def _answer_before(self, cell: str) -> str:
        old = self.entry.basis or Basis()
        other_files = "files" in grounds.changed(old.grounds, self.basis.grounds)
        return old.answers.get(cell, "" if other_files else self.basis.answers[cell])

    def _outdated_work(self, cell: str) -> Earlier | None:
        entry = self.entry
        if entry.basis is None or cell not in entry.by_hand:
            return None
        work = Earlier(**asdict(entry.by_hand[cell]))
        if entry.has_outdated_mark(cell) or entry.has_outdated_comment(cell):
            work.answer, work.points = entry.earlier(cell).answer, entry.earlier(cell).points
        else:
            work.answer = self._answer_before(cell)
            work.points = entry.basis.points.get(cell, self.basis.points[cell])
        if work.answer != self.basis.answers[cell]:
            return work if work.has_points or work.comment else None
        return work if work.score is not None and work.points != self.basis.points[cell] else None

    def _why(self, cell: str) -> str:
        names = grounds.changed((self.entry.basis or Basis()).grounds, self.basis.grounds)
        reasons = ["the answer changed"] * (self._answer_before(cell) != self.basis.answers[cell])
        if self.entry.basis and self.entry.basis.points.get(cell) == self.basis.points[cell]:
            names = [name for name in names if name != "points"]
        reasons += [grounds.REASONS[name] for name in names if name != "files" or not reasons]
        return " and ".join(reasons) or "it was judged again, with nothing changed that is on record"

    @property
    def moves(self) -> list[str]:
        lines = []
        for cell, before in self.entry.basis.scores.items() if self.entry.basis else []:
            if before is not None and (after := self.basis.scores.get(cell, before)) != before:
                lacking = NOT_GRADED if cell in self.paper.tests else AWAITING
                now = lacking if after is None else points_text(after)
                lines.append(f"{cell_title(cell)}: {points_text(before)} → {now}, because {self._why(cell)}.")
        return lines

    @property
    def outdated(self) -> dict[str, str]:
        """For the instructor, by cell."""
        notes = {}
        for cell, work in self.basis.earlier.items():
            what = "points have" if work.answer == self.basis.answers[cell] else "answer has"
            given = (
                "extra credit"
                if work.score is None
                else f"{points_text(work.score)} of {points_text(work.points)}"
            )
            note = (
                f"The {what} changed since it was given {given}. Mark it again, or press Resolve to keep that."
                if work.has_points
                else "The answer has changed since your comment, which stays off the feedback until you edit it."
            )
            notes[cell] = note + f" The comment was: {work.comment}" * bool(work.comment)
        return notes

    def save(self, books: Books, student: str, notebook: NotebookNode) -> None:
        """Manual grades and comments stay. One that is outdated shows in the formgrader as unresolved."""
        lesson, cells, intake = self.paper.lesson, _tagged(notebook), Intake.of(notebook)
        submitted = books.gradebook.find_submission_notebook(lesson, lesson, student)
        for grade in submitted.grades:
            grade.auto_score = self.basis.scores[grade.name]
            is_unscored = grade.auto_score is None and grade.manual_score is None
            grade.needs_manual_grade = is_unscored or self.basis.earlier.get(grade.name, Earlier()).has_points
        for comment in submitted.comments:
            comment.auto_comment = "No response." if _is_left_blank(cells[comment.name], intake) else None
        # The time is that of the files that were graded, never that of an earlier submission.
        submitted.assignment.timestamp = None
        save_basis(books.gradebook, self.entry, self.basis)
        books.gradebook.db.commit()
        standing(books, lesson, student)
