"""Each piece of advice fires for its cause, alone, and for no other, and its cure compiles."""

import ast
import re

import pytest
import triton
import triton.language as tl
from triton._C.libtriton import ir

from tests.runtime.advice import launch_mistakes
from tests.runtime.advice.harness import INTERNALS, blamed_line, compiled, refusal_of
from tests.runtime.advice.kernel_mistakes import MISTAKES, NEAR_MISSES
from tritonlab.runtime import errors
from tritonlab.runtime.advice import habits, host, kernel, launch
from tritonlab.runtime.advice.replay import replay

#: Newer Tritons compile these, or have no block pointers, nor their parameters.
MOOT = {"3.9": ("0 <= i < n", "while n:", "block_p", ":=", "tl.clamp(i", "mask, 0.0, tl.")}.get(
    triton.__version__[:3], ()
)


def test_no_piece_is_untested():
    pieces = [piece.advise.__name__ for piece in (*kernel.PIECES, *launch.PIECES, *host.PIECES)]
    assert sorted(pieces) == sorted({*MISTAKES, *launch_mistakes.MISTAKES, "arguments_of_a_launch_on_a_gpu"})


@pytest.mark.parametrize("piece", MISTAKES)
def test_a_mistake_gets_its_own_advice_and_no_other(define, fired, piece):
    for body, words, _ in MISTAKES[piece]:
        fired.clear()
        if any(text in body for text in MOOT):
            continue
        assert (error := refusal_of(define, body)), body
        assert fired == {piece}, (body, error.message)
        assert words in error.message
        assert error.site.code == blamed_line(body) or "This helper is called from" in error.message
        assert not INTERNALS.search(error.message)


@pytest.mark.slow
@pytest.mark.parametrize("piece", MISTAKES)
def test_a_cure_compiles_and_no_piece_objects_to_any_part_of_it(define, piece):
    """As if the compiler had refused each expression in turn, for a reason that has no advice."""
    for cure in {cure for *_, cure in MISTAKES[piece] if not any(text in cure for text in MOOT)}:
        right = compiled(define, cure)
        right.largest_block()
        traces = replay(lambda right=right: right._front_end(ir.context()))
        for scene in kernel._compiled_scenes(list(traces.values()), ValueError("Another cause")):
            assert [advice for _, advice in kernel.PIECES.firing(scene)] == [], (
                cure,
                ast.unparse(scene.node),
            )


@pytest.mark.parametrize(("body", "silent", "instead"), NEAR_MISSES)
def test_a_piece_is_silent_on_a_near_miss(define, fired, body, silent, instead):
    error = refusal_of(define, body)
    assert silent in MISTAKES and silent != instead
    assert fired == {instead} - {None}
    assert error.site.code in body
    assert not INTERNALS.search(error.message)


def entries(table):
    """The names that share each text."""
    return [([name for name in table if table[name] == text], text) for text in dict.fromkeys(table.values())]


def test_every_operation_in_the_table_is_found(define):
    for names, text in entries(habits.OPERATIONS):
        name = next(name for name in names if not hasattr(tl.tensor, name))
        assert text in refusal_of(define, "z = type(x)" if name == "type" else f"z = (-x).{name}()").message


def test_all_the_code_in_the_tables_compiles(define):
    tables = (habits.OPERATIONS, habits.NO_KEYWORD, habits.CALLS)
    texts = [
        *(text for table in tables for text in table.values()),
        *(cure for _, cure in habits.SYNTAX.values()),
    ]
    texts += [cure for sign, cure in habits.C_SYNTAX.items() if sign != "<<<"]
    for text in dict.fromkeys(texts):
        lines = [line for line in re.findall("`(.+?)`", text) if not line.startswith(("from ", "import "))]
        lines = [f"for k in {line}:\n    pass" if line.startswith("range(") else line for line in lines]
        compiled(define, "\n".join([*lines, "pass"])).largest_block()


def test_every_dtype_in_the_table_is_the_one_that_was_meant(define):
    for names, dtype in entries(habits.DTYPES):
        assert isinstance(getattr(tl, dtype), tl.dtype)
        assert f"`tl.{dtype}`" in refusal_of(define, f"z = x.to(tl.{names[-1]})").message


