"""PyTorch in the place of each exercise that the model uses. They keep the contracts, and are not fast."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tritonlab.capstone.kernel_layers import Kernels
from tritonlab.capstone.text import TEXT, encode
from tritonlab.exercises import find_exercise

_STORY_TWICE = torch.tensor(encode(2 * TEXT))


def _gradients_of(
    function: Callable[..., Tensor], inputs: tuple[Tensor, ...], dy: Tensor
) -> tuple[Tensor, ...]:
    leaves = [x.detach().float().requires_grad_() for x in inputs]
    with torch.enable_grad():
        gradients = torch.autograd.grad(function(*leaves), leaves, dy.float())
    return tuple(gradient.to(inputs[0].dtype).contiguous() for gradient in gradients)


def _residual_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> Tensor:
    return F.rms_norm(x.float() + residual, weight.shape, weight.float(), eps).to(x.dtype)


def _rmsnorm_backward(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float, dy: Tensor
) -> tuple[Tensor, ...]:
    return _gradients_of(lambda x, weight: _residual_rmsnorm(x, residual, weight, eps), (x, weight), dy)


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return (F.silu(gate.float()) * up).to(gate.dtype)


def _embedding_backward(dy: Tensor, indices: Tensor, n_rows: int) -> Tensor:
    return torch.zeros((n_rows, dy.shape[1]), device=dy.device).index_add_(0, indices, dy.float())


def _attention(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor, causal: bool) -> tuple[Tensor, Tensor]:
    positions = torch.arange(q.shape[2], device=q.device)
    unseen = positions >= lengths[:, None, None, None]
    if causal:
        unseen = unseen | (positions > positions[:, None])
    scores = (q.float() @ k.float().mT / math.sqrt(q.shape[3])).masked_fill(unseen, -math.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype), scores.logsumexp(-1)


def _attention_backward(
    q: Tensor, k: Tensor, v: Tensor, lengths: Tensor, causal: bool, out: Tensor, lse: Tensor, dout: Tensor
) -> tuple[Tensor, ...]:
    return _gradients_of(lambda q, k, v: _attention(q, k, v, lengths, causal)[0], (q, k, v), dout)


def _cross_entropy(logits: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
    def losses_of(logits: Tensor) -> Tensor:
        return F.cross_entropy(logits.float(), targets, reduction="none")

    losses = losses_of(logits)
    return losses, *_gradients_of(losses_of, (logits,), torch.ones_like(losses))


def _story_batch(_tokens: list[int], starts: list[int], context: int) -> tuple[list[list[int]], ...]:
    """Knows only the story, since a stand-in that read its tokens would be the answer to `training_windows`."""
    passages = _STORY_TWICE.unfold(0, context, 1)
    return passages[starts].tolist(), passages[1:][starts].tolist()


@functools.cache  # A search reads the course's folders, which is too slow to do at each step.
def _spec(exercise: str) -> Any:
    return find_exercise(exercise).spec


def _spec_of(exercise: str) -> Callable[..., Any]:
    """Only for lesson 16's own: a hand-out's package may lack the other lessons."""
    return lambda *args: _spec(exercise)(*args)


#: In the order of the lessons.
STAND_INS: Kernels = {
    "vector_add": torch.add,
    "residual_rmsnorm": _residual_rmsnorm,
    "matmul": torch.matmul,
    "rmsnorm_backward": _rmsnorm_backward,
    "trainable_swiglu": _swiglu,
    "embedding_backward": _embedding_backward,
    "cross_entropy": _cross_entropy,
    "attention": _attention,
    "attention_backward": _attention_backward,
    "training_windows": _story_batch,
    **{name: _spec_of(name) for name in ("embed_tokens", "swap_heads", "adamw_step")},
}
