import pytest
import torch

from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

KERNEL = """
@triton.jit
def kernel(x_ptr, n):
    pid = tl.program_id(0)
    i, rows = pid * 16 + tl.arange(0, 16), tl.arange(0, 4)[:, None]
    hinted = {}

def run(x):
    kernel[(2,)](x, 20)
"""


@pytest.mark.parametrize(
    ("hint", "words"),
    [
        ("tl.multiple_of(pid * n, 4)", None),
        ("tl.multiple_of(pid * n, 8)", "multiple of 8, and it is 20"),
        ("tl.max_contiguous(tl.multiple_of(i, 16), 16)", None),
        ("tl.multiple_of(i + 2, 4)", "in lane 0 it is 2"),
        ("tl.multiple_of(i * 2, 4)", "in lane 1 it is 2"),
        ("tl.multiple_of(x_ptr + i, 64)", None),
        ("tl.multiple_of(x_ptr + 1 + i, 16)", "4 bytes past"),
        ("tl.multiple_of(x_ptr + rows * n + i[None, :], [16, 16])", None),
        ("tl.multiple_of(x_ptr + rows * 21 + i[None, :], [1, 16])", "lane (1, 0)"),
        ("tl.max_contiguous(i % n, 4)", None),
        ("tl.max_contiguous(i % n, 16)", "In program 1, `tl.max_contiguous` promises groups of 16"),
        ("tl.max_contiguous(x_ptr + rows * n + i[None, :], [1, 16])", None),
        ("tl.max_contiguous(x_ptr + rows * n + i[None, :], [4, 1])", "lane (1, 0) does not follow"),
        ("tl.max_constancy(i // 4, 4)", None),
        ("tl.max_constancy(input=i < n, values=8)", "lane 4 does not equal"),
    ],
)
def test_a_hint_must_be_true(define, hint, words):
    failure = observe(define(KERNEL.format(hint)).run, [torch.zeros(128)], Options()).failure
    if words is None:
        assert failure is None
    else:
        assert (failure.cause, failure.site.code) == ("error", hint)
        assert words in failure.message
