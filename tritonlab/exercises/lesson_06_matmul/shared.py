"""What this lesson's exercises share."""

from dataclasses import replace

import torch

from tritonlab.exercises.inputs import Tensor
from tritonlab.exercises.tolerances import dot_error


def dot_tolerance(expected: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return dot_error(a.shape[1]) * (a.abs() @ b.abs())


def transposed(x: Tensor) -> Tensor:
    return replace(x, strides=(1, x.shape[0]))
