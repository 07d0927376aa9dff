"""Slips of the pen, in indices and values alike. Each rule offers the changes that would undo one kind."""

import ast
import itertools
from collections.abc import Iterator

from tritonlab.checking.slips.code import ACCESSES, Code, called, is_operation, written
from tritonlab.checking.slips.slip import Slip

_EDGE, _BACKWARDS = "A comparison is off by one at its edge.", "A comparison is the wrong way round."
_COMPARISONS = {
    ast.Lt: {"<=": _EDGE, ">": _BACKWARDS, ">=": _BACKWARDS},
    ast.LtE: {"<": _EDGE, ">=": _BACKWARDS, ">": _BACKWARDS},
    ast.Gt: {">=": _EDGE, "<": _BACKWARDS, "<=": _BACKWARDS},
    ast.GtE: {">": _EDGE, "<=": _BACKWARDS, "<": _BACKWARDS},
    ast.Eq: {"!=": _BACKWARDS},
    ast.NotEq: {"==": _BACKWARDS},
}
_SIGN, _ORDER = "A sign is wrong.", "Two operands are in the wrong order."
_OPERATORS = {
    ast.Add: {"_0 - _1": _SIGN, "_0 * _1": ""},
    ast.Sub: {"_0 + _1": _SIGN, "_1 - _0": _ORDER},
    ast.Mult: {"_0 / _1": "", "_0 + _1": ""},
    ast.Div: {"_0 * _1": "", "_1 / _0": _ORDER},
    ast.FloorDiv: {"_0 % _1": ""},
    ast.Mod: {"_0 // _1": ""},
    ast.BitOr: {"_0 & _1": "`|` lets through a lane that passes either test."},
    ast.BitAnd: {"_0 | _1": ""},
    ast.LShift: {"_0 >> _1": ""},
    ast.RShift: {"_0 << _1": ""},
    ast.BitXor: {"_0 * _0": "`^` is exclusive or, and not a power."},
}
_BASE = "`exp2` and `log2` are to the base 2, and `exp` and `log` to the base e."
_TWO_OR_ONE = (
    "`tl.max` and `tl.min` reduce one block. `tl.maximum` and `tl.minimum` compare two, lane by lane."
)
#: Each is mistaken for the others beside it.
_LOOKALIKES = {
    "max min": "", "maximum minimum": "", "argmax argmin": "", "atomic_max atomic_min": "", "sum max": "",
    "maximum max": _TWO_OR_ONE, "minimum min": _TWO_OR_ONE,
    "sum cumsum": "", "exp exp2": _BASE, "log log2": _BASE, "exp log": "", "floor ceil": "", "sin cos": "",
    "sqrt rsqrt": "`rsqrt` is 1 over the square root.", "program_id num_programs": "", "rand randn": "",
}  # fmt: skip
_NEIGHBOURS = {"0": ("1",), "1": ("2", "0"), "2": ("1",), "0.0": ("1.0",), "1.0": ("2.0",), "2.0": ("1.0",)}
_OF_ONE_OPERAND = ("sqrt", "exp", "log", "abs", "sigmoid")


def discarded_results(code: Code) -> Iterator[Slip]:
    for line in code.nodes:
        if isinstance(line, ast.Expr) and called(line.value) not in ("", *ACCESSES):
            name = f"`{called(line.value)}` changes nothing in place, and its result is thrown away."
            operands = [*code.operands(line.value)[:3], code.argument(line.value, 2, "acc")]
            for changed in (one for one in dict.fromkeys(operands) if isinstance(one, ast.Name)):
                yield code.replace(line, f"{changed.id} = {code.text(line)}", name, called(line.value))


def comparisons(code: Code) -> Iterator[Slip]:
    for call in (call for call in code.calls("where") if len(call.args) == 3):
        name = "`tl.where` takes its second argument where the test holds, and its third elsewhere."
        yield code.replace(call, written("_3(_0, _2, _1)", *call.args, call.func), name)
    for node in (node for node in code.nodes if isinstance(node, ast.Compare)):
        for symbol, name in _COMPARISONS.get(type(node.ops[0]), {}).items():
            new = written(f"_0 {symbol} _1", node.left, node.comparators[0])
            yield code.replace(node, new, name, f"{type(node.ops[0])} {symbol}")


def lookalikes(code: Code) -> Iterator[Slip]:
    for pair, name in _LOOKALIKES.items():
        for used, meant in itertools.permutations(pair.split()):
            for call in code.calls(used):
                yield code.replace(
                    call.func, code.text(call.func).removesuffix(used) + meant, name, used + meant
                )


def operators(code: Code) -> Iterator[Slip]:
    for node in code.nodes:
        if isinstance(node, ast.BinOp):
            for form, name in _OPERATORS.get(type(node.op), {}).items():
                is_typed = "/ " not in form.replace("//", "") or not code.is_index(node)
                if is_typed and not (code.is_pointer(node) and "*" in form):
                    new = written(form, node.left, node.right)
                    yield code.replace(node, new, name, f"{code.text(node)} {form}")
        elif is_operation(node, ast.Add, ast.Sub, ast.Mult, ast.Div):
            for form, name in _OPERATORS[type(node.op)].items():
                if form.startswith("_0"):
                    yield code.replace(node, written(f"_0 {form[3]}= _1", node.target, node.value), name)
        elif isinstance(node, ast.UnaryOp):
            yield code.replace(node, written("_0", node.operand), _SIGN * isinstance(node.op, ast.USub))


