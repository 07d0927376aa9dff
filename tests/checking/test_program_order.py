"""Answers whose programs talk through atomics are right only if they are right in any order."""

import pytest

from tests.answers import assert_verdict
from tritonlab.authoring import right, wrong
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises.inputs import Tensor, distinct_integers
from tritonlab.exercises.model import Case, Exercise

SCAN = Exercise(
    "scan", ("x",), "", "", lambda x: x.cumsum(0), (Case("all", Tensor((24,), values=distinct_integers)),), ()
)
SOURCE = """
@triton.jit
def scan_kernel(x_ptr, out_ptr, carry_ptr, turns_ptr):
    block = tl.atomic_add(turns_ptr, 1)
    x = tl.load(x_ptr + block * 8 + tl.arange(0, 8))
    while tl.atomic_add(turns_ptr + 1, 0) != block:
        pass
    carry = tl.atomic_add(carry_ptr, tl.sum(x))
    tl.atomic_add(turns_ptr + 1, 1)
    tl.store(out_ptr + block * 8 + tl.arange(0, 8), carry + tl.cumsum(x))

def scan(x):
    out, turns = torch.empty_like(x), x.new_zeros(2, dtype=torch.int32)
    scan_kernel[(3,)](x, out, x.new_zeros(1), turns)
    return out
"""
BY_ID = ("tl.atomic_add(turns_ptr, 1)", "tl.program_id(0)")
NO_WAIT = ("while tl.atomic_add(turns_ptr + 1, 0) != block:", "if False:")
BY_LANE = ("tl.sum(x))", "x)"), ("(carry_ptr,", "(carry_ptr + 0 * tl.arange(0, 8),"), ("tl.cumsum(x)", "x")


def judged(define, variant):
    return judge(SCAN, in_process(define(variant.apply(SOURCE)).scan), explains=False)


def test_blocks_taken_by_ticket_pass(define):
    report = judged(define, right("as written"))
    assert report.passed, str(report)


@pytest.mark.parametrize(
    "variant",
    [
        wrong(
            "an atomic's old value as the prefix", "race", BY_ID, NO_WAIT, says="Last to first, it is wrong"
        ),
        wrong("waiting for a lower id", "race", BY_ID, says="waits for ever"),
        wrong("lanes in order", "race", *BY_LANE, says="Last to first, it is wrong"),
    ],
    ids=lambda variant: variant.name,
)
def test_a_result_that_needs_one_order_is_a_race(define, variant):
    assert_verdict(variant, judged(define, variant))
