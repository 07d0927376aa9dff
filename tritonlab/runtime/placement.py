"""Under `pytest --tritonlab` every tensor is on the CPU. This keeps track of which would be on the card.

The mark is on the storage, so views share it and it goes when the memory does.
"""

from typing import Any

import torch
from torch._C import _functorch

from tritonlab.runtime.session import unwatched

CUDA = torch.device("cuda", 0)
#: What PyTorch's own code is given as a marked tensor's device. It is the CPU, and is known again by its identity.
CPU_FOR_CUDA = torch.device("cpu")

#: Whether tensors are being marked.
is_active = False


class Allocation:
    """A storage's share of the card's memory, which is given out in blocks of 512 bytes."""

    total = peak = 0

    def __init__(self, nbytes: int) -> None:
        self.nbytes = -(-nbytes // 512) * 512
        Allocation.total += self.nbytes
        Allocation.peak = max(Allocation.peak, Allocation.total)

    def __del__(self) -> None:
        type(self).total -= self.nbytes


def storage_of(tensor: torch.Tensor) -> Any:
    """None for a tensor that has no memory of its own, such as one on `meta` or one that is being traced."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    keys, key = torch._C._dispatch_keys(tensor), torch.DispatchKey
    if keys.has(key.SparseCPU) or keys.has(key.SparseCsrCPU):
        with unwatched():
            return (tensor._values() if tensor.is_sparse else tensor.values()).untyped_storage()
    if not keys.has(key.CPU) or keys.has(key.Python) or keys.has(key.Functionalize):
        return None
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def is_marked(storage: Any) -> bool:
    return getattr(storage, "_tritonlab_allocation", None) is not None


def mark(storage: Any, on_card: bool) -> None:
    if storage is not None and is_marked(storage) != on_card:
        storage._tritonlab_allocation = Allocation(storage.nbytes()) if on_card else None


def is_on_card(tensor: torch.Tensor) -> bool:
    return is_marked(storage_of(tensor))
