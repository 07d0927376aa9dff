"""The back end is put off only where it could not change a verdict."""

from collections import defaultdict

import pytest
import torch
import triton

from tritonlab.runtime import lowering
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

ELEMENTWISE = """
@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n, other=0)
    tl.store(out_ptr + i, {}, mask=i < n)

def call(x, block=64):
    return kernel[(1,)](x, torch.empty_like(x), len(x), BLOCK=block)
"""
PRODUCT = """
@triton.jit
def kernel(a_ptr, out_ptr, k, TILE: tl.constexpr):
    i = tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        tile = a_ptr + i[:, None] * k + start + i[None, :]
        total += tl.dot(tl.load(tile), tl.load(tile + TILE * k).T)
    tl.store(out_ptr + i[:, None] * TILE + i[None, :], tl.sum(total, 0)[None, :] + total)

def call(a, tile, stages):
    return kernel[(1,)](a, a.new_empty(tile, tile), a.shape[1], TILE=tile, num_stages=stages)
"""


@pytest.fixture(autouse=True)
def compiles(monkeypatch):
    """The whole compiles of a process that has compiled nothing before."""
    made, compile_whole = [], triton.compile
    monkeypatch.setattr(lowering, "_translated", defaultdict(set))
    monkeypatch.setattr(lowering, "_sound", set())
    monkeypatch.setattr(triton, "compile", lambda *a, **k: made.append(compile_whole(*a, **k)) or made[-1])
    return made


def failure_of(function, *args):
    return observe(function, args, Options(80)).failure


def test_another_block_or_alignment_needs_no_back_end_but_another_dtype_does(define, compiles):
    call = define(ELEMENTWISE.format("x + x")).call
    for n, block in ((33, 64), (32, 64), (33, 128)):
        assert failure_of(call, torch.ones(n), block) is None
    assert len(compiles) == 1
    assert failure_of(call, torch.ones(33).half()) is None
    assert len(compiles) == 2


def test_what_only_the_assembler_refuses_is_refused(define):
    assert failure_of(define(ELEMENTWISE.format("x + x")).call, torch.ones(33)) is None
    assembly = 'tl.inline_asm_elementwise("nonsense $0, $1;", "=r,r", [x], tl.float32, True, 1)'
    assert "ptxas" in failure_of(define(ELEMENTWISE.format(assembly)).call, torch.ones(33)).message


def test_a_returned_value_is_refused_in_a_kernel_that_is_otherwise_known(define):
    source = ELEMENTWISE.format("x + x")
    assert failure_of(define(source).call, torch.ones(33)) is None
    returning = source.replace("\n\ndef call", "\n    return x\n\ndef call")
    assert "cannot return a value" in failure_of(define(returning).call, torch.ones(33)).message


def test_too_much_shared_memory_is_refused_when_only_the_alignment_is_new(define):
    call = define(PRODUCT).call
    assert failure_of(call, torch.ones(130, 129).half(), 64, 16) is None
    assert "bytes of shared memory" in failure_of(call, torch.ones(128, 128).half(), 64, 16).message


@pytest.mark.parametrize(("tile", "stages"), [(16, 1), (32, 4), (64, 3)])
def test_the_bound_on_shared_memory_holds(define, compiles, tile, stages):
    assert failure_of(define(PRODUCT).call, torch.ones(2 * tile, tile), tile, stages) is None
    (whole,) = compiles
    assert 0 < whole.metadata.shared <= lowering.most_shared_memory(whole.asm["ttgir"])


def test_a_launch_returns_its_own_compiled_kernel_even_if_that_was_put_off(define, compiles):
    call = define(ELEMENTWISE.format("x + x")).call
    assert failure_of(call, torch.ones(33), 64) is None
    run = observe(lambda x: "tensor<512xf32" in call(x, 512).asm["ttgir"], [torch.ones(33)], Options(80))
    assert (run.result, len(compiles)) == (True, 2)
