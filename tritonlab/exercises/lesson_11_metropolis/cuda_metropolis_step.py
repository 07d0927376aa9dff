from collections.abc import Iterable
from dataclasses import replace

import torch

from tritonlab.exercises.model import Case

from .cases import distribution_within, sampler_case
from .metropolis_step import metropolis_step


def in_float32(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if case.args[0].dtype == torch.float32]


cuda_metropolis_step = replace(
    metropolis_step,
    id="cuda_metropolis_step",
    title="A thread for each chain",
    language="cuda",
    workload=None,
    cases=(
        *in_float32(metropolis_step.cases),
        # With no trace of the draws, only a large sample shows a uniform that is shared.
        sampler_case("the right distribution", distribution_within(22_000), (8191, 1), 43),
    ),
    hints=(
        "Build each round's four words in one `make_uint4(...)`, so that all of them see the old counter.",
        "Return at once if `chain >= n_chains`. Then loop over the dimensions: draw, propose, keep the proposal in "
        "a local array and add that dimension's share to the log ratio. Decide, and loop again to store.",
        "Use the counters of exercise 4: `chain * (n_dims + 1) + d` for the noise, and the next one for "
        "`uniform(philox(seed, counter).x)`.",
    ),
)
