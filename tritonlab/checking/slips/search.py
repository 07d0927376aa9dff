"""Tries one change after another, and believes only one that mends more inputs than the smallest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tritonlab.checking import trial as trials
from tritonlab.checking.compare import Expectation, from_spec
from tritonlab.checking.slips.slip import Slip, can_combine, repair_for
from tritonlab.checking.trial import Runner, Trial
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.session import Options

#: All costs are in interpreted operations, so that the search ends at the same place on every machine.
_BUDGET = 90_000
#: One call, and the reading of each character of a kernel's changed text.
_CALL, _CHARACTER = 60, 0.1
_LANES_PER_OPERATION = 500
#: The most that one call may take. A change may make a loop endless.
_LONGEST_RUN = 8_000
#: The most elements in an input that the judge did not get to.
_LARGEST_CASE = 10_000
#: Inputs with fewer elements come out right by coincidence.
_TELLING = 12
_PASSES_TRIED = 3
#: Once a change has mended some groups, this many more get the chance to mend them all.
_RIVALS = 12

#: Given a group's name and its smallest failure: a few larger inputs of that group, which were not judged.
Larger = Callable[[str, Trial], list[Expectation]]


@dataclass(frozen=True)
class Proof:
    slip: Slip
    #: How many other inputs came out right.
    others: int
    #: The failed groups whose smallest failing case it mends.
    groups: tuple[str, ...]


def _size(expectation: Expectation) -> int:
    return trials.elements_in(expectation.args)


def _contiguous(arg: Any) -> Any:
    """With the storage offset kept, so that only the strides change."""
    if not isinstance(arg, torch.Tensor):
        return arg
    offset = int(arg.storage_offset())
    return arg.new_zeros(offset + arg.numel())[offset:].view(arg.shape).copy_(arg)


def larger_cases(group: str, failed: Trial) -> list[Expectation]:
    """A group is judged only up to its first failure. These are a middling and a large case beyond that."""
    exercise = failed.expectation.exercise
    larger = [
        (case.size, index)
        for index, case in enumerate(exercise.cases)
        if case.group == group
        and case.tier == "always"
        and not (case.refused or case.experiment)
        and _size(failed.expectation) + 1 <= case.size <= _LARGEST_CASE
    ]
    larger.sort()
    return [
        from_spec(exercise, exercise.cases[index].draw(np.random.default_rng(exercise.seed_of(index))))
        for _, index in dict.fromkeys(larger[(len(larger) - 1) // 2 :][:1] + larger[-1:])
    ]


class Search:
    def __init__(self, runner: Runner, passes: Sequence[Trial], larger: Larger) -> None:
        self._runner, self.larger, self._left = runner, larger, float(_BUDGET)
        cheap = [one.expectation for one in passes if 0 < one.run.work <= _LONGEST_RUN // 4]
        cheap = sorted((one for one in cheap if not one.form_only), key=_size, reverse=True)
        self._passes = cheap[:: max(1, len(cheap) // _PASSES_TRIED)][:_PASSES_TRIED]

    def _call(self, args: list[Any], options: Options) -> Run:
        run = self._runner(args, options)
        text = sum(map(len, options.repair.texts.values())) if options.repair else 0
        self._left -= _CALL + _CHARACTER * text + run.work + run.lanes / _LANES_PER_OPERATION
        if run.failure and not run.work and run.failure.cause in ("crash", "timeout", "machine"):
            self._left = 0  # The wrapper or its worker is in trouble, and every further call would be slow.
        return run

    def attempt(
        self, slips: Sequence[Slip], expectation: Expectation, options: Options, *, compiles: bool = False
    ) -> Trial:
        """Compiling takes far longer than interpreting, so it is left for a change that has passed all else."""
        positions = {position for slip in slips for position in slip.contiguous}
        args = [_contiguous(arg) if i in positions else arg for i, arg in enumerate(expectation.args)]
        options = replace(options, repair=repair_for(slips, compiles=compiles), work_limit=_LONGEST_RUN)
        return trials.judge_run(self._call, replace(expectation, args=args), options)

    def _mends(self, slips: Sequence[Slip], expectation: Expectation, options: Options) -> bool | None:
        """None if this input takes too long to tell."""
        trial = self.attempt(slips, expectation, options)
        return None if trial.findings and trial.findings[0].kind == "timeout" else not trial.findings

    def prove(
        self, group: str, failed: dict[str, Trial], candidates: Iterable[Slip], known: Sequence[Slip]
    ) -> Proof | None:
        """The first change that, on top of those `known`, mends this group and spoils no case that passed."""
        target, best, rivals = failed[group], None, _RIVALS
        witnesses: list[Expectation] | None = None
        for slip in candidates:
            # A slip around the kernel costs little, and is tried even with the budget spent.
            if (self._left <= 0 and slip.edits) or (best and (rivals := rivals - 1) < 0):
                break
            slips = [*known, slip]
            if not can_combine(slips) or not self._mends(slips, target.expectation, target.options):
                continue
            if witnesses is None:
                witnesses = [*self.larger(group, target), *self._passes]
            proof = self._corroborate(slips, group, failed, witnesses)
            if proof is None or (best and len(proof.groups) <= len(best.groups)):
                continue
            if self.attempt(slips, target.expectation, target.options, compiles=True).findings:
                continue
            best = proof
            if len(best.groups) == len(failed) or not slip.edits:
                break
        return best

    def _corroborate(
        self, slips: list[Slip], group: str, failed: dict[str, Trial], witnesses: list[Expectation]
    ) -> Proof | None:
        target, right, slip = failed[group], list[Expectation](), slips[-1]
        if slip.contiguous:
            # That the layout matters needs no more proof, and other inputs have other layouts.
            slips, witnesses = [replace(slip, contiguous=tuple(range(64))), *slips], []
        for witness in witnesses:
            if (verdict := self._mends(slips, witness, target.options)) is False:
                return None
            right += [witness] * bool(verdict)
        others = {
            name: trial.expectation
            for name, trial in failed.items()
            if name != group and self._mends(slips, trial.expectation, trial.options)
        }
        right += others.values()
        is_telling = right and max(map(_size, [target.expectation, *right])) >= _TELLING
        if slip.contiguous:
            return Proof(slip, 0, (group, *others))
        return Proof(slip, len(right), (group, *others)) if is_telling else None
