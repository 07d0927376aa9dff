import torch
import triton
import triton.language as tl

from kernels_ref._validate_attention import require_cross_entropy
from kernels_ref.fast._wide_rows import WideTiles, row_normaliser, store_probabilities, wide_tiles
from kernels_ref.fast.hopper.wide_rows import softmax_by_cluster, suits_a_cluster


@triton.jit
def cross_entropy_kernel(
    logits_ptr, row_gap, targets_ptr, losses_ptr, dlogits_ptr, m, n, BLOCK: tl.constexpr, EDGES: tl.constexpr
):
    for row in range(tl.program_id(0).to(tl.int64), m, tl.num_programs(0)):
        x_ptr = logits_ptr + row * row_gap
        target = tl.load(targets_ptr + row)
        top, total = row_normaliser(x_ptr, row, n, BLOCK, EDGES)
        # The first pass has just brought this logit into the cache.
        picked = tl.load(x_ptr + row * n + target, mask=(target >= 0) & (target < n), other=float("nan"))
        store_probabilities(x_ptr, dlogits_ptr, row, n, top, total, target, BLOCK, EDGES)
        tl.store(losses_ptr + row, (top - picked.to(tl.float32)) + tl.log(total))


def cross_entropy(
    logits: torch.Tensor, targets: torch.Tensor, *, tiles: WideTiles | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    require_cross_entropy(logits, targets)
    m, n = logits.shape
    losses = logits.new_empty(m, dtype=torch.float32)
    if tiles is None and suits_a_cluster(logits):
        return losses, softmax_by_cluster(logits, targets, losses)
    tiles, dlogits = tiles or wide_tiles(logits), logits.new_empty((m, n))
    cross_entropy_kernel[tiles.grid(logits)](
        logits, logits.stride(0) - n, targets, losses, dlogits, m, n, **tiles.options(n)
    )
    return losses, dlogits