@pytest.mark.parametrize(
    ("call", "group"),
    list(zip(
        ["tl.sum(a, {}=0)", "tl.sum(a, 0, {}=True)", "tl.load(pointers, mask, {}=0)",
         "tl.zeros({}=(4,), dtype=tl.int8)", "tl.load(pointers, {}=mask)", "tl.arange(0, {}=4)",
         "tl.clamp(x, {}=0.0, max=1.0)", "tl.clamp(x, 0.0, {}=1.0)", "tl.dot(a, b, {}=tl.float32)",
         "tl.dot(a, b, {}='ieee')"],
        habits.KEYWORDS,
        strict=True,
    )),
)  # fmt: skip
def test_every_keyword_in_the_table_leads_to_tritons(define, call, group):
    compiled(define, call.format(group[0])).largest_block()
    assert f"Write `{group[0]}=`" in refusal_of(define, call.format(group[-1])).message


def test_every_keyword_with_no_counterpart_and_every_usage_is_shown(define):
    for names, text in entries(habits.NO_KEYWORD):
        assert text in refusal_of(define, f"z = tl.abs(x, {names[0]}=0)").message
    for names, text in entries(habits.CALLS):
        call = "tl.program_id(0, 0)" if names[0] == "program_id" else f"tl.{names[0]}()"
        assert text in refusal_of(define, call).message


def test_every_statement_that_a_kernel_lacks_is_named(define):
    bodies = {
        "Break": "for k in range(n):\n    break", "Continue": "for k in range(n):\n    continue",
        "Raise": "raise ValueError", "Try": "try:\n    pass\nexcept:\n    pass", "Lambda": "f = lambda v: v",
        "FunctionDef": "def f():\n    pass", "Dict": "z = {}", "DictComp": "z = {k: k for k in (1, 2)}",
        "Set": "z = {1}", "GeneratorExp": "z = max(v for v in (1, 2))", "Import": "import os",
        "ImportFrom": "from os import sep", "Global": "global EPS", "Delete": "del x", "NamedExpr": "(z := n)",
        "With": "with torch.no_grad():\n    pass", "Match": "match n:\n    case 1:\n        pass",
    }  # fmt: skip
    for kind, (name, cure) in habits.SYNTAX.items():
        if not any(text in bodies[kind] for text in MOOT):
            assert refusal_of(define, bodies[kind]).message == f"A kernel has no {name}. {cure}"


def test_only_not_implemented_means_not_started(define):
    assert isinstance(refusal_of(define, "raise NotImplementedError('later')"), errors.NotStartedError)
    assert isinstance(refusal_of(define, "raise ValueError('n')"), errors.CompileError)


def test_a_fault_in_a_helper_has_its_line_and_follows_a_constant_to_the_kernel(define):
    module = define("""
        @triton.jit
        def lanes(SIZE: tl.constexpr):
            return tl.arange(0, SIZE)

        @triton.jit
        def kernel(width):
            i = lanes(2 * width)
        """)
    with pytest.raises(errors.CompileError, match=r"declare `width: tl\.constexpr`") as caught:
        module.kernel[(1,)](8)
    assert caught.value.site.code == "return tl.arange(0, SIZE)"
    assert "called from `i = lanes(2 * width)`" in caught.value.message


def test_with_no_advice_tritons_sentence_is_cleaned_and_the_operands_are_told(define):
    assert refusal_of(define, "z = tl.broadcast_to(x, (16, 32))").message == (
        "The compiler says: Cannot broadcast, rank mismatch: [16], [16, 32]. "
        "Here `x` is a block of float32 with shape (16,)."
    )


def test_explaining_runs_none_of_the_users_python(define):
    module = define("""
        calls = []

        def plain():
            calls.append(1)

        @triton.jit
        def kernel(n):
            plain()
        """)
    with pytest.raises(errors.CompileError, match=r"needs `@triton\.jit`"):
        module.kernel[(1,)](8)
    assert module.calls == []


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_a_products_impossible_dtype_does_not_end_the_process(define, dtype):
    error = refusal_of(define, f"z = tl.dot(a.to(tl.float16), b.to(tl.float16), out_dtype=tl.{dtype})")
    assert f"`out_dtype` is {dtype}" in error.message
