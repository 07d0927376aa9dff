"""Advice on operators, and on operands that are no numbers or whose shapes do not fit."""

import ast
import itertools
from typing import Any

import torch
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.habits import OPERATIONS
from tritonlab.runtime.advice.pieces import Pieces, code
from tritonlab.runtime.advice.pointers import accesses_memory, make_integer, other_axis
from tritonlab.runtime.advice.scene import Scene, is_tritons

piece = Pieces()

_ARITHMETIC = (ast.BinOp, ast.AugAssign)
_BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_BY_LANE = (
    "where",
    "maximum",
    "minimum",
    "builtin_max",
    "builtin_min",
    "clamp",
    "fma",
    "add",
    "sub",
    "mul",
    "fdiv",
    "cdiv",
)


@piece(*_ARITHMETIC)
def power(s: Scene) -> str | None:
    if not isinstance(s.operator, ast.Pow) or not any(s[node].is_data for node in s.operands):
        return None
    if isinstance(s[s.operands[0]].thing, int | float):
        return (
            "A kernel has no `**` for run-time values. Write `1 << i` for an integer power of two, or "
            "`tl.exp(x * math.log(base))`."
        )
    return f"A kernel has no `**`. {OPERATIONS['pow']}"


@piece(*_ARITHMETIC)
def matrix_product(s: Scene) -> str | None:
    return "A kernel has no `@`. Write `tl.dot(a, b)`." if isinstance(s.operator, ast.MatMult) else None


def _loose_comparison(s: Scene) -> Any:
    """The comparison around here that has an `&` or `|` for an operand, with no parentheses to say so."""
    comparison = next((n for n in (s.node, *s.ancestors()) if not isinstance(n, ast.BinOp)), None)
    if not isinstance(comparison, ast.Compare):
        return None
    for operand in (comparison.left, *comparison.comparators):
        if isinstance(operand, ast.BinOp) and type(operand.op) in (ast.BitAnd, ast.BitOr):
            lines = s.trace.function.src.splitlines()
            before = lines[operand.lineno - 1].encode()[: operand.col_offset].rstrip()
            after = lines[(operand.end_lineno or 0) - 1].encode()[operand.end_col_offset :].lstrip()
            is_at_fault = s.node in ast.walk(operand) and type(s.operator) in _BITWISE
            is_at_fault |= s.node is comparison and len(comparison.ops) > 1
            if is_at_fault and not (before.endswith(b"(") and after.startswith(b")")):
                return operand
    return None


@piece(ast.BinOp, ast.Compare)
def precedence(s: Scene) -> str | None:
    if (joined := _loose_comparison(s)) is None:
        return None
    sign = _BITWISE[type(joined.op)]
    return (
        f"`{sign}` binds more tightly than a comparison such as `<` or `>`, so `{code(joined)}` is worked out first. "
        f"Put each comparison in parentheses, as in `(a < b) {sign} (c > d)`."
    )


@piece(ast.Compare)
def chained_comparison(s: Scene) -> str | None:
    if len(s.node.ops) < 2 or _loose_comparison(s) or "multiple comparison" not in str(s.error):
        return None
    terms = [s.node.left, *s.node.comparators]
    pairs = (
        ast.Compare(a, [op], [b]) for (a, b), op in zip(itertools.pairwise(terms), s.node.ops, strict=True)
    )
    return f"Comparisons cannot be chained in a kernel. Write `{' & '.join(f'({code(pair)})' for pair in pairs)}`."


@piece(ast.Compare)
def membership(s: Scene) -> str | None:
    if not isinstance(s.operator, ast.In | ast.NotIn):
        return None
    return (
        "A kernel has no `in`. Join comparisons: `(i == 0) | (i == 2)` for some values, or `(i >= 0) & "
        "(i < n)` for a range."
    )


