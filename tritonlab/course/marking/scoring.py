"""Writes a result into the gradebook, with what it rests on, and says what that changes."""

import contextlib
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

from nbformat import NotebookNode
from nbgrader import utils

from tritonlab.answers import own_modules
from tritonlab.answers.definitions import needed_for, statements_of
from tritonlab.answers.notebooks import ANSWER_CELL_PREFIX, TEST_CELL_PREFIX
from tritonlab.answers.rebuild import gist
from tritonlab.course.digests import digest
from tritonlab.course.marking.results import Result, Task
from tritonlab.course.marking.tasks import answer_in
from tritonlab.course.records import grounds
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import Basis, Earlier, Entry, save_basis
from tritonlab.course.records.inferred_basis import read_graded
from tritonlab.course.records.intake import Intake
from tritonlab.course.records.marks import AWAITING, NOT_GRADED, cell_title, points_text
from tritonlab.course.records.standing import standings


def _is_left_blank(cell: NotebookNode, intake: Intake) -> bool:
    """Never for a submission that could not be read, which is rebuilt as the blank edition."""
    if intake.problem or not utils.is_solution(cell):
        return False
    return bool(cell.metadata.nbgrader.get("checksum") == utils.compute_checksum(cell))


def _tagged(notebook: NotebookNode) -> dict[str, NotebookNode]:
    return {cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if "nbgrader" in cell.metadata}


def digest_answers(notebook: NotebookNode, folder: Path) -> dict[str, str]:
    """By graded cell, what a person would have marked: the text, or all the code that the exercise runs."""
    cells, answer, statements = _tagged(notebook), answer_in(notebook, folder), []
    with contextlib.suppress(RecursionError):
        statements = statements_of(answer)

    def work(name: str) -> object:
        exercise = name.removeprefix(TEST_CELL_PREFIX)
        if utils.is_solution(cells[name]):
            return gist(cells[name].source)
        own = [cell for key, cell in cells.items() if key == ANSWER_CELL_PREFIX + exercise]
        texts = {gist(cell.source) for cell in own} or set(map(gist, answer.cells))
        for needed in needed_for(exercise, statements, answer.checked_at.get(exercise)):
            lines = answer.cells[needed.cell].splitlines()
            texts.add(gist("\n".join(lines[needed.node.lineno - 1 : needed.node.end_lineno])))
        with contextlib.suppress(own_modules.TooLargeError):
            texts.update(own_modules.own_modules(replace(answer, cells=list(texts))).values())
        return sorted(texts)

    return {name: digest(work(name)) for name in grounds.graded_cells(notebook)}


def complete_bases(books: Books, lesson: str, students: Collection[str]) -> None:
    """An inferred basis gets its answers only now, before the graded notebooks that show them are replaced."""
    for student, row in standings(books, lesson, students).items():
        if (basis := row.entry.basis) is None or basis.answers:
            continue
        if (graded := read_graded(books, lesson, student)) and not Intake.of(graded).problem:
            basis.answers = digest_answers(graded, books.graded_notebook(lesson, student).parent)
            save_basis(books.gradebook, row.entry.notebook_id, basis)
    books.gradebook.db.commit()


class Scoring:
    """One submission's new scores, beside its `entry` in the gradebook. `notebook` is as the intake rebuilt it."""

    def __init__(
        self, books: Books, task: Task, notebook: NotebookNode, result: Result, entry: Entry
    ) -> None:
        self.books, self.task, self.notebook, self.result, self.entry = books, task, notebook, result, entry
        paper, self.intake = task.paper, Intake.of(notebook)
        self.blank = {name for name, cell in _tagged(notebook).items() if _is_left_blank(cell, self.intake)}
        self.basis = basis = Basis(paper.grounds | {"files": self.intake.files}, points=paper.points)
        basis.answers = (
            dict.fromkeys(paper.points, self.intake.files)
            if self.intake.problem
            else digest_answers(notebook, books.folder(paper.lesson, task.student))
        )
        for name, points in paper.points.items():
            if name in paper.tests:
                basis.scores[name] = result.verdicts[name].score(points)
            else:
                basis.scores[name] = 0 if name in self.blank else None
        basis.earlier = {name: work for name in paper.points if (work := self._outdated_work(name))}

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
                lacking = NOT_GRADED if cell in self.task.paper.tests else AWAITING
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
                f"The {what} changed since it was given {given}. Mark it again, or press Resolve in the formgrader."
                if work.has_points
                else "The answer has changed since your comment, which stays off the feedback until you edit it."
            )
            notes[cell] = note + f" The comment was: {work.comment}" * bool(work.comment)
        return notes

    def save(self) -> None:
        """Manual grades and comments stay. One that is outdated shows in the formgrader as unresolved."""
        if Result.load(self.task.result_file) != self.result:
            self.result.save(self.task.result_file)
        gradebook, lesson = self.books.gradebook, self.task.paper.lesson
        submitted = gradebook.find_submission_notebook(lesson, lesson, self.task.student)
        for grade in submitted.grades:
            grade.auto_score = self.basis.scores[grade.name]
            is_unscored = grade.auto_score is None and grade.manual_score is None
            grade.needs_manual_grade = is_unscored or self.basis.earlier.get(grade.name, Earlier()).has_points
        for comment in submitted.comments:
            comment.auto_comment = "No response." if comment.name in self.blank else None
        # The time is that of the files that were graded, never that of an earlier submission.
        submitted.assignment.timestamp = None
        save_basis(gradebook, submitted.id, self.basis)
        gradebook.db.commit()