def brackets(code: Code) -> Iterator[Slip]:
    """`(a + b) * c` for `a + b * c`, and the other way."""
    name = "The operations are done in the wrong order."
    for node in code.operations(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod):
        left, right = node.left, node.right
        is_associative = is_operation(node, ast.Add, ast.Mult) and is_operation(left, type(node.op))
        if isinstance(left, ast.BinOp) and not code.is_pointer(left) and not is_associative:
            inner = ast.BinOp(left.right, node.op, right)
            yield code.replace(node, written("_0", ast.BinOp(left.left, left.op, inner)), name)
        if isinstance(right, ast.BinOp) and not code.is_pointer(left):
            inner = ast.BinOp(left, node.op, right.left)
            yield code.replace(node, written("_0", ast.BinOp(inner, right.op, right.right)), name)
        if isinstance(right, ast.BinOp) and is_operation(left, ast.Add) and not code.is_pointer(left.right):
            inner = ast.BinOp(ast.BinOp(left.right, node.op, right.left), right.op, right.right)
            yield code.replace(node, written("_0 + _1", left.left, inner), name)
        if called(left) in ("sqrt", "rsqrt", "exp", "log", "sum") and left.args:
            inside = ast.Call(
                left.func, [ast.BinOp(left.args[0], node.op, right), *left.args[1:]], left.keywords
            )
            yield code.replace(node, written("_0", inside), name)
        if called(left) == called(right) == "sum" and left.args and right.args:
            inside = ast.Call(
                left.func, [ast.BinOp(left.args[0], node.op, right.args[0]), *left.args[1:]], left.keywords
            )
            yield code.replace(node, written("_0", inside), name)
    for call in code.calls("sqrt", "rsqrt", "exp", "log"):
        if call.args and isinstance(inner := call.args[0], ast.BinOp):
            outside = ast.BinOp(ast.Call(call.func, [inner.left], []), inner.op, inner.right)
            yield code.replace(call, written("_0", outside), name)


def extra_steps(code: Code) -> Iterator[Slip]:
    for node in code.operations(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd):
        for kept, dropped in ((node.left, node.right), (node.right, node.left)):
            # An argument is there to be used, and a small one can be left out with nothing to show for it.
            if not (
                code.is_pointer(dropped)
                or isinstance(kept, ast.Constant)
                or code.text(dropped) in code.floats
            ):
                yield code.replace(node, written("_0", kept), "", code.text(dropped))
    for call in code.calls(*_OF_ONE_OPERAND, "to"):
        for operand in code.operands(call)[:1] * ("float32" not in code.text(call) or called(call) != "to"):
            yield code.replace(call, written("_0", operand))


def off_by_one(code: Code) -> Iterator[Slip]:
    for use, step in itertools.product(code.uses, ("- 1", "+ 1")):
        if use.id in code.sizes and not is_operation(code.parent(use), ast.Mult):
            yield code.replace(use, f"{use.id} {step}", f"`{use.id}` is off by one here.", use.id + step)
    for node in code.nodes:
        is_operand = isinstance(parent := code.parent(node), ast.BinOp) or called(parent) in (
            "maximum",
            "minimum",
        )
        for number in _NEIGHBOURS.get(code.text(node), ()) * is_operand:
            yield code.replace(node, number)


def _sort(code: Code, name: str) -> tuple[bool, ...]:
    """Only variables of one sort are mistaken for each other."""
    node = ast.Name(name)
    if name in code.integers or code.is_value(name):
        return (name in code.integers,)
    is_test = any(isinstance(part, ast.Compare) for part in code.behind(node, through_loads=False))
    return name in code.pointers, code.comes_from(node, "arange"), is_test


def _mistaken_variables(code: Code, wanted: list[str]) -> Iterator[Slip]:
    sorts = {name: _sort(code, name) for name in code.variables}
    # The more that two names have in common, the sooner one is written for the other.
    uses = [
        use
        for use in code.uses
        if not isinstance(getattr(code.parent(use), "ops", [0])[0], ast.Is | ast.IsNot)
    ]
    pairs = [(use, name) for use in uses for name in code.known_at(use) if name in wanted]
    pairs.sort(key=lambda pair: -len(set(pair[0].id) & set(pair[1])) / len(set(pair[0].id) | set(pair[1])))
    for use, name in pairs:
        if (
            sorts[name] == sorts[use.id]
            and code.differ(name, use.id)
            and called(code.parent(use)) != "arange"
        ):
            why = f"The kernel never uses `{name}`." * (name in code.unused)
            yield code.replace(use, name, why, f"{use.id} {name}")
            if code.text(square := code.parent(use)).replace(" ", "") == f"{use.id}*{use.id}":
                yield code.replace(square, f"{name} * {name}", why)


def unused_variables(code: Code) -> Iterator[Slip]:
    return _mistaken_variables(code, [name for name in code.unused if not code.is_value(name)])


def wrong_variables(code: Code) -> Iterator[Slip]:
    return _mistaken_variables(code, code.variables)
