"""A call that has been type-checked before gives what it would have given the first time."""

import pytest
import torch

from tritonlab.runtime import shortcuts
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

KERNEL = """
@triton.jit
def kernel(x_ptr, y_ptr, out_ptr):
    i = tl.arange(0, 4)
    x, y = tl.load(x_ptr + i), tl.load(y_ptr + i)
    tl.store(out_ptr + i, {})
    tl.store(out_ptr + 4 + i, {})

def call(x, y):
    out = x.new_empty(2, 4)
    kernel[(1,)](x, y, out)
    return out
"""
X, Y = torch.tensor([1.0, 2, 3, 4]), torch.tensor([5.0, 7, 9, 11])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("x * x", "x * y", (X * X, X * Y)),
        ("x.to(tl.float32)", "y.to(tl.float32)", (X, Y)),
        ("x + 1", "x + 2", (X + 1, X + 2)),
        ("tl.where(i < 2, x=x, y=y)", "tl.where(i < 2, y=x, x=y)", ([1, 2, 9, 11], [5, 7, 3, 4])),
    ],
)
def test_calls_that_look_alike_keep_their_own_results(define, monkeypatch, first, second, expected):
    monkeypatch.setattr(shortcuts, "_plans", {})
    call = define(KERNEL.format(first, second)).call
    for _ in range(2):
        assert observe(call, [X, Y], Options()).result.tolist() == [list(row) for row in expected]
    assert any(shortcuts._plans.values())
