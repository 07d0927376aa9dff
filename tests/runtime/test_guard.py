"""Bounds, races, unwritten elements and host work."""

import re

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab.runtime import ownership
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options


@triton.jit(do_not_specialize=["offset"], do_not_specialize_on_alignment=["x_ptr"])
def peek_kernel(x_ptr, out_ptr, offset):
    tl.store(out_ptr, tl.load(x_ptr + offset))


def peek(x, offset):
    out = x.new_empty(1)
    peek_kernel[(1,)](x, out, offset)
    return out


@settings(deadline=None, derandomize=True, max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), max_size=3),
    st.integers(0, 5),
    st.integers(-6, 40),
)
def test_an_access_is_allowed_exactly_when_it_is_in_the_view(axes, start, offset):
    view = torch.arange(80.0).as_strided([n for n, _ in axes], [stride for _, stride in axes], start)
    run = observe(peek, [view, offset], Options())
    if start + offset in view.flatten().tolist():
        assert run.result.item() == start + offset
    else:
        assert run.failure.cause == "out-of-bounds"


@pytest.mark.parametrize(
    ("view", "offset", "words"),
    [
        (torch.zeros(9)[6:], 6, "already includes the storage offset"),
        (torch.zeros(9)[::3], 1, "from its strides"),
    ],
)
def test_a_stray_access_in_a_view_blames_the_layout(view, offset, words):
    assert words in observe(peek, [view, offset], Options()).failure.message


TILES = """
@triton.jit
def kernel(x_ptr, m, n):
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 4)[None, :]
    for start in range(0, n, 4):
        tl.load(x_ptr + rows * n + start + columns, mask={})

def run(x):
    kernel[(1,)](x, *x.shape)
"""


@pytest.mark.parametrize(
    ("shape", "mask", "words"),
    [
        ((3, 2), "rows < m", "all 4 columns of the tile"),
        ((3, 2), "columns < n", "all 4 rows of the tile"),
        ((3, 6), "(rows < m) & (columns < n)", "the mask moves with the loop"),
    ],
)
def test_a_stray_tile_blames_what_its_mask_lacks(define, shape, mask, words):
    assert words in observe(define(TILES.format(mask)).run, [torch.zeros(shape)], Options()).failure.message


def test_an_overrun_into_another_argument_is_still_stray():
    def run(memory):
        peek_kernel[(1,)](memory[:4], memory[4:], 4)

    assert observe(run, [torch.zeros(8)], Options()).failure.cause == "out-of-bounds"


TWO_PROGRAMS = """
@triton.jit
def kernel(out_ptr, lock_ptr):
    pid = tl.program_id(0)
    {}

def run(x):
    out = x.new_zeros(4)
    kernel[(2,)](out, torch.zeros(1, dtype=torch.int32, device=x.device))
    return out
"""
LOCKED = """while tl.atomic_cas(lock_ptr, 0, 1) == 1:
        pass
    tl.store(out_ptr, tl.load(out_ptr) + 1)
    tl.atomic_xchg(lock_ptr, 0)"""


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("tl.store(out_ptr, 1.0)", ["both write"]),
        ("tl.store(out_ptr + pid, tl.load(out_ptr + pid + 1))", ["reads", "writes"]),
        ("tl.store(out_ptr + pid + 1, tl.load(out_ptr + pid))", ["writes", "reads"]),
        ("tl.store(out_ptr, 0.0, mask=pid == 1)\n    tl.atomic_add(out_ptr, 1.0)", ["updates", "writes"]),
        ("tl.store(out_ptr + pid + 0 * tl.arange(0, 2), tl.arange(0, 2))", ["Several lanes"]),
        ("tl.store(out_ptr + pid + 0 * tl.arange(0, 2), 1.0)", None),
        ("tl.store(out_ptr + pid, tl.load(out_ptr + pid) + tl.load(out_ptr + 3))", None),
        ("tl.atomic_add(out_ptr, 1.0)", None),
        (LOCKED, None),
    ],
)
def test_races(define, body, words):
    race = (
        observe(define(TWO_PROGRAMS.format(body)).run, [torch.zeros(1)], Options()).recording.launches[0].race
    )
    assert (
        race and re.findall("both write|Several lanes|reads|writes|updates", race.explanation)[:2]
    ) == words


def test_host_fills_and_stores_both_count_as_writing():
    def run(x):
        out = x.new_empty(5)
        out[1] = 0
        out[3:4].zero_()
        peek_kernel[(1,)](x, out[4:], 0)
        return out

    recording = observe(run, [torch.ones(1)], Options()).recording
    assert ownership.unwritten(recording, recording.outputs[0]).tolist() == [True, False, True, False, False]
    assert recording.host_operations == []


@pytest.mark.parametrize(
    ("host_code", "operations"),
    [
        (
            lambda x: (
                x.T,
                x[0],
                x.view(-1),
                x.reshape(4),
                x.contiguous(),
                x[None].expand(3, 2, 2),
                x.detach(),
            ),
            [],
        ),
        (lambda x: (x.shape, x.stride(), x.numel(), x.data_ptr(), x.to(x.device), x.float(), x.cuda()), []),
        (lambda x: (torch.zeros_like(x), x.new_full((2,), 3), torch.ones(2).to(x.device) * 2), []),
        (lambda x: print(x, f"{x[0, 0]:.2f}"), []),
        (lambda x: print(x.sum(), x[0, 0].item(), x.tolist(), torch.allclose(x, x + 0)), []),
        (lambda x: x.T.contiguous(), ["contiguous"]),
        (lambda x: x.half(), ["half"]),
        (lambda x: torch.empty_like(x).copy_(x), ["copy_"]),
        (lambda x: torch.add(x, 1, out=torch.empty_like(x)), ["add"]),
        (lambda x: peek((x * 2).exp(), 0), ["mul", "exp"]),
        (lambda x: peek(x, int(x.max().item())), ["max", "item"]),
        (lambda x: peek(x, 0).fill_(x.tolist()[0][0]), ["tolist"]),
        (lambda x: peek(x, 0).add_(x[0, 0].item()), ["item"]),
        (lambda x: x.new_full((1,), x.sum().item()), ["sum", "item"]),
    ],
)
def test_host_work_is_observed(host_code, operations):
    run = observe(host_code, [torch.ones(2, 2)], Options())
    assert run.failure is None
    assert [operation.name for operation in run.recording.host_operations][
        : len(operations) or 1
    ] == operations


@pytest.mark.parametrize(("filler", "expected"), [("high", 65504.0), ("low", -65504.0)])
def test_empty_tensors_hold_the_filler(filler, expected):
    run = observe(torch.empty_like, [torch.ones(2, dtype=torch.float16)], Options(filler=filler))
    assert run.result.tolist() == [expected] * 2
