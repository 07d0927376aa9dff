"""Draws a block of tokens by its total chance, and then a token from that block.

Gumbel-max over a whole row needs a random number and two logarithms for each logit, which take longer than
loading it. Here the pass over the logits makes no random number, and only one block a row is read again.
Scratch: two float32 for each block.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from kernels_ref.fast._attention_tiles import LOG2_E
from kernels_ref.fast._rows import row_tile
from kernels_ref.sample_token import gumbel, require_logits


class Tiles(NamedTuple):
    block: int
    warps: int


@triton.jit
def load_block(logits_ptr, row, block, n_tokens, BLOCK: tl.constexpr):
    tokens = block * BLOCK + tl.arange(0, BLOCK)
    pointers = logits_ptr + row * n_tokens + tokens
    return tl.load(pointers, mask=tokens < n_tokens, other=-float("inf"), eviction_policy="evict_first")


@triton.jit
def weigh_blocks_kernel(logits_ptr, temperature_ptr, tops_ptr, totals_ptr, n_tokens, BLOCK: tl.constexpr):
    program, n_blocks = tl.program_id(0), tl.cdiv(n_tokens, BLOCK)
    row = (program // n_blocks).to(tl.int64)
    logits = load_block(logits_ptr, row, program % n_blocks, n_tokens, BLOCK)
    temperature, top = tl.load(temperature_ptr + row), tl.max(logits, axis=0)
    rate = tl.where(temperature > 0, LOG2_E / temperature, 1.0)
    total = tl.sum(tl.exp2((logits - top) * rate), axis=0)
    tl.store(tops_ptr + program, top)
    # With no finite logit the sum is NaN. The top of -inf already rules the block out.
    tl.store(totals_ptr + program, tl.where(top > -float("inf"), total, 1.0))


@triton.jit(do_not_specialize=["seed"])
def draw_kernel(
    logits_ptr, temperature_ptr, tops_ptr, totals_ptr, tokens_ptr, seed, n_tokens,
    BLOCK: tl.constexpr, BLOCKS: tl.constexpr,
):  # fmt: skip
    """Both draws are Gumbel-max. At temperature 0 the noise vanishes, and each takes the first maximum."""
    row, n_blocks, blocks = tl.program_id(0).to(tl.int64), tl.cdiv(n_tokens, BLOCK), tl.arange(0, BLOCKS)
    temperature, counter = tl.load(temperature_ptr + row), row * ((BLOCKS + BLOCK) // 4)
    tops = tl.load(tops_ptr + row * n_blocks + blocks, mask=blocks < n_blocks, other=-float("inf"))
    totals = tl.load(totals_ptr + row * n_blocks + blocks, mask=blocks < n_blocks, other=1.0)
    top = tl.max(tops, axis=0)
    block = tl.argmax(tops - top + temperature * (tl.log(totals) + gumbel(seed, counter, BLOCKS)), axis=0)
    logits = load_block(logits_ptr, row, block, n_tokens, BLOCK)
    lane = tl.argmax(logits - top + temperature * gumbel(seed, counter + BLOCKS // 4, BLOCK), axis=0)
    tl.store(tokens_ptr + row, block * BLOCK + lane)


@triton.jit(do_not_specialize=["seed"])
def draw_short_rows_kernel(
    logits_ptr, temperature_ptr, tokens_ptr, seed, m, n, ROWS: tl.constexpr, WIDTH: tl.constexpr
):
    """A row of one block needs only the second draw, and several such rows share a program."""
    rows, columns, mask = row_tile(tl.program_id(0), m, n, ROWS, WIDTH)
    logits = tl.load(logits_ptr + rows * n + columns, mask=mask, other=-float("inf"))
    temperature = tl.load(temperature_ptr + rows, mask=rows < m, other=0.0)
    noise = gumbel(seed, tl.program_id(0).to(tl.int64) * (ROWS * WIDTH // 4), ROWS * WIDTH).reshape(
        ROWS, WIDTH
    )
    scores = logits - tl.max(logits, axis=1, keep_dims=True) + temperature * noise
    tl.store(tokens_ptr + rows, tl.argmax(scores, axis=1, keep_dims=True), mask=rows < m)


def sample_token(
    logits: torch.Tensor, temperature: torch.Tensor, seed: int, *, tiles: Tiles | None = None
) -> torch.Tensor:
    require_logits(logits, temperature, seed)
    n_rows, n_tokens = logits.shape
    block, warps = tiles or Tiles(2048, warps=4)
    n_blocks, tokens = triton.cdiv(n_tokens, block), logits.new_empty(n_rows, dtype=torch.int64)
    if n_blocks == 1:
        width = triton.next_power_of_2(n_tokens)
        rows = max(1, 512 // width)
        draw_short_rows_kernel[(triton.cdiv(n_rows, rows),)](
            logits, temperature, tokens, seed, n_rows, n_tokens, rows, width
        )
        return tokens
    tops, totals = logits.new_empty((2, n_rows * n_blocks))
    weigh_blocks_kernel[(n_rows * n_blocks,)](
        logits, temperature, tops, totals, n_tokens, block, num_warps=warps
    )
    draw_kernel[(n_rows,)](
        logits, temperature, tops, totals, tokens, seed, n_tokens, block, max(4, triton.next_power_of_2(n_blocks))
    )  # fmt: skip
    return tokens
