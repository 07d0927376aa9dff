import numpy as np
import torch

from kernels_ref.hidden import attention
from kernels_ref.hidden._sizes import between, odd
from tritonlab.exercises.lesson_14_attention.attention_backward import with_upstream
from tritonlab.exercises.lesson_14_attention.heads import heads
from tritonlab.exercises.model import Case


def cases(rng: np.random.Generator) -> list[Case]:
    n, gap = odd(rng, 17, 25), odd(rng, 3, 9)
    causal = heads("a strided dout", [between(rng, 2, 16), 16], 2, 16, True, 32, torch.bfloat16)
    full = heads("a strided dout", [n, between(rng, 2, n)], 2, n, False)
    return [
        *map(with_upstream, attention.cases(rng)),
        with_upstream(causal, (gap, 3 * gap, 15 * gap, 3), offset=gap),
        with_upstream(full, (32 * n, 16, 32, 1)),
    ]
