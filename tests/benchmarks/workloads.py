"""The package's workloads, and changed ones in their place."""

import importlib
import types
from dataclasses import replace

from tritonlab.benchmarks.suite import Benchmark, all_benchmarks
from tritonlab.exercises.catalogue import lessons_by_exercise
from tritonlab.notebook import measuring, racing

SUITE = all_benchmarks()
MEASURED = [name for name, benchmark in SUITE.items() if benchmark.workload.small_and_large]
_SMALL_BY_RANK = {1: (1000,), 2: (64, 3), 3: (5, 7, 33), 4: (1, 2, 19, 16)}
_SMALL = {
    "rope": (5, 3, 6),
    "paged_decode": (2, 48),
    "fp8_matmul": (5, 16, 48),
    "expert_matmul": (19, 24, 8, 3),
    "sample_token": (32, 101),
}


def small(name):
    """A size that the contract and every peer allow, and that is quick to interpret."""
    return _SMALL.get(name) or _SMALL_BY_RANK[len(SUITE[name].workload.headline[0])]


def change_workload(monkeypatch, name, **changes):
    module = importlib.import_module(f"{lessons_by_exercise()[name].package}.{name}")
    exercise = getattr(module, name)
    changed = replace(exercise, workload=replace(exercise.workload, **changes))
    monkeypatch.setattr(module, name, changed)
    return Benchmark.of(changed)


def pretend(monkeypatch, *, gpu):
    """Only `race` and `measure` are deceived."""
    for module in (measuring, racing):
        monkeypatch.setattr(module, "machine", types.SimpleNamespace(has_gpu=lambda: gpu))


def hand_out_only(monkeypatch, name):
    """As in a hand-out of this exercise's lesson alone."""
    lesson = lessons_by_exercise()[name]
    monkeypatch.setattr("tritonlab.exercises.catalogue.lessons", lambda: (lesson,))
