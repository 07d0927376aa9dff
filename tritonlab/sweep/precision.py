"""Judges a 16-bit result's mean error. A sum in 16 bits leaves each element nearly right, and shows only there."""

from dataclasses import replace

import torch

from tritonlab.checking.judge import in_process
from tritonlab.checking.trial import Trial, try_case
from tritonlab.checking.wording import dtype_name
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import tensors_in
from tritonlab.sweep import sizes
from tritonlab.sweep.case import Case
from tritonlab.sweep.inputs import name_of
from tritonlab.sweep.tolerance import Tolerance

#: The mean error may be this many times the reference's. A sum of 64 terms in 16 bits makes about 3.
_WITH_A_SHORT_SUM = 2.5
#: A kernel with no such sum gets more, since it may round in other places than the reference does.
_WITHOUT = 8.0
#: A mean is known from this many elements, of at least the first number of inputs and at most the second.
_ELEMENTS, _FEWEST_DRAWS, _MOST_DRAWS = 256, 4, 64
#: While there are fewer, this share of the limit is enough to go on.
_SUSPECT = 0.7


def _pool(
    case: Case, first: Trial, output: int, limit: float, most: int
) -> tuple[float, list[tuple[Case, torch.Tensor]]]:
    """The mean error as a multiple of the reference's, over as many inputs of one size as it takes to tell."""
    pool = [(case, tensors_in(first.run.result)[output])]
    while True:
        tolerance = Tolerance.pooled([one.tolerances[output] for one, _ in pool])
        ratio = tolerance.mean_ratio(torch.stack([result for _, result in pool]))
        if tolerance.exact.numel() >= _ELEMENTS:
            is_done = ratio <= limit or len(pool) >= _FEWEST_DRAWS
        else:
            is_done = len(pool) >= most or (len(pool) >= 2 * _FEWEST_DRAWS and ratio <= _SUSPECT * limit)
        if is_done:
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
    site = next((launch.short_sum for launch in passed.run.recording.launches if launch.short_sum), None)
    limit = _WITH_A_SHORT_SUM if site else _WITHOUT
    for output in case.sixteen_bit_outputs if passed.run.recording.launches else []:
        # Where a few terms cancel, as they may in a gradient, a right kernel's mean error has no bound.
        tolerance = case.tolerances[output]
        if not site and (tolerance.is_gradient or tolerance.exact.numel() < _ELEMENTS):
            continue
        ratio, pool = _pool(case, passed, output, limit, most)
        if ratio <= limit:
            continue
        worst = max(pool, key=lambda pair: pair[0].tolerances[output].mean_ratio(pair[1]))[0]
        strict = replace(worst.expectation, most_mean_error=limit)
        if (trial := try_case(in_process(worst.function), strict, passed.options, configs=1)).findings:
            trial.findings[0].explanation += (
                f" Over {len(pool)} inputs of this size, the mean error is {ratio:.1f} times that of "
                f"`{name_of(case.subject.reference)}` in {dtype_name(strict.dtype_of(output))}."
            )
            if site:
                trial.findings[0].site = site
                trial.findings[
                    0
                ].explanation += (
                    " This line keeps a sum in 16 bits, and so rounds at every term. Keep it in float32."
                )
            return worst, trial
    return None
