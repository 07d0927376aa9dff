"""Adds up each pair's scores, and chooses the pairs that are worth a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tritonlab.course.copying.fingerprints import Fingerprints
from tritonlab.course.copying.reading import ClassWork, Work
from tritonlab.course.copying.scoring import scores

OURS = "our solution"
_LEAST_SCORE = 0.5
#: Among more students than this who are already linked, a further pair says nothing new.
_SMALL_RING = 5
_NEARLY_ALL = 0.8


@dataclass
class Match:
    """Two answers to one exercise."""

    exercise: str
    score: float
    left: Fingerprints
    right: Fingerprints
    #: Where the right one is, if it is ours.
    file: str

    @cached_property
    def shared(self) -> tuple[set[int], set[int]]:
        """Each side's matching tokens."""
        left, right = self.left, self.right
        return left.covered_by(right) - left.given, right.covered_by(left) - right.given


@dataclass
class Pair:
    first: Work
    #: None for our solution.
    second: Work | None
    score: float
    #: The highest score first.
    matches: list[Match]

    @property
    def labels(self) -> tuple[str, str]:
        return self.first.label, self.second.label if self.second else OURS

    @property
    def exercises(self) -> list[str]:
        """Those that the score mostly comes from."""
        return [match.exercise for match in self.matches if match.score >= self.matches[0].score / 10]

    @cached_property
    def share(self) -> float:
        """How much of one student's own code matches, common or not: of two students, the higher figure."""
        return max(
            sum(len(match.shared[side]) for match in self.matches)
            / sum(len(answer.code) - len(answer.given) for answer in work.answers.values())
            for side, work in enumerate((self.first, self.second))
            if work
        )


class Ranking:
    """In its tables, a row is a work. A column is another, or at the end our solution."""

    def __init__(self, found: ClassWork) -> None:
        self.found, self._size = found, len(found.works)
        self._scores: dict[str, np.ndarray] = {}
        #: For each exercise and work, the solution that it is nearest to.
        self._files: dict[tuple[str, int], str] = {}
        for name, ours in found.ours.items():
            if rows := [row for row, work in enumerate(found.works) if name in work.answers]:
                table = scores([found.works[row].answers[name] for row in rows], list(ours.values()))
                between, with_ours = np.hsplit(table, [len(rows)])
                self._scores[name] = whole = np.zeros((self._size, self._size + 1), np.float32)
                whole[np.ix_(rows, rows)], whole[rows, -1] = between, with_ours.max(axis=1)
                for row, nearest in zip(rows, with_ours.argmax(axis=1), strict=True):
                    self._files[name, row] = list(ours)[nearest]
        self._totals = sum(self._scores.values(), np.zeros((self._size, self._size + 1))).round(3)
        teams = np.array(["/".join(work.group or work.students) for work in found.works])
        self._totals[:, :-1][teams[:, None] == teams] = 0
        # A dropped student's work matters only as what someone else may have had.
        gone = [row for row, work in enumerate(found.works) if work.dropped.issuperset(work.students)]
        self._totals[np.ix_(gone, [*gone, -1])] = 0

    @property
    def typical(self) -> float:
        """The median, over the class, of a student's highest score."""
        return float(np.median(self._totals.max(axis=1)))

    def _pair(self, row: int, column: int) -> Pair:
        first = self.found.works[row]
        second = self.found.works[column] if column < self._size else None
        matches = []
        for name, table in self._scores.items():
            if score := float(table[row, column]):
                file = "" if second else self._files[name, row]
                other = second.answers[name] if second else self.found.ours[name][file]
                matches.append(Match(name, score, first.answers[name], other, file))
        matches.sort(key=lambda match: -match.score)
        return Pair(first, second, float(self._totals[row, column]), matches)

    def _in_order(self) -> Iterator[tuple[int, int]]:
        rows, columns = np.nonzero(np.triu(self._totals) >= _LEAST_SCORE)
        order = np.argsort(-self._totals[rows, columns], kind="stable")
        return zip(rows[order].tolist(), columns[order].tolist(), strict=True)

    def pairs(self, top: int, student: str | None = None) -> list[Pair]:
        """The highest first. One more near copy of work that is listed already does not count towards `top`."""
        wanted = {row for row, work in enumerate(self.found.works) if student in (None, *work.students)}
        rings, listed, pairs = DisjointSet(range(self._size)), set[int](), []
        for row, column in self._in_order():
            if wanted.isdisjoint((row, column)):
                continue
            if column < self._size and not rings.merge(row, column) and rings.subset_size(row) > _SMALL_RING:
                continue
            pair = self._pair(row, column)
            top -= listed.isdisjoint((row, column)) or pair.share < _NEARLY_ALL
            if top < 0:
                break
            listed |= {row, column}
            pairs.append(pair)
        return pairs
