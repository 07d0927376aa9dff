"""Advice on printing and asserting in a kernel."""

import ast
from collections.abc import Iterator
from typing import Any

import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure

from tritonlab.runtime.advice.constants import make_constant
from tritonlab.runtime.advice.pieces import Pieces, code
from tritonlab.runtime.advice.scene import Scene

piece = Pieces()


@piece(ast.Call)
def printing(s: Scene) -> str | None:
    if s.called != "device_print":
        return None
    label, *rest = s.operands
    if constants := [
        n for n in s.operands if s[n].is_constant and not s[n].is_number and not isinstance(s[n].thing, str)
    ]:
        is_mixed = any(s[node].is_runtime for node in s.operands)
        shown = ", ".join(map(code, constants if is_mixed else s.operands))
        return (
            f"`{s.spelled}` shows run-time values, and `{code(constants[0])}` is known at compile time. "
            f"Write `tl.static_print({shown})`{' for that part' * is_mixed}."
        )
    if not isinstance(s[label].thing, str):
        return f'In a kernel, `{s.spelled}` takes a label first: `{s.spelled}("value", {code(label)})`.'
    if any(isinstance(s[node].thing, str) for node in rest):
        return f'In a kernel, `{s.spelled}` takes one label, and then only values: `{s.spelled}("x and y", x, y)`.'
    return None


@piece(ast.JoinedStr, ast.BinOp, ast.Call)
def text_from_values(s: Scene) -> str | None:
    match s.node:
        case ast.JoinedStr(parts):
            values = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        case ast.BinOp(text, _, value) | ast.Call(ast.Attribute(text, "format"), [value, *_]) if isinstance(
            s[text].thing, str
        ):
            values = [value]
        case _:
            return None
    if runtime := [node for node in values if s[node].is_runtime]:
        if any(isinstance(a, ast.Assert) or "assert" in s.at(a).called for a in s.ancestors()):
            return (
                "An assertion's message is fixed at compile time, so it cannot hold "
                f"`{code(runtime[0])}`. Use plain text."
            )
        return (
            f"Text is fixed at compile time, so it cannot hold `{code(runtime[0])}`. Pass the value after "
            f'a label: `print("value", {code(runtime[0])})`.'
        )
    if isinstance(s.node, ast.JoinedStr) and (known := [node for node in values if s[node].is_known]):
        return f"An f-string in a kernel cannot hold `{code(known[-1])}`. Write `tl.static_print({code(known[-1])})`."
    return None


def _parts(s: Scene, node: Any) -> Iterator[Any]:
    """The variables and attributes behind a condition."""
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare):
        for child in ast.iter_child_nodes(node):
            yield from _parts(s, child)
    elif isinstance(node, ast.expr) and not isinstance(node, ast.Constant) and s[node].is_known:
        is_tritons_own = isinstance(node, ast.Attribute) and s[node.value].thing is tl
        yield from () if is_tritons_own else (node,)


@piece(ast.Call)
def static_assertion(s: Scene) -> str | None:
    if s.callee is not tl.static_assert or not s.node.args:
        return None
    test, *message = s.node.args
    if s[test].is_runtime:
        instead = f"check it in the wrapper, or with `tl.device_assert({code(test)})`."
        cure = make_constant(s, [test], "So")
        return f"`tl.static_assert` takes only constants. {cure}{' Or' * (not cure.endswith('So'))} {instead}"
    if not isinstance(s.error, CompileTimeAssertionFailure):
        return (
            f"`tl.static_assert` takes a comparison, and {s.describe(test)}."
            if s[test].is_known and not s[test].is_bool
            else None
        )
    words = f": {s[message[0]].thing!s:.300}".rstrip(".") if message and s[message[0]].is_constant else ""
    parts = list(_parts(s, test))
    return f"The assertion `{code(test)}` is false{words}." + (
        f" Here {s.describe(*parts)}." if parts else ""
    )
