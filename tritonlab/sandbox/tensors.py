"""A tensor as plain parts, so that it reaches another process with its strides, offset and gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

_DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


def take_apart(tensor: torch.Tensor) -> tuple[Any, ...]:
    raw = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
    return str(tensor.dtype), raw, list(tensor.shape), list(tensor.stride()), tensor.storage_offset()


def put_together(
    dtype: str, raw: np.ndarray, shape: Sequence[int], strides: Sequence[int], offset: int
) -> torch.Tensor:
    """Raises if the layout reaches outside `raw`."""
    storage = torch.tensor(np.frombuffer(raw, np.uint8)).untyped_storage()
    return torch.empty(0, dtype=_DTYPES[dtype]).set_(storage).as_strided(shape, strides, offset)
