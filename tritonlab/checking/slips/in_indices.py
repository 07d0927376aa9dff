"""Slips in addresses, masks and loops. Each rule offers the changes that would undo one kind."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tritonlab.checking.slips.code import REDUCTIONS, Code, called, is_operation, names_in, written
from tritonlab.checking.slips.slip import Slip, together

_CAST = "A cast of a pointer converts nothing: the same bytes are taken for elements of another type."
_BYTES = "An offset from a pointer counts elements, not bytes."
_REMAINDER = (
    "In a kernel `%` keeps the sign of its left side, as in C and unlike Python: `-1 % 5` is -1, and not 4."
)
_QUOTIENT = "In a kernel `//` rounds towards 0, as in C and unlike Python: `-1 // 5` is 0, and not -1."
_MOST_COMBINATIONS = 27


def pointer_casts(code: Code) -> Iterator[Slip]:
    for call in code.calls("to", "cast"):
        if any(called(argument) == "pointer_type" for argument in call.args):
            yield code.replace(call, written("_0", code.operands(call)[0]), _CAST, "cast")


def byte_offsets(code: Code) -> Iterator[Slip]:
    widths = {str(view.itemsize) for view in code.launch.views.values()} - {"1"} | {"4"}
    for node in filter(code.is_index, code.operations(ast.Mult)):
        for factor, rest in ((node.right, node.left), (node.left, node.right)):
            if code.launch.scalars.get(text := code.text(factor), text) in widths and text not in code.blocks:
                is_size = text.isdigit() or "size" in text.lower() or "byte" in text.lower()
                yield code.replace(
                    node, written("_0", rest), _BYTES * (is_size and node in code.addressing), text
                )


def negative_division(code: Code) -> Iterator[Slip]:
    for node in code.operations(ast.Mod):
        yield code.replace(node, written("(_0 % _1 + _1) % _1", node.left, node.right), _REMAINDER, "both")
    for node in code.operations(ast.FloorDiv):
        floored = written("(_0 - (_0 % _1 + _1) % _1) // _1", node.left, node.right)
        yield code.replace(node, floored, _QUOTIENT, "both")


def program_axes(code: Code) -> Iterator[Slip]:
    name, rank = (
        "The kernel and its grid disagree about which axis of the grid is which.",
        len(code.launch.grid),
    )
    axes = [code.argument(call, 0, "axis") for call in code.calls("program_id", "num_programs")]
    axes = [axis for axis in axes if isinstance(axis, ast.Constant)]
    for axis, other in itertools.product(axes, range(rank)):
        if other != axis.value:
            yield code.replace(axis, str(other), name)
    for first, second in itertools.combinations(axes, 2):
        if first.value != second.value:
            pairs = (first, second), (second, first)
            yield together([code.replace(one, str(other.value), name) for one, other in pairs])


def _terms(code: Code) -> list[Any]:
    """What is added to a pointer or to another index."""
    sums = [node for node in code.nodes if is_operation(node, ast.Add, ast.Sub) and code.is_index(node)]
    sides = [
        side for one in sums for side in ((one.left, one.right) if hasattr(one, "left") else (one.value,))
    ]
    return [side for side in sides if not code.is_pointer(side) and not isinstance(side, ast.Constant)]


def _counts_blocks(code: Code, node: Any) -> bool:
    """Whether it may be a program's number, or a turn's, with nothing done to it."""
    is_plain = isinstance(node, ast.Name) or called(node) in ("program_id", "to")
    return is_plain and code.comes_from(node, "program_id", "range") and not code.comes_from(node, "arange")


def _blocks_near(code: Code, node: Any) -> list[str]:
    """Blocks of one size cannot be told apart by a run, so the one that this line names comes first."""
    return sorted(code.blocks, key=lambda block: block not in code.site(node).code)


def block_starts(code: Code) -> Iterator[Slip]:
    name, ids = "A block starts in the wrong place.", code.calls("program_id")
    scaled = [
        [code.replace(node, written(f"_0 * ({block})", node), name) for block in _blocks_near(code, node)]
        for node in _terms(code)
        if _counts_blocks(code, node) and any(block in code.site(node).code for block in code.blocks)
    ]
    yield from itertools.chain(*scaled)
    if len(scaled) > 1:
        yield together([options[0] for options in scaled])
    for node, block in itertools.product(ids, code.blocks):
        yield code.replace(node, written(f"_0 * ({block})", node), name)
    for call in (call for call in code.calls("arange") if len(call.args) == 2):
        if code.text(call.args[0]) != "0":
            yield code.replace(call, written("_0 - _1", call, call.args[0]), name)
        counters = [code.text(loop.target) for loop in code.loops_around(call) if hasattr(loop, "target")]
        counters += [one for one in code.known_at(call) if one in code.unused and one in code.definitions]
        for counter in counters or ["tl.program_id(0)"] * (not is_operation(code.parent(call), ast.Add)):
            for start in (counter, f"{counter} * _1"):
                yield code.replace(call, written(f"{start} + _0", call, call.args[-1]), name, start)


def _factors_behind(code: Code, node: Any) -> list[str]:
    """The arguments by which an address multiplies its indices: its strides, by whatever name."""
    products = [part for part in code.behind(node) if is_operation(part, ast.Mult)]
    names = (side.id for one in products for side in (one.left, one.right) if isinstance(side, ast.Name))
    return [name for name in dict.fromkeys(names) if name in code.sizes]


def standing_still(code: Code) -> Iterator[Slip]:
    """Indices and addresses that a loop does not move."""
    for loop in (node for node in code.nodes if isinstance(node, ast.For) and hasattr(node.target, "id")):
        counter, counts_blocks = code.text(loop.target), len(getattr(loop.iter, "args", ())) < 3
        for step in [f"{counter} * {block}" for block in _blocks_near(code, loop) if counts_blocks] + [
            counter
        ]:
            yield from _moved_lanes(code, loop, step)
            yield from _moved_addresses(code, loop, step)


def _moved_lanes(code: Code, loop: Any, step: str) -> Iterator[Slip]:
    inside = set(ast.walk(loop))
    changing = {target.id for node in inside for target, _ in code.assignments(node)}
    uses = [use for use in code.uses if use in inside and use.id not in changing | code.pointers]
    for lanes in dict.fromkeys(use.id for use in uses if code.comes_from(use, "arange")):
        yield Slip(
            f"`{lanes}` is the same in every turn of the loop.",
            f"`{step} + {lanes}` in place of `{lanes}` throughout the loop on {code.place(loop)}",
            code.site(loop),
            code.rename(uses, {lanes: f"{step} + {lanes}"}),
        )


def _alone_and_together(options: list[list[Slip]]) -> Iterator[Slip]:
    """`options` has the changes to choose from in each of several places."""
    yield from itertools.chain(*options)
    if len(options) > 1:
        yield from map(together, itertools.islice(itertools.product(*options), _MOST_COMBINATIONS))


def _moved_addresses(code: Code, loop: Any, step: str) -> Iterator[Slip]:
    name, inside = (
        "A pointer is not advanced, so every turn of the loop has the same elements.",
        set(ast.walk(loop)),
    )
    moving = {code.text(node.target) for node in inside if isinstance(node, ast.AugAssign | ast.For)}
    options = [
        [
            code.replace(address, written(f"_0 + {step}{factor}", address), name)
            for factor in [f" * {stride}" for stride in _factors_behind(code, address)] + [""]
        ]
        for address in (call.args[0] for call in code.accesses() if call in inside)
        if not moving & {getattr(part, "id", "") for part in code.behind(address)}
    ]
    yield from _alone_and_together(options)


def strides_of_a_loop(code: Code) -> Iterator[Slip]:
    """A step that lacks its stride, or its block."""
    name, options = "A pointer is advanced by the wrong amount in each turn of the loop.", []
    for line in code.nodes:
        if isinstance(line, ast.AugAssign) and code.loops_around(line) and code.is_pointer(line.target):
            factors = _factors_behind(code, line.target) + _blocks_near(code, code.loops_around(line)[0])
            factors = [factor for factor in factors if factor not in names_in(line.value)]
            options.append(
                [code.replace(line.value, written(f"_0 * ({f})", line.value), name) for f in factors]
            )
    yield from _alone_and_together(options)


def block_pointers(code: Code) -> Iterator[Slip]:
    for pointer, (made, *later) in code.definitions.items():
        shape = code.argument(made, 4, "block_shape") if called(made) == "make_block_ptr" else None
        lengths = list(map(code.text, getattr(shape, "elts", ())))
        loops = [loop for use in code.uses if use.id == pointer for loop in code.loops_around(use)[:1]]
        for axis in range(len(lengths)) if loops else ():
            step = written(", ".join(length if i == axis else "0" for i, length in enumerate(lengths)) + ",")
            for call in (call for call in later if called(call) == "advance"):
                yield from code.set_argument(
                    call, 1, "offsets", step, "A block pointer is advanced the wrong way."
                )
            line, last = f"{pointer} = tl.advance({pointer}, {step})", loops[0].body[-1]
            edit = code.insertion(code.span(last)[1], f"\n{' ' * last.col_offset}{line}")
            change = f"`{line}` at the end of the loop on {code.place(loops[0])}"
            yield from [Slip(f"`{pointer}` is not advanced.", change, code.site(loops[0]), (edit,))] * (
                not later
            )


def wrong_limits(code: Code) -> Iterator[Slip]:
    for use in code.uses:
        if use.id in code.sizes and (
            isinstance(parent := code.parent(use), ast.Compare) or called(parent) in ("range", "cdiv")
        ):
            for size in (size for size in code.limits if code.differ(size, use.id)):
                yield code.replace(use, size, "An index is held to the length of another axis.")


def loop_bounds(code: Code) -> Iterator[Slip]:
    name = "The loop makes the wrong turns."
    for call in code.calls("range", "static_range"):
        start, end, step = (
            [ast.Constant(0)] * (len(call.args) == 1) + call.args + [None] * (len(call.args) < 3)
        )
        if getattr(start, "value", None) != 0:
            yield code.replace(start, "0", name)
        for block in code.blocks:
            if step is None or code.text(step) != block:
                yield code.replace(call, written(f"_0(_1, _2, {block})", call.func, start, end), name, block)
    for node in filter(code.is_index, code.operations(ast.FloorDiv)):
        rounded_up = written("tl.cdiv(_0, _1)", node.left, node.right)
        yield code.replace(
            node, rounded_up, "`//` rounds down, which leaves out a last, partial block.", "up"
        )


def _tests(code: Code, access: Any) -> list[str]:
    """What might mask an access: the kernel's other masks, and then its own indices against each size."""
    known = code.known_at(access)
    masks = [name for name in known if any(map(_is_test, code.definitions.get(name, ())))]
    tests = [node for node in code.nodes if isinstance(node, ast.Compare) and code.is_index(node)]
    masks += [
        written("_0", test) for test in tests if set(names_in(test)) & set(code.variables) <= set(known)
    ]
    lanes = [
        code.parent(part) if isinstance(code.parent(part), ast.Subscript) else part
        for part in code.behind(access.args[0], through_loads=False)
        if isinstance(part, ast.Name) and not code.is_pointer(part) and code.comes_from(part, "arange")
    ]
    sizes = [size for size in code.sizes if "stride" not in size]
    return list(dict.fromkeys(masks + [written(f"_0 < {size}", one) for one in lanes[:3] for size in sizes]))


