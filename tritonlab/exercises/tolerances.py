"""Error bounds for arithmetic in float32, and the tolerances of a sum and of a product."""

import math

import torch

EPS32 = torch.finfo(torch.float32).eps


def summation_error(terms: int) -> float:
    """The error allowed in a float32 sum in any order, as a share of the sum of the terms' magnitudes.

    Roundings add up like a random walk, so even a sequential sum stays well inside sqrt(terms) of them.
    """
    return EPS32 * (2 + math.sqrt(terms))


def dot_error(terms: int) -> float:
    """The same for a sum on tensor cores.

    They truncate as they accumulate, so in a sum of positive terms the error grows with the terms and not
    with their square root. An H100's reaches about EPS32 * terms / 16, and this allows four times that.
    """
    return summation_error(terms) + EPS32 * terms / 4


def sum_tolerance(expected: torch.Tensor, x: torch.Tensor, *rest: object) -> torch.Tensor:
    return summation_error(x.shape[1]) * x.abs().sum(1)


def dot_tolerance(expected: torch.Tensor, a: torch.Tensor, b: torch.Tensor, *rest: object) -> torch.Tensor:
    return dot_error(a.shape[1]) * (a.abs() @ b.abs())
