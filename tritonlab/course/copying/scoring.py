"""Scores every pair of answers to one exercise: what they share, weighed by how rare it is in the class."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
from scipy import sparse

from tritonlab.course.copying.fingerprints import Fingerprints

#: Answers with this share of their runs in common are versions of one another.
_ONE_VERSION = 0.7
#: Between two students, this much is left of a match that our solution explains.
_IF_OURS = 0.1
#: A student has hundreds of chances to be like a classmate by luck, and one to be like us.
_AGAINST_OURS = 2
#: What a shared name and a shared comment are worth, in runs of code.
_NAME, _COMMENT = 1.0, 8.0


def _table(rows: Sequence[Collection[Hashable]]) -> tuple[sparse.csr_array, list[Hashable]]:
    """1 where a row has a column's item, and those items."""
    columns: dict[Hashable, int] = {}
    indices = [columns.setdefault(item, len(columns)) for row in rows for item in row]
    starts = np.cumsum([0, *map(len, rows)])
    table = sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(rows), len(columns)))
    return table, list(columns)


def _shared(table: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return np.asarray((sparse.csr_array(table * weights) @ table.T).toarray())


def _votes(runs: sparse.csr_array) -> np.ndarray:
    """Answers that are nearly the same share one vote, or a ring would make its own code look common."""
    shared = (runs @ runs.T).toarray()
    sizes = shared.diagonal()
    return np.asarray(1 / (shared >= _ONE_VERSION * np.maximum.outer(sizes, sizes)).sum(axis=1))


def _rarity(table: sparse.csr_array, votes: np.ndarray) -> np.ndarray:
    """Of each column: at most 1, and near 0 for what every answer has."""
    holders = np.maximum(1, votes @ table[: len(votes)])
    return np.asarray(np.log((votes.sum() + 1) / holders) / np.log(len(votes) + 1))


def scores(theirs: Sequence[Fingerprints], ours: Sequence[Fingerprints]) -> np.ndarray:
    """A row for each of theirs. A column for each of theirs, and then for each of ours."""
    size, answers = len(theirs), [*theirs, *ours]
    runs, _ = _table([answer.runs for answer in answers])
    phrases, words = _table([answer.phrases for answer in answers])
    votes = _votes(runs[:size])
    worth = np.array([_COMMENT if " " in str(word) else _NAME for word in words])

    def score(if_ours: float) -> np.ndarray:
        code, wording = (
            _shared(table, _rarity(table, votes) * np.where(table[size:].sum(axis=0), if_ours, 1) * scale)
            for table, scale in ((runs, 1), (phrases, worth))
        )
        # Chance gives two answers a few rare runs in common. A copy has most of them.
        closeness = code / np.maximum(1e-9, np.minimum.outer(code.diagonal(), code.diagonal()))
        return np.asarray(closeness**2 * (code + wording))

    return np.hstack([score(_IF_OURS)[:size, :size], _AGAINST_OURS * score(1)[:size, size:]])
