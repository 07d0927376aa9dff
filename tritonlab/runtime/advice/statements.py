"""Advice on conditions, loops, assignments, and the Python that a kernel does not have."""

import ast
import re
from typing import Any

import triton.language as tl
from triton.compiler.errors import UnsupportedLanguageConstruct

from tritonlab.runtime.advice.constants import make_constant
from tritonlab.runtime.advice.habits import OPERATIONS, SYNTAX
from tritonlab.runtime.advice.pieces import Pieces, code
from tritonlab.runtime.advice.pointers import make_integer
from tritonlab.runtime.advice.scene import Scene, Value, is_tritons, place_of

piece = Pieces()


@piece(*(getattr(ast, kind) for kind in SYNTAX))
def syntax_that_a_kernel_lacks(s: Scene) -> str | None:
    # Triton has a `with`, for managers of its own.
    is_foreign = isinstance(s.node, ast.With) and not is_tritons(s.at(s.node.items[0].context_expr).callee)
    if not (isinstance(s.error, UnsupportedLanguageConstruct) or is_foreign):
        return None
    return "A kernel has no {}. {}".format(*SYNTAX[type(s.node).__name__])


def _has_lanes(value: Value) -> bool:
    return value.is_block and set(value.shape) != {1}


@piece(ast.If, ast.IfExp, ast.While, late=True)
def condition_on_a_block(s: Scene) -> str | None:
    test = s.node.test
    if not (_has_lanes(s[test]) if isinstance(s.node, ast.If) else s[test].is_block):
        return None
    fact, condition = s.describe(test), code(test) if s[test].is_bool else f"{code(test)} != 0"
    if isinstance(s.node, ast.While):
        return (
            f"`while` takes one answer for the whole block, and {fact}. Go on while any lane needs to, "
            f"with `tl.max(({condition}).to(tl.int32)) > 0`, and update lanes with `tl.where`."
        )
    if isinstance(s.node, ast.IfExp):
        return (
            f"`a if condition else b` takes one answer for the whole block, and {fact}. To choose by "
            f"lane, use `tl.where`: `tl.where({condition}, {code(s.node.body)}, {code(s.node.orelse)})`."
        )
    lead = f"`if` takes one answer for the whole block, and {fact}."
    if isinstance(s.node.body[0], ast.Return | ast.Continue | ast.Break):
        return (
            f"{lead} Lanes cannot leave early. Drop the `if`, and give each load and store a `mask=` that "
            "is true for the lanes that should go on."
        )
    return (
        f"{lead} To choose values by lane, use `tl.where`. To skip lanes of a load or a store, give it "
        f"`mask={condition}`."
    )


@piece(ast.While, late=True)
def while_without_a_comparison(s: Scene) -> str | None:
    test = s[s.node.test]
    if test.is_constant and isinstance(test.thing, int):
        return (
            "A `while` needs a condition that changes at run time, such as `while i < n:`, since a "
            "kernel has no `break`."
        )
    if test.is_data and not test.is_block and not test.is_bool:
        return f"`while` takes a boolean, and {s.describe(s.node.test)}. Write `while {code(s.node.test)} != 0:`."
    return None


@piece(ast.If, ast.For, ast.While, late=True)
def return_in_a_loop(s: Scene) -> str | None:
    if isinstance(s.node, ast.If):
        is_refused = "`return` statements inside `while`" in str(s.error)
    else:
        is_unrolled = isinstance(s.node, ast.For) and s.at(s.node.iter).callee is tl.static_range
        returns = (node for node in ast.walk(s.node) if isinstance(node, ast.Return))
        is_refused = not is_unrolled and any(place_of(node) in s.trace.before for node in returns)
    if not is_refused:
        return None
    return (
        "A kernel cannot `return` from inside a loop. Put the condition in the loop's bounds or in a "
        "`while` test, or put the rest of the body under an `if`."
    )


@piece(ast.Return, late=True)
def returning_a_value(s: Scene) -> str | None:
    value = s[s.node.value]
    if s.caller or not (value.is_runtime or value.is_number or isinstance(value.thing, tuple)):
        return None
    return "A kernel cannot return a value. Write the result to memory with `tl.store`."


