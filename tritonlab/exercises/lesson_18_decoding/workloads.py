"""Three kernels of a decoding step as jobs to time, at the sizes of Llama 3 8B."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tritonlab.exercises.common.workloads import BACK_ENDS, SIGMAS
from tritonlab.exercises.workload import Action, Function, Workload
from tritonlab.runtime import machine

_PROMPT, _ROPE_BASE = 4096, 500_000.0
_HEADS, _KV_HEADS, _HEAD_SIZE, _PAGE_SIZE = 32, 8, 128, 16


def _prompts(random: Function, tokens: int, h: int, d: int) -> tuple[Any, ...]:
    """Prompts of 4,096 tokens, end to end."""
    count = partial(torch.arange, dtype=torch.int32, device=machine.device())
    angles = count(min(tokens, _PROMPT))[:, None] * _ROPE_BASE ** (-count(0, d, 2) / d)
    return random(tokens, h, d), count(tokens) % _PROMPT, angles.cos(), angles.sin()


def _rope(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """With no `cat`, whose compiled code takes a fifth longer."""
    halves, signs = x.unflatten(2, (2, -1)), 2 * torch.arange(2, device=x.device)[:, None] - 1
    turned = halves * cos[positions, None, None] + halves.flip(2) * signs * sin[positions, None, None]
    return turned.to(x.dtype).flatten(2)


ROPE_WORKLOAD = Workload(
    _prompts,
    _rope,
    headline=((16384, 32, 128),),
    sweep=((1, 32, 128), (64, 8, 128), (1001, 71, 6), (4099, 5, 160), (2**18, 1, 64), (32768, 64, 128)),
    smaller=(4096, 32, 128),
    flops_each=3,
)


def _shuffled_pages(random: Function, sequences: int, tokens: int) -> tuple[Any, ...]:
    """`tokens` is rounded up to whole pages, so that PyTorch needs no mask and its fused back ends will serve."""
    width = math.ceil(tokens / _PAGE_SIZE)
    q = random(sequences, _HEADS, _HEAD_SIZE)
    caches = [random(sequences * width, _PAGE_SIZE, _KV_HEADS, _HEAD_SIZE) for _ in range(2)]
    table = random(sequences * width, dtype=torch.float32).argsort(stable=True).int().view(sequences, width)
    return q, *caches, table, table.new_full((sequences,), width * _PAGE_SIZE)


def _gathered(cache: Tensor, block_table: Tensor) -> Tensor:
    return cache[block_table].flatten(1, 2).transpose(1, 2)


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q[:, :, None], k, v, enable_gqa=True)[:, :, 0]


def _decode(q: Tensor, k_cache: Tensor, v_cache: Tensor, block_table: Tensor, lengths: Tensor) -> Tensor:
    return _attend(q, _gathered(k_cache, block_table), _gathered(v_cache, block_table))


def _unpaged(
    back_end: SDPBackend, q: Tensor, k_cache: Tensor, v_cache: Tensor, block_table: Tensor, lengths: Tensor
) -> Action:
    k, v = (_gathered(cache, block_table).contiguous() for cache in (k_cache, v_cache))

    def call() -> Tensor:
        with sdpa_kernel(back_end):
            return _attend(q, k, v)

    return call


DECODE_WORKLOAD = Workload(
    _shuffled_pages,
    _decode,
    headline=((64, 4096), (1, 65536)),
    sweep=((1, 16), (3, 1008), (512, 144), (7, 20_016), (256, 2048), (2, 2**17)),
    smaller=(16, 2048),
    flops_each=4 * _HEADS * _HEAD_SIZE,
    target=0.95,
    peers={name: partial(_unpaged, back_end) for name, back_end in BACK_ENDS.items()},
    note="Eager and compiled PyTorch gather the pages on the clock. The peers flash and cudnn cannot read pages, "
    "and are given an unpaged copy of the cache, made off the clock.",
)


def _logits(random: Function, rows: int, tokens: int) -> tuple[Any, ...]:
    return 2 * random(rows, tokens), (0.1 * random(rows)).exp(), 2024


def _gumbel_max(logits: Tensor, temperature: Tensor, seed: int) -> Tensor:
    return (logits / temperature[:, None] - (-torch.rand_like(logits).log()).log()).argmax(1)


def _multinomial(logits: Tensor, temperature: Tensor, seed: int) -> Tensor:
    return torch.multinomial((logits / temperature[:, None]).softmax(1), 1)[:, 0]


def _draw_faults(
    drawn: Tensor, theirs: Tensor, logits: Tensor, temperature: Tensor, seed: int
) -> Iterator[str]:
    """Lay a row's chances end to end, in order of size. A right draw is at a uniform distance from either end.

    Fisher's method joins those distances. It holds for any number of rows, though one row proves little.
    """
    if not ((drawn >= 0) & (drawn < logits.shape[1])).all():
        yield "draws a token that does not exist"
        return
    chances, chosen = (logits / temperature[:, None]).softmax(1), logits.gather(1, drawn[:, None])
    above, level, below = (
        (chances * compare(logits, chosen)).sum(1).double().cpu()
        for compare in (torch.gt, torch.eq, torch.lt)
    )
    # A point within the token's own stretch. Its far edge would hide a greedy sampler on short rows.
    within = torch.rand(len(logits), dtype=torch.float64, generator=torch.Generator())
    for kind, distances in (("likely", above + within * level), ("unlikely", below + (1 - within) * level)):
        surprise = -distances.log().sum()
        if torch.special.gammaincc(surprise.new_tensor(len(logits)), surprise) < math.erfc(SIGMAS / 2**0.5):
            yield f"draws {kind} tokens too often"


SAMPLE_WORKLOAD = Workload(
    _logits,
    _gumbel_max,
    headline=((256, 128256),),
    sweep=((1, 1000), (1, 128256), (7, 50257), (4099, 1001), (2**17, 33), (1024, 2**18)),
    dtype=torch.float32,
    target=2.0,
    peers={"multinomial": partial(partial, _multinomial)},
    random_faults=_draw_faults,
)