def _is_test(node: Any) -> bool:
    return isinstance(node, ast.Compare) or (
        is_operation(node, ast.BitAnd, ast.BitOr) and _is_test(node.left)
    )


def missing_masks(code: Code) -> Iterator[Slip]:
    name = "Lanes that should be masked off are not."
    fills = [", other=0"] + [', other=-float("inf")'] * bool(code.calls("max"))
    for access in code.accesses():
        if code.mask_of(access) is None:
            needs_other = called(access) == "load" and code.calls(*REDUCTIONS, "dot")
            for test, fill in itertools.product(_tests(code, access), fills if needs_other else [""]):
                yield code.add_arguments(access, f"mask={test}{fill}", name, test)


def narrower_masks(code: Code) -> Iterator[Slip]:
    for access in code.accesses():
        if (mask := code.mask_of(access)) is not None:
            present = {written("_0", part) for part in code.behind(mask) if isinstance(part, ast.expr)}
            for test in (test for test in _tests(code, access) if test not in present):
                yield code.replace(
                    mask, written(f"_0 & ({test})", mask), "A mask lacks one of its tests.", test
                )


def _scaled(code: Code, factors: list[str]) -> Iterator[Slip]:
    for factor, term in itertools.product(factors, _terms(code)):
        if code.launch.scalars[factor] != "1" and factor not in names_in(term):
            name = f"The kernel never uses `{factor}`." * (factor in code.unused)
            yield code.replace(term, written(f"_0 * {factor}", term), name, f"{code.text(term)} {factor}")


