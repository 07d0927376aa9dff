"""The course's own runs of the headline sizes, one card's lines after another's.

tritonlab bench --json >> tritonlab/benchmarks/headline.jsonl
"""

import json
from pathlib import Path
from typing import NamedTuple

from tritonlab.benchmarks import records
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.contest import Contest

RECORDED = Path(__file__).with_name("headline.jsonl")


class Results(NamedTuple):
    contests: list[Contest]
    ceilings: Ceilings
    card: str
    provenance: str

    def of(self, workload: str) -> Contest | None:
        return next((contest for contest in self.contests if contest.workload == workload), None)


def runs() -> list[Results]:
    found: dict[str, Results] = {}
    for line in map(json.loads, RECORDED.read_text(encoding="utf-8").splitlines()):
        run = Results([], Ceilings(**line["ceilings"]), line["card"], records.provenance(line))
        found.setdefault(run.card, run).contests.append(Contest.from_json(line))
    return list(found.values())


def load() -> Results:
    """The first card's run, which is the one that a reader with no GPU is shown."""
    return runs()[0]
