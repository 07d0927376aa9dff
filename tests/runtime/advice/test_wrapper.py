"""The advice on a launch's arguments, and on what a wrapper raises."""

import pytest
import torch
import triton

from tests.runtime.advice.harness import INTERNALS
from tests.runtime.advice.launch_mistakes import (
    AUTOTUNE,
    CURES,
    GUESSED,
    MISTAKES,
    NEAR_MISSES,
    TUNED,
    edited,
)
from tritonlab.runtime import errors, machine, routing
from tritonlab.runtime.observe import observe
from tritonlab.runtime.outcome import failure_from
from tritonlab.runtime.session import Options

X = torch.arange(17.0)


def failure_of(define, edits):
    try:
        module = define(edited(edits))
    except Exception as error:
        return failure_from(error)
    return observe(module.run, [X], Options(80)).failure


@pytest.mark.parametrize("piece", MISTAKES)
def test_a_mistake_gets_its_own_advice_and_no_other(define, fired, piece):
    for words, *edits in MISTAKES[piece]:
        fired.clear()
        failure = failure_of(define, edits)
        is_tritons_own = "Valid argument names are" in failure.message  # Triton 3.9 says this itself.
        assert fired == {piece} or is_tritons_own, (edits, failure)
        assert words in failure.message
        assert failure.site.code in edited(edits)
        assert not INTERNALS.search(failure.message)


@pytest.mark.parametrize("edits", CURES)
def test_a_cure_runs(define, fired, edits):
    assert (failure_of(define, edits), fired) == (None, set())


@pytest.mark.parametrize("edits", NEAR_MISSES)
def test_no_piece_fires_on_a_near_miss(define, fired, edits):
    assert (failure_of(define, edits).cause, fired) == ("error", set())


@pytest.mark.parametrize(
    ("edits", "kind", "words"),
    [
        ([("[grid]", "")], RuntimeError, "square brackets"),
        ([("triton.cdiv", "tl.cdiv")], RuntimeError, "use `triton.cdiv`"),
        ([*TUNED, ('meta["BLOCK"]', 'meta["TILE"]')], KeyError, "'TILE' is not among them"),
        ([*GUESSED, ('args["n"]', 'args["N"]')], KeyError, "'N' is not among them"),
        ([("@triton.jit\n", "@triton.jit\n" + AUTOTUNE)], AttributeError, "must come last"),
    ],
)
def test_outside_a_check_the_exception_is_the_same_and_has_a_note(define, edits, kind, words):
    with pytest.raises(kind) as caught:
        define(edited(edits)).run(X)
    (note,) = caught.value.__notes__
    assert words in note


@pytest.fixture
def on_a_gpu(monkeypatch):
    """Launches go to Triton's own `run`. With no GPU, that gets as far as the compiler."""
    if not machine.has_gpu():
        monkeypatch.setattr(routing, "is_for_gpu", lambda *_: True)
    return X.to(machine.device())


@pytest.mark.parametrize(
    ("edit", "kind", "line", "words"),
    [
        (("i, x, mask", "i, x.mean(), mask"), triton.CompilationError, "tl.store", "Divide a `tl.sum`"),
        (("i, x, mask", "i, x if x > 0 else -x, mask"), RuntimeError, "tl.store", "`tl.where(x > 0, x, -x)`"),
        (("i, x, mask", "i, np.exp(x), mask"), RuntimeError, "tl.store", "`tl.exp`"),
        (
            ("    tl.store", "    breakpoint()\n    tl.store"),
            errors.CompileError,
            "breakpoint",
            "cannot stop",
        ),
    ],
)
def test_a_launch_on_a_gpu_gets_the_same_advice_and_no_listing(
    define, on_a_gpu, capfd, edit, kind, line, words
):
    with pytest.raises(kind) as caught:
        define(edited([edit])).run(on_a_gpu)
    assert caught.value.site.code.startswith(line)
    assert words in str(caught.value)
    assert tuple(capfd.readouterr()) == ("", "")


def test_arguments_that_a_gpu_launch_refuses_get_a_note(define, on_a_gpu, fired):
    with pytest.raises(TypeError) as caught:
        define(edited([("(x, out, n", "(x, out, np.int64(n)")])).run(on_a_gpu)
    assert "`int(...)`" in caught.value.__notes__[0]
    assert fired == {"arguments_of_a_launch_on_a_gpu", "argument_of_the_wrong_kind"}