@piece(*_ARITHMETIC, ast.UnaryOp, ast.BoolOp, late=True)
def logic_on_numbers(s: Scene) -> str | None:
    floats = [node for node in s.operands if s[node].is_float]
    if isinstance(s.operator, ast.And | ast.Or):
        odd = [node for node in s.operands if s[node].is_data and not s[node].is_bool]
        if not odd or sum(s[node].is_runtime for node in s.operands) < 2:
            return None
        return (
            f"`and` and `or` take booleans, and {s.describe(odd[0])}. Compare first, as in "
            f"`({code(odd[0])} != 0)`, and join blocks with `&` or `|`."
        )
    if not floats or not any(s[node].is_data for node in s.operands) or _loose_comparison(s):
        return None
    if isinstance(s.operator, ast.BitXor) and isinstance(s[s.operands[1]].thing, int | float):
        return f"`^` is exclusive or, and not a power. {OPERATIONS['pow']}"
    if isinstance(s.operator, (*_BITWISE, ast.Invert, ast.Not)):
        return (
            f"This operator takes booleans or integers, and {s.describe(floats[0])}. Compare first, as in "
            f"`({code(floats[0])} != 0)`, or blank lanes with `tl.where(mask, x, 0.0)`."
        )
    if isinstance(s.operator, ast.LShift | ast.RShift):
        return f"A shift takes integers, and {s.describe(floats[0])}. Multiply or divide by a power of two."
    return None


@piece(ast.UnaryOp)
def unary_plus(s: Scene) -> str | None:
    if not isinstance(s.operator, ast.UAdd) or not s[s.node.operand].is_runtime:
        return None
    return "A kernel has no `+` before a single value. Leave it out, or write `i += 1` to count up."


@piece(*_ARITHMETIC, late=True)
def arithmetic_in_fp8(s: Scene) -> str | None:
    values = [node for node in s.operands if s[node].is_runtime]
    if not values or not all(s[node].dtype.is_fp8() for node in values) or not s[s.node].dtype.is_fp8():
        return None
    return (
        f"8-bit floats are only for storage and `tl.dot`, and {s.describe(*values)}. Convert first, with "
        "`.to(tl.float32)`."
    )


@piece(*_ARITHMETIC)
def floor_division_of_floats(s: Scene) -> str | None:
    floats = [node for node in s.operands if s[node].is_float]
    if not isinstance(s.operator, ast.FloorDiv) or not floats or not all(s[n].is_number for n in s.operands):
        return None
    quotient = code(ast.BinOp(s.operands[0], ast.Div(), s.operands[1]))
    cure = make_integer(s, floats[0])
    cure = cure if cure.startswith("`/`") else f"For floats, write `tl.floor({quotient})`."
    return f"In a kernel `//` takes only integers, and {s.describe(floats[0])}. {cure}"


@piece(*_ARITHMETIC, ast.Compare, ast.BoolOp, ast.Call)
def shapes_that_do_not_broadcast(s: Scene) -> str | None:
    if isinstance(s.operator, ast.MatMult | ast.Pow) or (
        isinstance(s.node, ast.Call) and s.called not in _BY_LANE
    ):
        return None
    for left, right in itertools.combinations(s.operands, 2):
        a, b = s[left].shape, s[right].shape
        if all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False)):
            continue
        lead = f"The shapes do not broadcast: {s.describe(left, right)}."
        if cure := other_axis(s, left, b) or other_axis(s, right, a):
            return f"{lead} {cure}"
        short, long = sorted((left, right), key=lambda node: len(s[node].shape))
        if len(a) == len(b) == 1:
            return (
                f"{lead} For a 2-D block, give each its own axis with `[:, None]` and `[None, :]`. "
                "Otherwise make their lengths equal."
            )
        if len(s[long].shape) == 2 and s[short].shape == s[long].shape[:1]:
            name = code(short) if isinstance(short, ast.Name | ast.Call) else f"({code(short)})"
            return (
                f"{lead} Shapes line up from the last axis, so for one value a row, write `{name}[:, None]`."
            )
        if len(a) == len(b) == 2 and a[1] == b[0] and isinstance(s.operator, ast.Mult):
            return f"{lead} `*` multiplies lane by lane. The matrix product is `tl.dot({code(left)}, {code(right)})`."
        if a == b[::-1]:
            return f"{lead} One is the transpose of the other: use `tl.trans`, or swap its `[:, None]` and `[None, :]`."
        return f"{lead} Along each axis, counted from the last, the lengths must be equal or one of them 1."
    return None


