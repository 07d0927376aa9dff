"""Slips in the arithmetic. Each rule offers the changes that would undo one kind."""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from tritonlab.checking.slips.code import REDUCTIONS, Code, called, is_operation, names_in, written
from tritonlab.checking.slips.slip import Slip, can_combine, together

_LOWEST, _HIGHEST = '-float("inf")', 'float("inf")'
#: What leaves each reduction's result as it is.
_NEUTRAL = {
    "sum": "0", "cumsum": "0", "cumprod": "1", "max": _LOWEST, "argmax": _LOWEST, "min": _HIGHEST, "argmin": _HIGHEST,
}  # fmt: skip
_EPSILON = 1e-3
_NARROW = "Arithmetic in 16 bits loses too much, or overflows."
_TF32 = "By default `tl.dot` cuts float32 operands down to tf32, which keeps 10 bits of the fraction."
_WHOLE_TILE = "A reduction with no axis makes one number of the whole tile."
_SPREAD = "A vector is spread along the wrong axis of a tile."
_MASKED = "Lanes that are masked off count in the result."


def reduction_axes(code: Code) -> Iterator[Slip]:
    name = "A reduction runs along the wrong axis."
    spreads = [
        node for node in code.nodes if isinstance(node, ast.Subscript) and "None" in code.text(node.slice)
    ]
    rank = max(
        [len(getattr(node.slice, "elts", ())) for node in spreads] + [2] * bool(code.calls("dot")) + [1]
    )
    for call in code.calls(*REDUCTIONS) * (rank > 1):
        given = code.argument(call, 1, "axis")
        for axis in map(str, range(rank)):
            family = f"{code.text(given) if given else ''} {axis}"
            yield from code.set_argument(call, 1, "axis", axis, name if given else _WHOLE_TILE, family)
        if given is not None:
            yield from code.set_argument(call, 1, "axis", "None", name)
        elif not call.keywords:
            yield code.add_arguments(call, f"axis={rank - 1}, keep_dims=True", _WHOLE_TILE, "none")
    # A result that is spread to fit the wrong reduction must turn with it.
    axes = [code.argument(call, 1, "axis") for call in code.calls(*REDUCTIONS)] * (rank == 2)
    turned = [code.replace(axis, "01"[code.text(axis) == "0"], name) for axis in axes if axis]
    turned += [slip for node, slip in _turned_vectors(code) if code.comes_from(node, *REDUCTIONS)]
    if len(turned) > 1 and can_combine(turned):
        yield together(turned)


def _turned_vectors(code: Code) -> list[tuple[Any, Slip]]:
    forms, turned = {":,None": "_0[None, :]", "None,:": "_0[:, None]"}, []
    for node in (node for node in code.nodes if isinstance(node, ast.Subscript)):
        if form := forms.get(code.text(node.slice).replace(" ", "")):
            turned.append((node, code.replace(node, written(form, node.value), _SPREAD, code.text(node))))
    return turned


def spread_values(code: Code) -> Iterator[Slip]:
    turned = _turned_vectors(code)
    yield from (slip for node, slip in turned if not code.is_index(node))
    # A vector that is given no second axis is spread along the first.
    for node in code.operations(ast.Add, ast.Sub, ast.Mult, ast.Div) * bool(turned):
        for side in (node.left, node.right):
            if isinstance(side, ast.Name | ast.Call) and code.comes_from(side, "max", "min", "sum"):
                yield code.replace(side, written("_0[:, None]", side), _SPREAD, code.text(side))


def broadcast_axes(code: Code) -> Iterator[Slip]:
    turned = _turned_vectors(code)
    yield from (slip for _, slip in turned)
    for (first, one), (second, other) in itertools.pairwise(turned):
        if first.lineno == second.lineno:
            yield together([one, other])
    for node in code.operations(ast.Add, ast.Sub, ast.Mult, ast.Div) * bool(turned):
        for side in (node.left, node.right):
            if not isinstance(side, ast.Subscript | ast.BinOp) and not code.is_index(side) and names_in(side):
                yield code.replace(side, written("_0[:, None]", side), _SPREAD, code.text(side))


