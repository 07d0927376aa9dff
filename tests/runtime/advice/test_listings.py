"""What passes the front end and fails later gets a line and a sentence, and no listing is shown."""

import os
import traceback

import pytest

from tests.runtime.advice.harness import INTERNALS, compiled, refusal_of
from tritonlab.runtime.advice import listings

ASSEMBLY = 'tl.inline_asm_elementwise("nonsense $0, $1;", "=r,r", [x], tl.float32, True, 1)'


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x = x if mask else y", "`tl.where(mask, x, y)`"),
        (
            "x = tl.sum(tl.join(x, h), 1)",
            "same type. Here `x` is a block of float32 with shape (16,) and `h` is",
        ),
        ("x = tl.fma(i, i, i)", "must be floating-point-like"),
        ("return x", "cannot return a value"),
        ("x = x.to(tl.float8e5) * y.to(tl.float8e5)", "8-bit floats are only for storage"),
        (f"x = {ASSEMBLY}", "ptxas, refuses it: Not a name of any known instruction"),
    ],
)
def test_a_late_refusal(define, capfd, line, words):
    error = refusal_of(define, f"{line}\ntl.store(pointers, x.to(tl.float32))")
    assert error.site.code == line
    assert words in error.message
    assert not INTERNALS.search(error.message)
    assert "module {" not in "".join(traceback.format_exception(error))
    assert tuple(capfd.readouterr()) == ("", "")


def test_static_print_is_shown_once_whether_or_not_the_kernel_compiles(define, capfd):
    assert refusal_of(define, "tl.static_print('first', BLOCK)\nz = x if mask else y")
    kernel = compiled(define, "tl.static_print('second', BLOCK)")
    kernel.check()
    assert kernel.whole.asm
    assert tuple(capfd.readouterr()) == ("first 16\nsecond 16\n", "")


def test_what_a_successful_compile_writes_is_passed_on(capfd):
    with listings.withheld():
        os.write(2, b"a dump that was asked for")
    assert capfd.readouterr().err == "a dump that was asked for"


@pytest.mark.parametrize(
    ("said", "plain"),
    [
        (
            "Shape [constexpr[4], constexpr[8]] is not <class 'triton.language.core.tensor'>.",
            "Shape [4, 8] is not tensor",
        ),
        (
            "operands of type triton.language.int1 and triton.language.float32",
            "operands of type int1 and float32",
        ),
        (
            "'arith.addf' op needs f32, got 'tensor<4x8xbf16, #blocked>'",
            "the operation `addf` needs float32, got a 4x8 block of bfloat16",
        ),
        ("'tt.load' op failed: %3 = tt.load %2 : tensor<4xf32>", "the operation `load` failed"),
    ],
)
def test_internals_are_put_plainly(said, plain):
    assert listings.plainly(said) == plain
