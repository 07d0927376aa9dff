"""Judges a 16-bit result's mean error. A sum in 16 bits leaves each element nearly right, and shows only there."""

from dataclasses import replace

import torch

from tritonlab.checking.judge import in_process
from tritonlab.checking.trial import Trial, try_case
from tritonlab.checking.wording import dtype_name
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import tensors_in
from tritonlab.sweep import sizes
from tritonlab.sweep.case import MEAN_ERROR, Case
from tritonlab.sweep.inputs import name_of
from tritonlab.sweep.tolerance import Tolerance

#: A mean is known from this many elements, of at least the first number of inputs and at most the second.
_ELEMENTS, _FEWEST_DRAWS, _MOST_DRAWS = 256, 4, 64
#: While there are fewer, this share of the limit is enough to go on.
_SUSPECT = 0.7


def _pool(case: Case, first: Trial, output: int, most: int) -> tuple[float, list[tuple[Case, torch.Tensor]]]:
    """The mean error as a multiple of the reference's, over as many inputs of one size as it takes to tell."""
    pool = [(case, tensors_in(first.run.result)[output])]
    while True:
        tolerance = Tolerance.pooled([one.tolerances[output] for one, _ in pool])
        ratio = tolerance.mean_ratio(torch.stack([result for _, result in pool]))
        is_known = tolerance.exact.numel() >= _ELEMENTS
        if len(pool) >= (_FEWEST_DRAWS if is_known else most) or ratio <= MEAN_ERROR * (is_known or _SUSPECT):
            return ratio, pool
        other = Case(case.subject, case.point, case.layouts, seed=len(pool))
        results = tensors_in(
            observe(other.function, other.expectation.args, replace(first.options, records=False)).result
        )
        if not results or not results[output].shape == other.answers.exact[output].shape == pool[0][1].shape:
            return 0, pool
        pool.append((other, results[output]))


def imprecision(case: Case, passed: Trial, cost: float) -> tuple[Case, Trial] | None:
    """For a case whose every element is close enough: the input that best shows too large a mean error."""
    most = min(_MOST_DRAWS, max(_FEWEST_DRAWS, int(8 * sizes.BUDGET / cost)))
    for output in case.sixteen_bit_outputs if passed.run.recording.launches else []:
        ratio, pool = _pool(case, passed, output, most)
        if ratio <= MEAN_ERROR:
            continue
        worst = max(pool, key=lambda pair: pair[0].tolerances[output].mean_ratio(pair[1]))[0]
        strict = replace(worst.expectation, is_strict=True)
        if (trial := try_case(in_process(worst.function), strict, passed.options, configs=1)).findings:
            trial.findings[0].explanation += (
                f" Over {len(pool)} inputs of this size, the mean error is {ratio:.1f} times that of "
                f"`{name_of(case.subject.reference)}` in {dtype_name(strict.dtype_of(output))}."
            )
            return worst, trial
    return None