def products(code: Code) -> Iterator[Slip]:
    for node in code.operations(ast.Mult) * (
        "None" in code.source.text or bool(code.calls("make_block_ptr"))
    ):
        if all(not code.is_index(side) and code.comes_from(side, "load") for side in (node.left, node.right)):
            name = "`*` multiplies lane by lane, which is not a matrix product."
            for form in (
                "tl.dot(_0, _1)",
                'tl.dot(_0, _1, input_precision="ieee")',
                "tl.dot(_0, tl.trans(_1))",
            ):
                yield code.replace(node, written(form, node.left, node.right), name)
    for call in (call for call in code.calls("dot") if len(call.args) > 1):
        yield from code.set_argument(call, 3, "input_precision", '"ieee"', _TF32, "ieee")
        left, right = call.args[:2]
        yield code.replace(
            call,
            written("_0", ast.Call(call.func, [right, left, *call.args[2:]], call.keywords)),
            "The factors of a matrix product are in the wrong order.",
        )


def transposes(code: Code) -> Iterator[Slip]:
    name = "A tile is the wrong way round."
    for node in code.nodes:
        if called(node) == "trans" or (isinstance(node, ast.Attribute) and node.attr == "T"):
            yield code.replace(
                node, written("_0", code.operands(node)[0] if called(node) else node.value), name
            )
    tiles = [tile for call in code.calls("dot") for tile in call.args[:2]]
    tiles += [code.argument(call, 1, "value") for call in code.calls("store") if "None" in code.source.text]
    for tile in filter(None, tiles):
        yield code.replace(tile, written("tl.trans(_0)", tile), name)


def precision(code: Code) -> Iterator[Slip]:
    halves = [node for node in code.nodes if getattr(node, "attr", "") in ("float16", "bfloat16")]
    starts = [
        code.argument(call, 1 + (called(call) == "full"), "dtype") for call in code.calls("zeros", "full")
    ]
    halves += [dtype for dtype in starts if dtype and code.text(dtype).endswith(("dtype", "element_ty"))]
    widened = [code.replace(dtype, "tl.float32", _NARROW, "types") for dtype in halves]
    yield from widened
    for call in (call for call in code.calls("to") if call.args and call.args[0] in halves):
        yield code.replace(call, written("_0.to(tl.float32)", call), _NARROW)
    if all(view.dtype not in ("float16", "bfloat16") for view in code.launch.views.values()):
        return
    loads = [call for call in code.calls("load") if not isinstance(code.parent(call), ast.Attribute)]
    converted = []
    for call in (call for call in loads if call.args and not code.is_index(call)):
        change = f"`.to(tl.float32)` after the load of `{code.text(call.args[0])}` on {code.place(call)}"
        edit = code.insertion(code.span(call)[1], ".to(tl.float32)")
        converted.append(Slip(_NARROW, change, code.site(call), (edit,)))
    if len(converted) > 1:  # One converted operand may be enough, but it is harder to see why.
        yield together(converted)
    yield from converted
    if widened and converted:
        yield together(widened + converted)
    for call in code.calls("to"):
        if call.args and "dtype" in code.text(call.args[0]):
            yield code.replace(
                call, written("_0", call.func.value), "A value is rounded to 16 bits too early.", "to"
            )


def truncations(code: Code) -> Iterator[Slip]:
    name = "A conversion to an integer drops the fraction, and does not round."
    converted = [
        call.func.value for call in code.calls("to") if call.args and "int" in code.text(call.args[0])
    ]
    if any("int" in view.dtype for view in code.launch.views.values()):
        converted += [code.argument(call, 1, "value") for call in code.calls("store")]
    for value in (value for value in converted if value and not code.is_index(value)):
        for form in ("tl.floor(_0 + 0.5)", "tl.extra.cuda.libdevice.rint(_0)"):
            yield code.replace(value, written(form, value), name)


def _masks(code: Code, node: Any) -> list[str]:
    """Those of the loads that a value comes from."""
    masks = [code.mask_of(part) for part in code.behind(node, through_loads=False) if called(part) == "load"]
    return list(dict.fromkeys(written("_0", mask) for mask in masks if mask is not None))


def padding(code: Code) -> Iterator[Slip]:
    """What masked lanes hold, and what a running maximum starts from."""
    kinds = [called(call) for call in code.calls(*REDUCTIONS)] + ["max"] * bool(code.calls("exp", "maximum"))
    neutral = list(
        dict.fromkeys([_NEUTRAL[kind] for kind in kinds] + [_HIGHEST] * bool(code.calls("minimum")) + ["0"])
    )
    for value, call in itertools.product(neutral, code.calls("load")):
        if code.mask_of(call) is not None:
            yield from code.set_argument(call, 2, "other", value, _MASKED, value)
    for value, call in itertools.product(neutral, code.calls("where")):
        for branch in call.args[1:]:
            if not set(names_in(branch)) - {"float"} and written("_0", branch) != value:
                yield code.replace(
                    branch,
                    value,
                    "What stands in for the lanes that are left out counts in the result.",
                    value,
                )
    for call in code.calls(*REDUCTIONS):
        for operand in code.operands(call)[:1]:
            for mask in _masks(code, operand):
                form = f"tl.where({mask}, _0, {_NEUTRAL[called(call)]})"
                yield code.replace(operand, written(form, operand), _MASKED, "where")
    for node in (node for node in code.nodes if is_operation(node, ast.Add) and code.loops_around(node)):
        term = node.value if isinstance(node, ast.AugAssign) else node.right
        for mask in _masks(code, term) * (not code.is_index(node)):
            yield code.replace(term, written(f"tl.where({mask}, _0, 0)", term), _MASKED)
    for name, (first, *later) in code.definitions.items():
        if code.is_value(name) and any(map(code.loops_around, later)) and not _masks(code, first):
            for value in dict.fromkeys([*neutral, "1"]):
                yield from _started_from(code, first, value)


