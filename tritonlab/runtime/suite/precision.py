"""The dtypes in which PyTorch computes on a card, where the CPU's differ."""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
#: What `autocast("cuda")` runs in its 16-bit dtype, and what it runs in float32.
_NARROWED = _PRODUCTS | {
    "matmul", "__matmul__", "__rmatmul__", "linear", "einsum", "mv", "addmv", "addbmm", "prelu", "conv1d", "conv2d",
    "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "scaled_dot_product_attention",
    "multi_head_attention_forward",
}  # fmt: skip
_WIDENED = {
    "softmax", "log_softmax", "logsumexp", "layer_norm", "group_norm", "norm", "normalize", "sum", "prod", "cumsum",
    "cumprod", "exp", "expm1", "log", "log1p", "log2", "log10", "pow", "__pow__", "__rpow__", "rsqrt", "reciprocal",
    "softplus", "cosine_similarity", "cross_entropy", "nll_loss", "kl_div", "mse_loss", "l1_loss", "smooth_l1_loss",
    "huber_loss", "binary_cross_entropy_with_logits",
}  # fmt: skip


def _cast(values: Any, dtype: torch.dtype) -> Any:
    return tree_map_only(
        torch.Tensor, lambda x: x.to(dtype) if x.dtype in (*_HALVES, torch.float32) else x, values
    )


def autocast(name: str, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    if "out" in kwargs or not (name in _NARROWED or name in _WIDENED):
        return args, kwargs
    return _cast((args, kwargs), torch.float32 if name in _WIDENED else torch.get_autocast_dtype("cuda"))


def run(operator: Any, args: tuple, kwargs: dict) -> Any:
    """A 16-bit product is added up in float32, as on a card. Most CPUs are also far quicker at that."""
    packet = operator.overloadpacket
    if packet.__name__ not in _PRODUCTS:
        return operator(*args, **kwargs)
    tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
    # Only CUDA has the overloads that name the result's dtype.
    dtype = next((arg for arg in args if isinstance(arg, torch.dtype)), None)
    if dtype is None and not (tensors[0].dtype in _HALVES and len({x.dtype for x in tensors}) == 1):
        return operator(*args, **kwargs)
    scales = {name: value for name, value in kwargs.items() if name != "out"}
    result = packet.default(*_cast(tensors, torch.float32), **scales).to(dtype or tensors[0].dtype)
    return kwargs["out"].resize_(result.shape).copy_(result) if "out" in kwargs else result
