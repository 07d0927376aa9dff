"""What lesson 14's references refuse, and what its specs agree with."""

import math

import pytest
import torch

from kernels_ref.attention import attention
from kernels_ref.attention_backward import attention_backward
from kernels_ref.cross_entropy import cross_entropy
from kernels_ref.online_normaliser import online_normaliser
from kernels_ref.softmax_wide import softmax_wide
from tritonlab.exercises import find_exercise

Q = torch.zeros(2, 1, 3, 16, dtype=torch.float16)
LENGTHS, LSE = torch.tensor([3, 2], dtype=torch.int32), torch.zeros(2, 1, 3)
FORWARD = (Q, Q, Q, LENGTHS, True)


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        (online_normaliser, ([[1.0], []],), "none may be empty"),
        (online_normaliser, ([[math.nan]],), "finite or -inf"),
        (softmax_wide, (torch.zeros(1, 2**20 + 1),), "columns"),
        (cross_entropy, (torch.zeros(2, 3), LENGTHS), "targets must be torch.int64"),
        (cross_entropy, (torch.zeros(3, 3), LENGTHS.long()), "targets must have shape"),
        (attention, (Q.float(), *FORWARD[1:]), "float16 or bfloat16"),
        (attention, (Q[..., :8], *FORWARD[1:]), "head size"),
        (attention, (Q, Q[:1].expand(Q.shape), *FORWARD[2:]), "k must be contiguous"),
        (attention, (Q, Q, Q, LENGTHS.long(), True), "lengths must be torch.int32"),
        (attention, (Q, Q, Q, LENGTHS, 1), "True or False"),
        (attention_backward, (*FORWARD, Q, LSE.half(), Q), "lse must be torch.float32"),
        (attention_backward, (*FORWARD, Q, LSE, Q[:1]), "dout must have shape"),
    ],
)
def test_reference_refuses_what_is_outside_its_contract(function, args, message):
    with pytest.raises(ValueError, match=message):
        function(*args)


@pytest.mark.parametrize("causal", [False, True])
def test_the_specs_agree_with_pytorchs_attention(causal):
    generator = torch.Generator().manual_seed(0)
    q, k, v, dout = torch.randn(4, 2, 3, 7, 16, dtype=torch.float64, generator=generator)
    lengths = torch.tensor([7, 4], dtype=torch.int32)
    saved = find_exercise("attention").spec(q, k, v, lengths, causal)
    gradients = find_exercise("attention_backward").spec(q, k, v, lengths, causal, *saved, dout)

    visible = (torch.arange(7) < lengths.view(2, 1, 1, 1)).expand(2, 3, 7, 7)
    inputs = [x.requires_grad_() for x in (q, k, v)]
    out = torch.nn.functional.scaled_dot_product_attention(*inputs, visible.tril() if causal else visible)
    torch.testing.assert_close((saved[0], *gradients), (out, *torch.autograd.grad(out, inputs, dout)))
