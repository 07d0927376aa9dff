"""Makes a failing input as small as it can be while it still fails in the same way."""

from dataclasses import replace
from typing import Any

from tritonlab.sweep.layouts import CONTIGUOUS
from tritonlab.sweep.sizes import BUDGET, ladder, rounded_up
from tritonlab.sweep.trials import Probe, Trials, Verdict

#: What the whole search may cost. A new size may mean a new compile, so no case is free.
_BUDGET, _LEAST_COST = 30 * BUDGET, 3_000
#: It takes several inputs to find a mean error too large.
_DRAWS = 4


class _Search:
    def __init__(self, trials: Trials, failed: Verdict) -> None:
        assert failed.failure is not None
        self.trials, self.kind, self.left = trials, failed.failure.findings[0].kind, float(_BUDGET)
        self.best = replace(failed, probe=replace(failed.probe, config=failed.failure.options.config))

    def fails(self, probe: Probe) -> bool | None:
        """None if the point is no input."""
        if self.left <= 0:
            return False
        known = len(self.trials.verdicts)
        if (verdict := self.trials.attempt(probe)) is None:
            return None
        if len(self.trials.verdicts) > known:
            self.left -= max(verdict.cost, _LEAST_COST) * (_DRAWS if verdict.is_imprecise else 1)
        if verdict.failure is None or verdict.failure.findings[0].kind != self.kind:
            return False
        self.best = replace(verdict, probe=probe)
        return True

    def fails_with(self, **changes: Any) -> bool | None:
        return self.fails(replace(self.best.probe, point=self.best.probe.point | changes))

    def lessen(self, name: str, default: int) -> None:
        def fails_near(size: int) -> bool:
            smaller = (one for one in rounded_up(size, default) if one < self.best.probe.point[name])
            return next(
                (found for one in smaller if (found := self.fails_with(**{name: one})) is not None), False
            )

        passed, rungs = 0, ladder(default, self.best.blocks)
        for size in [1, 2, 3, 4, 5, *(size for size in rungs if size > 5)]:
            if size >= self.best.probe.point[name] or fails_near(size):
                break
            passed = size
        while (middle := (passed + self.best.probe.point[name]) // 2) > passed:
            passed = passed if fails_near(middle) else middle


def smallest(trials: Trials, failed: Verdict) -> Verdict:
    if failed.is_sample:
        return failed
    search, inputs = _Search(trials, failed), trials.subject.inputs
    for name, layout in failed.probe.layouts.items():
        if layout != CONTIGUOUS:
            search.fails(replace(search.best.probe, layouts=search.best.probe.layouts | {name: CONTIGUOUS}))
    for name, values in inputs.listed.items():
        if all(type(value) is int for value in values):
            any(search.fails_with(**{name: v}) for v in sorted(values) if v < search.best.probe.point[name])
    before = None
    while before != (point := [search.best.probe.point[name] for name in inputs.sizes]):
        before = point
        # The smaller ones first, which makes the search along the longest cheap.
        for name in sorted(inputs.sizes, key=search.best.probe.point.__getitem__):
            search.lessen(name, inputs.sizes[name])
    return search.best
