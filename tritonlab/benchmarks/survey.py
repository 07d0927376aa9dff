"""The measurements that lesson 07 draws. The kernels are graded answers, so a script takes them.

python -m scripts.survey --output tritonlab/benchmarks/survey.json
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tritonlab.benchmarks import records
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.comparison import Comparison
from tritonlab.benchmarks.suite import Benchmark
from tritonlab.benchmarks.timing import Timing

RECORDED = Path(__file__).with_name("survey.json")


@dataclass(frozen=True)
class HarnessRun:
    """One vector add, timed in several ways."""

    n: int
    n_bytes: int
    #: Milliseconds in the order taken, by harness.
    samples: dict[str, list[float]]


@dataclass
class Survey:
    #: The card, the versions, the command and the method.
    about: dict[str, Any]
    ceilings: Ceilings
    harnesses: list[HarnessRun] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    #: What could not be measured, and why.
    failures: list[str] = field(default_factory=list)

    @property
    def provenance(self) -> str:
        return records.provenance(self.about)

    def of(self, workload: str) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.workload == workload]

    def small_and_large(self, name: str, benchmark: Benchmark | None) -> list[Comparison]:
        """Where a hand-out lacks the exercise, its first and last jobs stand in for the sizes that it names."""
        jobs = self.of(name)
        if benchmark is None:
            return [jobs[0], jobs[-1]]
        sizes = set(map(benchmark.size_text, benchmark.workload.small_and_large))
        return [job for job in jobs if job.size in sizes]


def load(path: str | Path | None = None) -> Survey:
    """A survey from its file; by default the course's own."""
    record = json.loads(Path(path or RECORDED).read_text(encoding="utf-8"))
    for row in record["comparisons"]:
        for times in row["times"].values():
            times.update({method: Timing(**figures) for method, figures in times.items()})
    return Survey(
        record["about"],
        Ceilings(**record["ceilings"]),
        [HarnessRun(**row) for row in record["harnesses"]],
        [Comparison(**row) for row in record["comparisons"]],
        record["failures"],
    )
