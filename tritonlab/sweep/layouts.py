"""The same values as a view: the ways in which a real caller's tensor is not a fresh, contiguous one."""

import torch

from tritonlab.runtime.session import filler_value

CONTIGUOUS = "contiguous"
LAYOUTS = ("offset", "padded rows", "transposed", "every other element", CONTIGUOUS)
#: One value for all elements, as in the gradient that `result.sum().backward()` sends.
BROADCAST = "broadcast"


def laid_out(tensor: torch.Tensor, layout: str) -> torch.Tensor:
    """Storage that is not part of the view holds NaN, where the dtype has one."""
    if layout == CONTIGUOUS or not (tensor.ndim and tensor.numel()):
        return tensor

    def storage(*shape: int) -> torch.Tensor:
        return tensor.new_full(shape, filler_value("nan", tensor.dtype))

    *outer, width = tensor.shape
    if layout == "offset":
        view = storage(1 + tensor.numel())[1:].view(tensor.shape)
    elif layout == "padded rows":
        view = storage(*outer, width + 3)[..., :width]
    elif layout == "transposed":
        view = storage(*tensor.shape[::-1]).permute(*reversed(range(tensor.ndim)))
    else:
        view = storage(*outer, 2 * width)[..., ::2]
    return view.copy_(tensor.detach())