@piece(ast.FunctionDef, ast.Return)
def returns_that_differ(s: Scene) -> str | None:
    if not re.search("Return type mismatch|Inconsistent return types", str(s.error)):
        return None
    returned = [
        n.value
        for n in ast.walk(s.trace.tree)
        if isinstance(n, ast.Return) and n.value and s[n.value].is_known
    ]
    return f"Every `return` of a function must give the same dtype and shape, but {s.describe(*returned)}."


def _range_arguments(s: Scene) -> list[Any] | None:
    is_range = s.at(s.node.iter).callee in (range, tl.range, tl.static_range)
    return s.node.iter.args if is_range else None


@piece(ast.For, ast.ListComp)
def loop_over_values(s: Scene) -> str | None:
    if isinstance(s.node, ast.ListComp):
        if isinstance(s[s.node.generators[0].iter].thing, tuple):
            return None
        return (
            "A list comprehension in a kernel goes only over a tuple. Work on a whole block at once, as "
            "in `2 * tl.arange(0, BLOCK)`, or write a `for` loop."
        )
    if _range_arguments(s) is not None:
        return None
    over, lead = s.node.iter, "A `for` loop in a kernel goes only over a `range`."
    if isinstance(over, ast.Tuple | ast.List) or isinstance(s[over].thing, tuple):
        return f"{lead} For a tuple, loop over `tl.static_range` and index it."
    if s.at(over).callee is tl.arange:
        return (
            f"{lead} `tl.arange` makes a block, whose lanes are all worked on at once. To take turns, "
            f"write `range({', '.join(map(code, over.args))})`."
        )
    return (
        f"{lead} A block's lanes are all worked on at once, so write the body for the whole block, and "
        "combine lanes with a reduction such as `tl.sum`."
    )


@piece(ast.Call, ast.BinOp, ast.Compare, ast.Assign)
def range_outside_a_loop(s: Scene) -> str | None:
    is_range = s.callee is range or any(
        isinstance(s[n].thing, range | tl.range | tl.static_range) for n in s.operands
    )
    if not is_range or isinstance(s.operator, ast.In | ast.NotIn):
        return None
    return "`range` and `tl.range` belong in a `for` statement. For a block of indices, write `tl.arange(0, BLOCK)`."


@piece(ast.For)
def bounds_of_a_loop(s: Scene) -> str | None:
    for node in _range_arguments(s) or ():
        if s[node].is_float:
            return f"A loop's bounds must be integers, and {s.describe(node)}. {make_integer(s, node)}"
        if s[node].is_data and s[node].is_block:
            return (
                "All lanes take a loop's turns together, so a bound is one number, and "
                f"{s.describe(node)}. Loop to `tl.max({code(node)})`, and mask the lanes that are done."
            )
        if s[node].is_data and s.at(s.node.iter).callee is tl.static_range:
            return (
                "`tl.static_range` takes only constants, and plain `range` takes any bounds. "
                f"{make_constant(s, [node], 'So use `range`.')}"
            )
    return None


@piece(ast.For, ast.While)
def else_after_a_loop(s: Scene) -> str | None:
    is_reached = s.node.orelse and place_of(s.node.body[-1]) in s.trace.after and not _changed(s)
    return "A loop in a kernel has no `else`. Put those lines after the loop." if is_reached else None


def _changed(s: Scene) -> str | None:
    """The variable that Triton says has changed its type."""
    pattern = r"(?:[Ll]oop.carried variable|initial value for|Mismatched type for|reassign constexpr) `?(\w+)"
    return (found := re.search(pattern, str(s.error))) and found[1]


def _outcomes(s: Scene, name: str) -> list[tuple[Any, Value]]:
    """Each statement in here that assigned to a variable, with the value that it left."""
    statements = [n for n in s.assignments(name, s.node) if place_of(n) in s.trace.after]
    return [(n, Value(s.trace.after[place_of(n)].get(name))) for n in statements]


