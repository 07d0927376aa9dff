import torch
import triton
import triton.language as tl

from kernels_ref._validate import require, require_seed

BLOCK_SIZE = 2048


@triton.jit
def gumbel(seed, first, BLOCK_SIZE: tl.constexpr):
    """A block of noise, from all four words of the BLOCK_SIZE // 4 counters that start at `first`."""
    u0, u1, u2, u3 = tl.rand4x(seed, first + tl.arange(0, BLOCK_SIZE // 4))
    u = tl.interleave(tl.interleave(u0, u2), tl.interleave(u1, u3))
    # A uniform of 0 would tie its token with those that have no chance.
    return -tl.log(-tl.log(tl.maximum(u, 1e-10)))


@triton.jit
def block_winners_kernel(
    logits_ptr, temperature_ptr, scores_ptr, winners_ptr, seed, n_tokens, BLOCK_SIZE: tl.constexpr
):
    row, start = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK_SIZE
    block = row * tl.num_programs(1) + tl.program_id(1)
    tokens = start + tl.arange(0, BLOCK_SIZE)
    scores = tl.load(logits_ptr + row * n_tokens + tokens, mask=tokens < n_tokens, other=-float("inf"))
    temperature = tl.load(temperature_ptr + row)
    if temperature > 0:
        scores += temperature * gumbel(seed, block * (BLOCK_SIZE // 4), BLOCK_SIZE)
    score, lane = tl.max(scores, axis=0, return_indices=True)
    tl.store(scores_ptr + block, score)
    tl.store(winners_ptr + block, start + lane)


@triton.jit
def row_winners_kernel(scores_ptr, winners_ptr, tokens_ptr, n_blocks, BLOCKS: tl.constexpr):
    row, blocks = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCKS)
    scores = tl.load(scores_ptr + row * n_blocks + blocks, mask=blocks < n_blocks, other=-float("inf"))
    tl.store(tokens_ptr + row, tl.load(winners_ptr + row * n_blocks + tl.argmax(scores, axis=0)))


def require_logits(logits: torch.Tensor, temperature: torch.Tensor, seed: int) -> None:
    require(logits.dim() == 2 and logits.numel() > 0, f"logits must be [B, V], not {tuple(logits.shape)}")
    require(temperature.shape == logits.shape[:1], f"temperature must be [B], not {tuple(temperature.shape)}")
    for name, tensor in (("logits", logits), ("temperature", temperature)):
        require(
            tensor.dtype == torch.float32 and tensor.is_contiguous(), f"{name} must be contiguous float32"
        )
    require_seed(seed)


def sample_token(logits: torch.Tensor, temperature: torch.Tensor, seed: int) -> torch.Tensor:
    require_logits(logits, temperature, seed)
    # A program for each block, so that a few rows still fill the card.
    n_rows, n_tokens = logits.shape
    grid = (n_rows, n_blocks := triton.cdiv(n_tokens, BLOCK_SIZE))
    scores = torch.empty(grid, dtype=torch.float32, device=logits.device)
    winners = torch.empty(grid, dtype=torch.int32, device=logits.device)
    tokens = torch.empty(n_rows, dtype=torch.int64, device=logits.device)
    block_winners_kernel[grid](logits, temperature, scores, winners, seed, n_tokens, BLOCK_SIZE)
    row_winners_kernel[(n_rows,)](scores, winners, tokens, n_blocks, triton.next_power_of_2(n_blocks))
    return tokens
