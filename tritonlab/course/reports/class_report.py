"""How a class did on a lesson: scores from the gradebook, and mistakes from the result files."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tritonlab.course.marking.results import Result, results_folder
from tritonlab.course.records.books import has_gradebook, open_books
from tritonlab.course.records.grounds import in_lesson_order
from tritonlab.course.records.marks import AWAITING, NOT_GRADED, Mark, points_text
from tritonlab.course.records.standing import Standing, lapses, standings
from tritonlab.layout import Course, CourseError
from tritonlab.units import count

_BANDS = 10
_OUTCOMES = ("full marks", "partial credit", "no credit", "not started", AWAITING, NOT_GRADED)


def _listed(counts: Counter[str], order: tuple[str, ...]) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in order if counts[name])


@dataclass
class Mistake:
    #: What was seen: the title of a report's first finding.
    title: str
    #: The known mistake that explains it, if any.
    cause: str
    #: One student's finding in full.
    example: str
    students: list[str] = field(default_factory=list)


@dataclass
class ExerciseSummary:
    title: str
    points: float
    scores: list[float] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    failed_groups: Counter[str] = field(default_factory=Counter)
    #: Students who lost points, and whose result file is gone or is not the one in the gradebook.
    unexplained: int = 0
    _mistakes: dict[str, Mistake] = field(default_factory=dict)

    @property
    def mean(self) -> str:
        waiting = self.outcomes[AWAITING] + self.outcomes[NOT_GRADED]
        # Blank answers are scored first, and their mean would pass for the class's.
        if waiting and len(self.scores) == self.outcomes["not started"]:
            return "no mean yet"
        mean = points_text(statistics.fmean(self.scores))
        return f"mean {mean} of {points_text(self.points)}{' so far' * bool(waiting)}"

    @property
    def tally(self) -> str:
        return _listed(self.outcomes, _OUTCOMES)

    @property
    def mistakes(self) -> list[Mistake]:
        return sorted(self._mistakes.values(), key=lambda mistake: (-len(mistake.students), mistake.title))

    def add(self, student: str, mark: Mark, reports: list[dict[str, Any]], was_read: bool) -> None:
        if mark.score is None or mark.is_outdated:
            self.outcomes[AWAITING if mark.awaits_a_person and was_read else NOT_GRADED] += 1
            return
        self.scores.append(mark.score)
        is_blank = {report["status"] for report in reports} == {"not-started"}
        if mark.score > 0:
            self.outcomes["full marks" if mark.score >= mark.points else "partial credit"] += 1
        elif is_blank or (mark.is_written and mark.automatic == 0):
            self.outcomes["not started"] += 1
        else:
            self.outcomes["no credit"] += 1
        if not mark.is_written and not reports and mark.automatic is not None:
            self.unexplained += mark.automatic < mark.points
        for report in reports:
            if report["status"] == "failed" and report["findings"]:
                self._add_failure(student, report)

    def _add_failure(self, student: str, report: dict[str, Any]) -> None:
        self.failed_groups.update(name for name, passed in report["groups"].items() if not passed)
        title, cause = report["title"], report["mistake"]
        example = report["findings"][0]["message"].removesuffix(cause).strip()
        mistake = self._mistakes.setdefault(cause or title, Mistake(title, cause, example))
        if mistake.students[-1:] != [student]:
            mistake.students.append(student)


@dataclass
class ClassReport:
    lesson: str
    rows: list[Standing]
    exercises: list[ExerciseSummary]

    @property
    def scores(self) -> list[float]:
        return [row.score for row in self.rows if row.score is not None]

    @property
    def overview(self) -> list[str]:
        statuses = Counter[str](row.status for row in self.rows)
        order = ("graded", "awaiting manual grade", "not graded", "missing")
        lines = [f"{count(len(self.rows), 'student')}: {_listed(statuses, order)}."]
        if scores := self.scores:
            figures = statistics.fmean(scores), statistics.median(scores), min(scores), max(scores)
            mean, median, lowest, highest = map(points_text, figures)
            so_far = " so far" * ("awaiting manual grade" in statuses)
            lines.append(
                f"Scores{so_far}, out of {points_text(self.rows[0].max_score)}: "
                f"mean {mean}, median {median}, lowest {lowest}, highest {highest}."
            )
            if len(scores) < len(self.rows):
                lines.append("Work that is missing or not graded is left out of these figures.")
        return [*lines, *lapses(self.rows)]

    @property
    def bands(self) -> list[tuple[str, int]]:
        """How many scored in each tenth of the points, best first."""
        most, step = self.rows[0].max_score, 100 // _BANDS
        if not self.scores or not most:
            return []
        counts = Counter(min(_BANDS - 1, int(round(_BANDS * score / most, 6))) for score in self.scores)
        return [
            (f"{band * step}–{(band + 1) * step - (band < _BANDS - 1)}%", counts[band])
            for band in reversed(range(_BANDS))
        ]


def _reports(result: Result | None, mark: Mark) -> list[dict[str, Any]]:
    """Only those behind the gradebook's score: a stopped run can leave a newer result."""
    verdict = result.verdicts.get(mark.name) if result else None
    if verdict is None or verdict.share is None or verdict.score(mark.points) != mark.automatic:
        return []
    return verdict.reports


def _exercises(course: Course, lesson: str, rows: list[Standing]) -> list[ExerciseSummary]:
    summaries: dict[str, ExerciseSummary] = {}
    for row in (row for row in rows if row.status != "missing"):
        student, marks = row.student_id, row.counted.values()
        result = Result.load(results_folder(course, lesson) / f"{student}.json")
        was_read = any(mark.automatic is not None for mark in marks)
        for mark in marks:
            summary = summaries.setdefault(mark.name, ExerciseSummary(mark.title, mark.points))
            summary.add(student, mark, _reports(result, mark), was_read)
    return [summaries[name] for name in in_lesson_order(course, lesson, summaries)]


def class_report(course: Course, lesson: str) -> ClassReport:
    rows = []
    if has_gradebook(course):
        with open_books(course) as books:
            rows = list(standings(books, lesson).values())
    if not any(row.entry.basis for row in rows):
        raise CourseError(f"Nobody's {lesson} has been graded yet. Run `tritonlab grade {lesson}` first.")
    return ClassReport(lesson, rows, _exercises(course, lesson, rows))
