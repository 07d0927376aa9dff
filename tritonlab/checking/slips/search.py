"""Tries one change after another, and believes only one that mends more inputs than the smallest."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tritonlab.checking import trial as trials
from tritonlab.checking.compare import Expectation, compare, from_spec
from tritonlab.checking.slips.slip import Slip, can_combine, repair_for, together
from tritonlab.checking.trial import Runner, Trial
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.session import Options

#: All costs are in interpreted operations, so that the search ends at the same place on every machine.
#: The first cause may take this many, and each later one half as many.
_BUDGET = 90_000
#: One call, and the reading of each character of a kernel's changed text.
_CALL, _CHARACTER = 60, 0.15
_LANES_PER_OPERATION = 500
#: The most that one call may take. A change may make a loop endless.
_LONGEST_RUN = 6_000
#: The most elements in an input that the judge did not get to.
_LARGEST_CASE = 20_000
#: Inputs with fewer elements come out right by coincidence.
_TELLING = 12
_PASSES_TRIED = 3

REPAIRABLE = (
    "wrong-value", "out-of-bounds-read", "out-of-bounds-write", "unwritten-output", "race", "undefined-value",
    "input-modified",
)  # fmt: skip

#: Given a group's name and its smallest failure: a few larger inputs of that group, which were not judged.
Larger = Callable[[str, Trial], Iterable[Expectation]]


@dataclass(frozen=True)
class Proof:
    slip: Slip
    #: How many other inputs came out right.
    others: int
    #: The other failures that it mends, and those that still fail with it.
    mended: tuple[str, ...]
    unmended: tuple[str, ...]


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
        self._runner, self._larger = runner, larger
        self._spent, self._budgets = 0.0, itertools.count(_BUDGET, _BUDGET // 2)
        cheap = [one.expectation for one in passes if 0 < one.run.work <= _LONGEST_RUN // 4]
        cheap = sorted((one for one in cheap if not one.form_only), key=_size, reverse=True)
        self._passes = cheap[:: max(1, len(cheap) // _PASSES_TRIED)][:_PASSES_TRIED]
        #: The inputs that a promising change took too long on.
        self._too_long: list[Expectation] = []

    def _call(self, args: list[Any], options: Options) -> Run:
        run = self._runner(args, options)
        if run.failure and not run.work and run.failure.cause in ("crash", "timeout"):
            raise RuntimeError(
                "The wrapper or its worker is in trouble, and every further call would be slow."
            )
        text = sum(map(len, options.repair.texts.values())) if options.repair else 0
        self._spent += _CALL + _CHARACTER * text + run.work + run.lanes / _LANES_PER_OPERATION
        return run

    def _mends(
        self, slips: Sequence[Slip], expectation: Expectation, options: Options, *, compiles: bool = False
    ) -> bool | None:
        """None if this input takes too long to tell."""
        if any(expectation is known for known in self._too_long):
            return None
        positions = {position for slip in slips for position in slip.contiguous}
        args = [_contiguous(arg) if i in positions else arg for i, arg in enumerate(expectation.args)]
        options = replace(options, repair=repair_for(slips, compiles=compiles))
        run = self._call(args, options)
        if run.failure and run.failure.cause == "timeout":
            return None
        if run.failure or compare(run.result, expectation)[0]:
            return False

        def runner(args: list[Any], wanted: Options) -> Run:
            return run if wanted is options else self._call(args, wanted)

        return not trials.judge_run(runner, replace(expectation, args=args), options).findings

    def _holds(self, slips: Sequence[Slip], expectation: Expectation, options: Options) -> bool | None:
        verdict = self._mends(slips, expectation, replace(options, work_limit=_LONGEST_RUN))
        self._too_long += [expectation] * (verdict is None)
        return verdict

    def larger_failures(self, group: str, failed: Trial) -> dict[str, Trial]:
        """Those of the group's larger inputs that fail too. The others must go on passing."""
        failures = {}
        for case in self._larger(group, failed):
            options = replace(failed.options, repair=repair_for([], compiles=False), work_limit=_LONGEST_RUN)
            trial = replace(trials.judge_run(self._call, case, options), options=options)
            if not trial.findings:
                self._passes.append(case)
            elif trial.findings[0].kind in REPAIRABLE:
                failures[f'a larger input, of {_size(case):,} elements, in the group "{group}"'] = trial
        return failures

    def prove(
        self,
        target: Trial,
        kin: dict[str, Trial],
        others: dict[str, Trial],
        candidates: Iterable[Slip],
        known: Sequence[Slip],
    ) -> Proof | None:
        """A change that, on top of those `known`, mends `target` and some of its `kin`, and spoils nothing.

        The first that mends every failure is taken. Otherwise, the one that mends the most.
        """
        best, budget = None, next(self._budgets)
        work_limit = max(_LONGEST_RUN, min(2 * target.run.work, _BUDGET // 4))
        options = replace(target.options, work_limit=work_limit)
        for slip in candidates:
            if self._spent > budget:
                break
            slips = [*known, slip]
            if not can_combine(slips) or not self._mends(slips, target.expectation, options):
                continue
            proof = self._corroborate(slips, target, kin, others)
            if proof is None or (best and len(proof.mended) <= len(best.mended)):
                continue
            proof = self._without_idle_parts(proof, known, target, kin, others)
            slips[-1] = proof.slip
            # Compiling takes far longer than interpreting, so it is left until last.
            if self._mends(slips, target.expectation, options, compiles=True):
                best = proof
                if not proof.unmended or slip.is_certain:
                    break
        if best:  # The next change must keep what this one has gained.
            gained = [target, *((kin | others)[name] for name in best.mended)]
            self._passes += [one.expectation for one in gained[:_PASSES_TRIED]]
        return best

    def _without_idle_parts(
        self,
        proof: Proof,
        known: Sequence[Slip],
        target: Trial,
        kin: dict[str, Trial],
        others: dict[str, Trial],
    ) -> Proof:
        """A change in several places may have been needed in only some, and the rest would mislead."""
        for part in proof.slip.parts:
            if rest := [other for other in proof.slip.parts if other is not part]:
                slips = [*known, together(rest)]
                fewer = self._holds(slips, target.expectation, target.options) and self._corroborate(
                    slips, target, kin, others
                )
                proof = fewer if fewer and fewer.mended == proof.mended else proof
        return proof

    def _corroborate(
        self, slips: list[Slip], target: Trial, kin: dict[str, Trial], others: dict[str, Trial]
    ) -> Proof | None:
        slip, right, failures = slips[-1], list[Expectation](), kin | others
        for witness in sorted(self._passes, key=_size) * (not slip.is_certain):
            if (verdict := self._holds(slips, witness, target.options)) is False:
                return None
            right += [witness] * bool(verdict)
        verdicts = {name: self._holds(slips, one.expectation, one.options) for name, one in kin.items()}
        if False in verdicts.values() and True not in verdicts.values() and not slip.is_certain:
            return None
        verdicts |= {name: self._holds(slips, one.expectation, one.options) for name, one in others.items()}
        mended, unmended = (tuple(name for name in failures if verdicts[name] is v) for v in (True, False))
        right += [failures[name].expectation for name in mended]
        # With no other input to go by, many elements of the result must have come out right.
        sizes = (
            map(_size, [target.expectation, *right])
            if right
            else [trials.elements_in(target.expectation.value)]
        )
        is_telling = max(sizes) >= _TELLING
        return Proof(slip, len(right), mended, unmended) if is_telling or slip.is_certain else None
