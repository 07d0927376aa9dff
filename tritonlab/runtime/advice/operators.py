"""Advice on operators, and on shapes that do not broadcast."""

import ast
import itertools
from typing import Any

from tritonlab.runtime.advice.habits import OPERATIONS
from tritonlab.runtime.advice.pieces import Pieces, code
from tritonlab.runtime.advice.pointers import as_a_column, make_integer, other_axis
from tritonlab.runtime.advice.scene import Scene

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
    left, choices = s.operands
    if s[left].is_constant and isinstance(choices, ast.Tuple | ast.List):
        sign, word = ("==", " or ") if isinstance(s.operator, ast.In) else ("!=", " and ")
        return (
            "A kernel has no `in`. Write "
            f"`{word.join(f'{code(left)} {sign} {code(item)}' for item in choices.elts)}`."
        )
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
            return f"{lead} {as_a_column(short)}"
        if len(a) == len(b) == 2 and a[1] == b[0] and isinstance(s.operator, ast.Mult):
            return f"{lead} `*` multiplies lane by lane. The matrix product is `tl.dot({code(left)}, {code(right)})`."
        if a == b[::-1]:
            return f"{lead} One is the transpose of the other: build it with its axes swapped, or use `tl.trans`."
        return f"{lead} Along each axis, counted from the last, the lengths must be equal or one of them 1."
    return None