def _values_wanted(s: Scene) -> list[Any]:
    if accesses_memory(s):
        return [
            s.argument("pointer"),
            s.argument("value", "val"),
            *(n for n in [s.argument("other")] if s[n].thing is not None),
        ]
    if isinstance(s.node, ast.Call):
        return (
            s.operands[:3]
            if s.called == "where"
            else [s.argument("end", "x", "input"), s.argument("y")] * bool(s.called)
        )
    is_text = isinstance(s.node, ast.BinOp) and isinstance(s[s.node.left].thing, str)
    return [] if is_text or isinstance(s.operator, ast.In | ast.NotIn | ast.Is | ast.IsNot) else s.operands


@piece(*_ARITHMETIC, ast.Compare, ast.UnaryOp, ast.Call, ast.Attribute, ast.Assign)
def operand_that_is_no_number(s: Scene) -> str | None:
    for node in filter(None, _values_wanted(s)):
        thing = s[node].thing
        made = s.definition(node) if isinstance(node, ast.Name) else node
        if isinstance(thing, torch.Tensor) and s.is_parameter(node):
            return (
                f"`{code(node)}` is a `tl.constexpr`, and the launch gives a tensor for it. A pointer "
                "takes no annotation, and a constant must be a Python number. Check the order of the "
                "launch's arguments too."
            )
        if thing is None and s.called != "arange":
            if isinstance(s.node, ast.Compare):
                return "To test for `None`, write `is None` or `is not None`."
            if isinstance(made, ast.Call):
                helper = s[made.func].thing
                why = (
                    "Is its `return` missing?"
                    if isinstance(helper, JITFunction) and not is_tritons(helper)
                    else "Call it on a line of its own."
                )
                return f"`{code(made.func)}` returns nothing, so there is no value to use. {why}"
            if isinstance(node, ast.Name):
                return f"`{node.id}` is `None` here. Give it a value, or use it only under `if {node.id} is not None:`."
        is_uncalled = callable(thing) or type(thing).__name__ == "BoundJITMethod"
        if (
            is_uncalled
            and not isinstance(thing, type)
            and (isinstance(node, ast.Attribute) or not isinstance(s.node, ast.Attribute))
        ):
            return f"`{code(node)}` is a function, and is not called. Write `{code(node)}(...)`, with its arguments."
        if isinstance(s.node, ast.Attribute) or s.called == "arange":
            continue
        if isinstance(thing, str) and isinstance(s.node, ast.Assign):
            return (
                f"Text can only be a constant in a kernel. Write `{code(s.node.targets[0])}: tl.constexpr "
                f"= {code(node)}`."
            )
        if isinstance(thing, str) and not isinstance(s.node, ast.Compare):
            return (
                f'`{code(node)}` is text, and a number goes here. For an infinity, write `float("-inf")` '
                'or `float("inf")`.'
            )
        if isinstance(thing, tuple) and not isinstance(s.node, ast.Assign):
            if s.is_parameter(node):
                return (
                    f"{s.describe(node)}, and one value goes here. In the launch, pass one length, as in "
                    "`x.shape[0]` or `x.numel()`."
                )
            if isinstance(made, ast.Tuple) and len(made.elts) == 1:
                return (
                    f"`{code(node)}` is a tuple of one value. Remove the comma after `{code(made.elts[0])}`."
                )
            if isinstance(made, ast.List | ast.ListComp):
                return f"`{code(node)}` is a list, and not a block. {OPERATIONS['array']}"
            return f"{s.describe(node)}, and one value goes here. Unpack the tuple, or pick one with `[0]`."
    return None