def _start_as(name: str, before: Value, after: Value) -> str:
    if after.is_pointer:
        return f"Give `{name}` its offsets beforehand, or keep the pointers in a new variable."
    if before.is_pointer:
        return "Keep the loaded values in a new variable."
    zeros = f"`tl.zeros({after.shape}, tl.{after.type_name})`"
    if before.shape != after.shape and not _has_lanes(before):
        return (
            f"Start it as a block, such as {zeros} or `tl.full({after.shape}, value, "
            f"tl.{after.type_name})`, or reduce the block on that line."
        )
    if before.shape != after.shape:
        return (
            f"If that line is not meant to change the shape, mend it. If it is, start `{name}` with the "
            "new shape, or use a new variable."
        )
    convert = f"convert the new value with `.to(tl.{before.type_name})`"
    if before.is_float and after.dtype.primitive_bitwidth < before.dtype.primitive_bitwidth:
        return f"Make it {after.type_name} only afterwards, or {convert}."
    is_plain = after.type_name == "float32" and not after.is_block
    return (
        f"Start it as {'a float, such as `0.0`' if is_plain else f'{after.type_name}, as with {zeros}'}, "
        f"or {convert}."
    )


@piece(ast.For, ast.While, ast.If)
def variable_that_changes_type(s: Scene) -> str | None:
    if not (name := _changed(s)) or not (outcomes := _outcomes(s, name)):
        return None
    if name not in s.variables:
        (first, one), (second, other) = outcomes[0], outcomes[-1]
        return (
            f"Both branches must give `{name}` one type and shape, but `{code(first)}` makes it {one}, "
            f"and `{code(second)}` makes it {other}. Convert one with `.to`, or fill a block with "
            "`tl.full`."
        )
    before, place = Value(s.variables[name]), "an `if`" if isinstance(s.node, ast.If) else "a loop"
    if before.thing is None:
        return (
            f"`{name}` cannot start as `None` and get a value in {place}. Start it with the dtype and "
            "shape that it will have, as with `tl.zeros`."
        )
    if before.is_constant:
        is_one = name in s.parameters and not s.parameters[name].is_constexpr and s.caller is None
        why = "Triton turns an integer argument of 1 into a constant" if is_one else "it is a constant"
        return (
            f"`{name}` cannot change in {place}, since {why}. Copy it first, as in `current = {name}`, "
            "and change the copy."
        )
    changes = [(statement, value) for statement, value in outcomes if str(value) != str(before)]
    # The first line to give it the type that it ends with.
    statement, after = next(change for change in changes if str(change[1]) == str(changes[-1][1]))
    return (
        f"A variable must keep one type and shape through {place}. `{name}` starts as {before}, and "
        f"`{code(statement)}` makes it {after}. {_start_as(name, before, after)}"
    )


@piece(ast.IfExp)
def choices_that_differ(s: Scene) -> str | None:
    if s[s.node.test].is_block or "inconsistent types" not in str(s.error):
        return None
    choices = s.node.body, s.node.orelse
    return (
        f"Both choices must have one type and shape, but {s.describe(*choices)}. "
        f"`tl.where({code(s.node.test)}, {', '.join(map(code, choices))})` converts and broadcasts them."
    )


@piece(ast.Assign, ast.AnnAssign)
def form_of_an_assignment(s: Scene) -> str | None:
    match s.node:
        case ast.Assign([_, _, *_]):
            return "A kernel assigns to one name at a time. Give each its own line."
        case ast.AnnAssign(ast.Name(name)) if "cannot be reassigned" in str(s.error):
            return f"`{name}` already exists, and a `tl.constexpr` is assigned only once. Use a new name."
        case ast.Assign([ast.Tuple(targets)], value) if s[value].is_runtime:
            if s.at(value).called in ("max", "min"):
                return (
                    f"`tl.{s.at(value).called}` gives the values alone. To get their indices too, add "
                    "`return_indices=True`."
                )
            if s.at(value).called == "program_id":
                return (
                    "`tl.program_id` gives one axis. Call it for each: `tl.program_id(0), tl.program_id(1)`."
                )
            return (
                f"{s.describe(value)}, which cannot be unpacked into {len(targets)} names. "
                f"{OPERATIONS['chunk'] * s[value].is_block}"
            ).strip()
        case ast.Assign([ast.Tuple(targets)], value) if isinstance(values := s[value].thing, tuple):
            is_pointers = isinstance(value, ast.Attribute) and s[value.value].is_pointer and not values
            if len(values) != len(targets) and not is_pointers:
                return f"There are {len(targets)} names on the left, but {s.describe(value)}."
    return None
