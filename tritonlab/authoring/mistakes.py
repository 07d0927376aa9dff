"""Tests each known mistake with no kernel: the results that it predicts are judged as an answer's would be."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tritonlab.authoring.remarks import Fault
from tritonlab.checking.compare import Expectation, compare, from_spec
from tritonlab.checking.mistakes import UNDEFINED, name_mistakes, predict
from tritonlab.checking.trial import Trial
from tritonlab.exercises.model import Case, Exercise, Mistake
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.recording import Access, Launch, Recording, Site

#: A mistake may show only with some sizes of block.
_BLOCKS = (1024, 8, 32, 128)


def _as_returned(value: Any, expectation: Expectation) -> Any:
    if not expectation.exercise.is_kernel:
        return value
    if isinstance(value, tuple):
        return tuple(part.to(expectation.dtype_of(i)).contiguous() for i, part in enumerate(value))
    return value.to(expectation.dtype_of(0)).contiguous()


def _names(mistake: Mistake, cases: list[tuple[Case, Expectation]], block: int) -> list[str]:
    """What a check would say of each group that an answer with this mistake fails."""
    load = Access(0, Site("", 0, ""), "load", "", np.arange(block), np.ones(block, bool))
    recording = Recording(launches=[Launch("", (1,), None, {}, accesses=[load])])
    failures, passes = dict[str, Trial](), list[Trial]()
    for case, expectation in cases:
        if case.group in failures:
            continue
        try:
            result = _as_returned(predict(mistake, expectation, block), expectation)
        except UNDEFINED:
            continue
        trial = Trial(Run(result, recording=recording), expectation, [])
        if compare(result, expectation)[0]:
            failures[case.group] = trial
        else:
            passes.append(trial)
    return name_mistakes(list(failures.values()), passes)


def faults_in_mistakes(exercise: Exercise, mistakes: Sequence[Mistake]) -> Iterator[Fault]:
    cases = [
        (case, from_spec(exercise, case.draw(np.random.default_rng(exercise.seed_of(index)))))
        for index, case in enumerate(exercise.cases)
        if case.tier == "always" and not case.refused and not case.experiment
    ]
    cases.sort(key=lambda pair: (pair[0].is_empty, pair[0].size))
    predicting = [mistake for mistake in mistakes if mistake.result]
    for text in dict.fromkeys(mistake.explanation for mistake in predicting):
        names: list[str] = []
        for block, mistake in itertools.product(
            _BLOCKS, [one for one in predicting if one.explanation == text]
        ):
            if text in (found := _names(mistake, cases, block)):
                break
            names += found
        else:
            if not names:
                yield Fault(f"No visible case tells the mistake {text!r} from a right answer.")
            else:
                yield Fault(f"An answer with the mistake {text!r} would be told {names[0] or 'of none'!r}.")