def _started_from(code: Code, start: Any, value: str) -> Iterator[Slip]:
    name = "A running value starts from the wrong number."
    if called(start) == "full":
        yield from code.set_argument(start, 1, "value", value, name, value)
    elif called(start) == "zeros" and value != "0":
        shape, dtype = code.argument(start, 0, "shape"), code.argument(start, 1, "dtype")
        yield code.replace(start, written(f"tl.full(_0, {value}, _1)", shape, dtype), name, value)
    elif not set(names_in(start)) - {"float"}:
        yield code.replace(start, f"{value}.0" if value.isdigit() else value, name, value)


def divisors(code: Code) -> Iterator[Slip]:
    """What a value is divided by, and how."""
    for node in code.operations(ast.Mult):
        if is_operation(node.left, ast.Div):
            name = "`a / b * c` divides by `b` alone."
            yield code.replace(
                node, written("_0 / (_1 * _2)", node.left.left, node.left.right, node.right), name
            )
    for node in code.operations(ast.Div):
        for use in (use for use in code.uses if use in set(ast.walk(node.right)) and use.id in code.integers):
            for size in (size for size in code.sizes if code.differ(size, use.id)):
                name = f"`{use.id}` counts the lanes that are masked off too." * (use.id in code.blocks)
                yield code.replace(use, size, name, f"{use.id} {size}")
    for node in code.operations(ast.FloorDiv):
        name = "`//` drops the fraction."
        yield code.replace(node, written("_0 / _1", node.left, node.right), name, "true")
    for call, size in itertools.product(code.calls("sum"), code.sizes):
        if "stride" not in size and not is_operation(code.parent(call), ast.Div):
            yield code.replace(
                call, written(f"_0 / {size}", call), "A sum stands where a mean belongs.", size
            )


def accumulation(code: Code) -> Iterator[Slip]:
    lost = "Each turn of the loop throws away what the earlier turns found."
    for line in (node for node in code.nodes if isinstance(node, ast.stmt) and code.loops_around(node)):
        loop = code.loops_around(line)[0]
        if isinstance(line, ast.AugAssign):
            name = "What the earlier turns found is counted twice."
            is_twice = code.text(line.target) in names_in(line.value)
            yield code.replace(line, written("_0 = _1", line.target, line.value), name * is_twice)
        for target, value in code.assignments(line) if isinstance(line, ast.Assign) else ():
            if target.id in names_in(value) and called(value) != "zeros_like":
                continue
            is_carried = target.id in code.known_at(loop)
            inside = set(ast.walk(loop))
            is_updated = sum(one in inside for one in code.definitions[target.id]) > 1
            if is_updated and is_carried:
                yield Slip(lost, f"{code.place(line)} taken out", code.site(line), (code.edit(line, "pass"),))
            elif is_updated:
                hoisted = code.insertion(code.span(loop)[0], f"{code.text(line)}\n{' ' * loop.col_offset}")
                change = f"{code.place(line)} moved to before the loop"
                yield Slip(lost, change, code.site(line), (hoisted, code.edit(line, "pass")))
            elif is_carried:
                for form in ("_0 + _1", "tl.maximum(_0, _1)", "tl.minimum(_0, _1)"):
                    yield code.replace(value, written(form, target, value), lost, form)
    for call in code.calls("store") * (code.launch.programs > 1):
        name = "Each program overwrites what the others stored."
        for atomic in ("tl.atomic_add", "tl.atomic_max"):
            yield code.replace(call.func, atomic, name)