def unused_strides(code: Code) -> Iterator[Slip]:
    return _scaled(code, [name for name in code.integers if name in code.unused])


def borrowed_strides(code: Code) -> Iterator[Slip]:
    for use in code.uses:
        if use.id in code.sizes and is_operation(code.parent(use), ast.Mult):
            for size in (size for size in code.sizes if code.differ(size, use.id)):
                yield code.replace(use, size, "An index is multiplied by the wrong stride.")


def missing_factors(code: Code) -> Iterator[Slip]:
    return _scaled(code, code.integers)


def missing_terms(code: Code) -> Iterator[Slip]:
    """An address that leaves out its program's row."""
    rows = [name for name, values in code.definitions.items() if called(values[0]) in ("program_id", "to")]
    for address in (call.args[0] for call in code.accesses()):
        behind = {getattr(part, "id", "") for part in code.behind(address)}
        for row in (row for row in rows if row not in behind and not code.is_value(row)):
            for term in [row] + [f"{row} * {size}" for size in code.sizes[::-1]]:
                name = f"The address is the same whatever `{row}` is."
                yield code.replace(address, written(f"_0 + {term}", address), name, term)


def exchanged_tensors(code: Code) -> Iterator[Slip]:
    return _exchanged(code, [name for name in code.parameters if name in code.launch.views])


