"""Reads a lesson out of the gradebook in a few queries. nbgrader's own totals scan every grade for each student."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any

from nbgrader.api import Assignment, Comment, Grade, Gradebook, SubmittedAssignment, SubmittedNotebook
from sqlalchemy import Column, MetaData, String, Table, Text

from tritonlab.answers.notebooks import ANSWER_CELL_PREFIX, TEST_CELL_PREFIX
from tritonlab.layout import CourseError

_FORMAT = 1
#: In the gradebook itself, so that scores and what they rest on are written together, and copied together.
_BASES = Table(
    "tritonlab_basis", MetaData(), Column("notebook_id", String(32), primary_key=True), Column("basis", Text)
)


@dataclass
class Scheme:
    """A lesson's graded cells, as they were last released."""

    lesson: str
    duedate: datetime | None = None
    points: dict[str, float] = field(default_factory=dict)
    #: The source of each cell that a judge grades. A person grades the others.
    tests: dict[str, str] = field(default_factory=dict)
    #: The name of each graded or answer cell, by the gradebook's id.
    names: dict[str, str] = field(default_factory=dict)


@dataclass
class HandWork:
    """What a person entered for one graded cell."""

    score: float | None = None
    extra_credit: float | None = None
    comment: str = ""

    @property
    def has_points(self) -> bool:
        return self.score is not None or bool(self.extra_credit)


@dataclass
class Earlier(HandWork):
    """Hand work on an answer that has since changed, with that answer's digest and the points it was out of."""

    answer: str = ""
    points: float = 0


@dataclass
class Basis:
    """What one submission's scores rest on."""

    #: A digest of each thing named in `grounds.REASONS`.
    grounds: dict[str, str] = field(default_factory=dict)
    #: The rest are by graded cell. An answer's digest is left out where it is not known.
    answers: dict[str, str] = field(default_factory=dict)
    points: dict[str, float] = field(default_factory=dict)
    scores: dict[str, float | None] = field(default_factory=dict)
    earlier: dict[str, Earlier] = field(default_factory=dict)


@dataclass
class Entry:
    """One student's lesson."""

    submission_id: str | None = None
    notebook_id: str | None = None
    timestamp: datetime | None = None
    extension: timedelta | None = None
    penalty: float | None = None
    automatic: dict[str, float | None] = field(default_factory=dict)
    by_hand: dict[str, HandWork] = field(default_factory=dict)
    #: The cells that the formgrader shows as needing a grade. Saving or resolving one takes it out.
    unresolved: set[str] = field(default_factory=set)
    basis: Basis | None = None

    @property
    def has_scores(self) -> bool:
        return any(score is not None for score in self.automatic.values()) or any(
            work != HandWork() for work in self.by_hand.values()
        )

    def earlier(self, cell: str) -> Earlier:
        return (self.basis and self.basis.earlier.get(cell)) or Earlier()

    def has_outdated_mark(self, cell: str) -> bool:
        work, then = self.by_hand[cell], self.earlier(cell)
        is_same = (work.score, work.extra_credit) == (then.score, then.extra_credit)
        return then.has_points and is_same and cell in self.unresolved

    def has_outdated_comment(self, cell: str) -> bool:
        """A person who has marked the new answer has seen the comment beside it, and let it stand."""
        work = self.by_hand[cell]
        is_marked = work.has_points and not self.has_outdated_mark(cell)
        return bool(work.comment) and work.comment == self.earlier(cell).comment and not is_marked


def read_scheme(gradebook: Gradebook, lesson: str) -> Scheme:
    assignment = gradebook.db.query(Assignment).filter_by(name=lesson).one_or_none()
    scheme = Scheme(lesson, assignment and assignment.duedate)
    for notebook in assignment.notebooks if assignment else []:
        if notebook.name == lesson:
            graded = sorted([*notebook.grade_cells, *notebook.task_cells], key=lambda cell: cell.name)
            judged = {cell.name for cell in notebook.grade_cells} - {c.name for c in notebook.solution_cells}
            sources = {cell.name: cell.source for cell in notebook.source_cells}
            scheme.points = {cell.name: cell.max_score for cell in graded}
            scheme.tests = {name: sources[name] for name in sorted(judged)}
            scheme.names = {cell.id: cell.name for cell in [*graded, *notebook.solution_cells]}
    return scheme


def _basis(text: str) -> Basis:
    fields = json.loads(text)
    if fields.pop("format") != _FORMAT:
        raise CourseError("This gradebook was graded by a newer tritonlab. Upgrade to read it.")
    return Basis(**fields | {"earlier": {cell: Earlier(**one) for cell, one in fields["earlier"].items()}})


def read_entries(
    gradebook: Gradebook, scheme: Scheme, students: Collection[str] | None = None
) -> dict[str, Entry]:
    db, handed, notebook = gradebook.db, SubmittedAssignment, SubmittedNotebook
    _BASES.create(db.connection(), checkfirst=True)

    def rows(*columns: Any) -> Any:
        query = db.query(handed.student_id, *columns).select_from(handed).join(Assignment).outerjoin(notebook)
        query = query.filter(Assignment.name == scheme.lesson)
        return query if students is None else query.filter(handed.student_id.in_(students))

    entries = {}
    heads = rows(handed.id, notebook.id, handed.timestamp, handed.extension, notebook.late_submission_penalty)
    for student, *fields, text in heads.add_columns(_BASES.c.basis).outerjoin(
        _BASES, _BASES.c.notebook_id == notebook.id
    ):
        entries[student] = entry = Entry(*fields)
        entry.by_hand, entry.basis = {cell: HandWork() for cell in scheme.points}, text and _basis(text)
    grades = rows(
        Grade.cell_id, Grade.auto_score, Grade.manual_score, Grade.extra_credit, Grade.needs_manual_grade
    )
    for student, cell, automatic, manual, extra, is_unresolved in grades.join(
        Grade, Grade.notebook_id == notebook.id
    ).filter(Grade.cell_id.in_(scheme.names)):
        entry, name = entries[student], scheme.names[cell]
        entry.automatic[name], entry.by_hand[name] = automatic, HandWork(manual, extra)
        if is_unresolved:
            entry.unresolved.add(name)
    comments = rows(Comment.cell_id, Comment.manual_comment).join(Comment, Comment.notebook_id == notebook.id)
    for student, cell, text in comments.filter(
        Comment.cell_id.in_(scheme.names), Comment.manual_comment != ""
    ):
        # A comment on code is typed under the answer, and its points under the test.
        name = scheme.names[cell]
        name = name if name in scheme.points else TEST_CELL_PREFIX + name.removeprefix(ANSWER_CELL_PREFIX)
        entries[student].by_hand.setdefault(name, HandWork()).comment = text
    return entries


def save_basis(gradebook: Gradebook, notebook_id: str | None, basis: Basis) -> None:
    """It is committed along with whatever else has changed."""
    text = json.dumps({"format": _FORMAT, **asdict(basis)})
    gradebook.db.execute(_BASES.delete().where(_BASES.c.notebook_id == notebook_id))
    gradebook.db.execute(_BASES.insert(), {"notebook_id": notebook_id, "basis": text})