def _values(code: Code) -> list[Any]:
    """The expressions that an operation may have been left off, the last first."""
    found = [value for values in code.definitions.values() for value in values]
    found += [code.argument(call, 1, "value") for call in code.calls("store", "atomic_add")]
    found += [branch for call in code.calls("where") for branch in call.args[1:]]
    functions = code.calls(*REDUCTIONS, "exp", "exp2", "log", "sqrt", "rsqrt", "sigmoid")
    found += [operand for call in functions for operand in code.operands(call)[:1]]
    found += [side for node in code.operations(ast.Add, ast.Sub, ast.Div) for side in (node.left, node.right)]
    values = [node for node in dict.fromkeys(found) if node and not code.is_index(node) and names_in(node)]
    return sorted(
        (node for node in values if called(node) not in ("zeros", "full")), key=code.span, reverse=True
    )


def unused_values(code: Code) -> Iterator[Slip]:
    literals = [node for node in code.nodes if isinstance(node, ast.Constant) and type(node.value) is float]
    for unused in (name for name in code.unused if code.is_value(name)):
        name = f"The kernel never uses `{unused}`."
        is_tiny = unused in code.floats and abs(float(code.launch.scalars[unused])) < 0.01
        for operator, node in itertools.product("+*-/" if is_tiny else "*+-/", _values(code)[::-1]):
            if unused in code.known_at(node) and called(node) != "where":  # Its branches are among them.
                yield code.replace(node, written(f"_0 {operator} {unused}", node), name)
        for node in literals + [use for use in code.uses if code.is_value(use.id)]:
            if unused in code.known_at(node):
                yield code.replace(node, unused, name, f"{code.text(node)} {unused}")


def unshifted_exponentials(code: Code) -> Iterator[Slip]:
    name = "The exponentials overflow or underflow, because nothing keeps the exponents in range."
    for operand in (operand for call in code.calls("exp") for operand in code.operands(call)[:1]):
        shifted = written("_0 - tl.max(_0, axis=-1, keep_dims=True)", operand)
        yield from [code.replace(operand, shifted, name, "all")] * (not code.comes_from(operand, "max"))


def unscaled_totals(code: Code) -> Iterator[Slip]:
    name = "A running maximum rises, and what was summed under the old one is not rescaled."
    lines: list[Any] = [line for line in code.nodes if isinstance(line, ast.stmt) and code.loops_around(line)]
    updates = [(target.id, value) for line in lines for target, value in code.assignments(line)]
    for new, maximum in (update for update in updates if called(update[1]) == "maximum"):
        for old in (old for old, value in updates if code.text(value) == new and old in names_in(maximum)):
            for line, function in itertools.product(lines, ("exp", "exp2")):
                for form in (
                    f"_0 * tl.{function}({old} - {new})",
                    f"_0 * tl.{function}({old} - {new})[:, None]",
                ):
                    if is_operation(line, ast.Add):
                        yield code.replace(line, written(f"_0 = {form} + _1", line.target, line.value), name)
                    for target, value in code.assignments(line):
                        if is_operation(value, ast.Add) and code.text(value.left) == target.id:
                            yield code.replace(value.left, written(form, value.left), name)


def small_constants(code: Code) -> Iterator[Slip]:
    """An epsilon is off by a power of ten."""
    for power in (-1, 1, -2, 2, -3, 3):
        for name in (name for name in code.floats if 0 < float(code.launch.scalars[name]) <= _EPSILON):
            given, meant = code.launch.scalars[name], f"{float(code.launch.scalars[name]) * 10**power:g}"
            wrong = f"The launch gives `{name}` the wrong value, {given}."
            yield Slip(wrong, f"{meant} for it", code.launch.site, setting=(code.launch.kernel, name, meant))
        for node in code.nodes:
            if isinstance(node, ast.Constant) and type(node.value) is float and 0 < node.value <= _EPSILON:
                yield code.replace(
                    node, f"{node.value * 10**power:g}", "A small constant has the wrong value."
                )


def missing_functions(code: Code) -> Iterator[Slip]:
    for form in (
        "-_0",
        "tl.sqrt(_0)",
        "tl.log(_0)",
        "tl.exp(_0)",
        "tl.abs(_0)",
        "1 / _0",
        "_0 * _0",
        "0.5 * _0",
        "2 * _0",
    ):
        for node in _values(code):
            if isinstance(node, ast.Name) or form != "_0 * _0":
                yield code.replace(node, written(form, node))


def missing_operands(code: Code) -> Iterator[Slip]:
    """Such as a maximum that is not added back."""
    for operator, node in itertools.product("*+-/", _values(code)):
        for other in [name for name in code.known_at(node) if code.is_value(name)][:4]:
            if other != code.text(node):
                yield code.replace(node, written(f"_0 {operator} {other}", node))