def exchanged_numbers(code: Code) -> Iterator[Slip]:
    constants = [name for name in code.integers if name in code.launch.constants]
    return _exchanged(code, [name for name in code.sizes if name not in constants], code.floats, constants)


def _exchanged(code: Code, *sorts: list[str]) -> Iterator[Slip]:
    """Whether they are in the wrong order at the launch or confused in the kernel, the effect is the same."""
    launch = code.launch
    pairs = [pair for names in sorts for pair in itertools.combinations(names, 2) if code.differ(*pair)]
    pairs.sort(key=lambda pair: abs(code.parameters.index(pair[0]) - code.parameters.index(pair[1])))
    for first, second in pairs:
        uses = [use for use in code.uses if use.id in (first, second)]
        rebound = [
            n for n in code.nodes if isinstance(n, ast.Name) and n.id in (first, second) and n not in uses
        ]
        if not uses:
            continue
        edits = code.rename(uses + rebound, {first: second, second: first})
        lines = {use.lineno for use in uses}
        slip = Slip(
            f"`{first}` and `{second}` are mixed up.", "each in the other's place", launch.site, edits
        )
        where = f"on {code.place(uses[0])}" if len(lines) == 1 else "in the kernel"
        advice = f"Either they are confused {where}, or the launch gives them in the wrong order"
        advice += f", on line {launch.site.line}." if launch.site else "."
        yield replace(slip, advice=advice, site=code.site(uses[0]) if len(lines) == 1 else launch.site)
