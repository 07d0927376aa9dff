"""Advice on pointers, masks and indexing."""

import ast
from collections.abc import Iterator
from typing import Any

import triton.language as tl
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.pieces import Pieces, code, operand
from tritonlab.runtime.advice.scene import Scene, Value, place_of

piece = Pieces()

#: Functions for which a pointer is right, or has advice of its own.
_TAKES_POINTERS = (
    "arange", "zeros", "full", "cast", "make_block_ptr", "advance", "broadcast", "broadcast_to",
    "expand_dims", "reshape", "view", "trans", "permute", "ravel", "multiple_of", "max_contiguous", "max_constancy",
    "device_print", "static_print", "static_assert", "inline_asm_elementwise", "join", "split",
)  # fmt: skip
_ORDER = "Check the order of the launch's arguments."


def accesses_memory(s: Scene) -> bool:
    return s.called in ("load", "store") or s.called.startswith("atomic_")


def _base(address: Any) -> Any:
    while isinstance(address, ast.BinOp) and isinstance(address.op, ast.Add | ast.Sub):
        address = address.left
    return address


def _is_used_as_an_address(s: Scene, name: str) -> bool:
    calls = (s.at(node) for node in ast.walk(s.trace.tree) if isinstance(node, ast.Call))
    return any(accesses_memory(call) and code(_base(call.argument("pointer"))) == name for call in calls)


def _address(s: Scene) -> Any:
    """The pointers of a load, a store or an atomic, if they are pointers."""
    node = s.argument("pointer") if accesses_memory(s) else None
    return node if s[node].is_pointer and not s[node].is_block_pointer else None


@piece(ast.Call)
def number_as_a_pointer(s: Scene) -> str | None:
    node: Any = s.argument("pointer") if accesses_memory(s) else None
    if not s[node].is_number:
        return None
    lead = f"`tl.{s.called}` takes pointers first, and {s.describe(node)}."
    if s[value := s.argument("value", "val")].is_pointer:
        return f"{lead} Swap the two: `tl.{s.called}({code(value)}, {code(node)}, ...)`."
    base = _base(node)
    while isinstance(base, ast.Name) and isinstance(s.definition(base), ast.BinOp | ast.Name):
        base = _base(s.definition(base))
    if s.is_parameter(base) and s[base].is_number:
        lead = f"`tl.{s.called}` takes pointers, and the launch gives a number for `{base.id}`."
        if s[base].is_runtime and s[base].type_name.endswith("int64"):
            return f"{lead} Pass the tensor itself, and not its `data_ptr()`."
        if base is node and s.called == "load":
            return (
                f"{lead} A number needs no load: use `{base.id}` as it is. If it should be a tensor, "
                "check the order of the launch's arguments."
            )
        return f"{lead} A pointer and a number may have changed places. {_ORDER}"
    if (
        isinstance(base, ast.Name)
        and isinstance(made := s.definition(base), ast.Call)
        and s.at(made).called == "load"
    ):
        return (
            f"{lead} `{base.id}` holds what `{code(made)}` read, so it is no address. Use the tensor's "
            "pointer plus offsets."
        )
    if s[node].is_integer:
        return f"{lead} Add the offsets to the tensor's pointer: `pointer + {code(node)}`."
    return f"{lead} Give it the tensor's pointer plus offsets."


def _division_behind(s: Scene, node: Any) -> Iterator[Any]:
    if isinstance(node, ast.BinOp | ast.AugAssign):
        operands = s.at(node).operands
        if isinstance(node.op, ast.Div) and all(s[each].is_integer for each in operands):
            yield node
        for each in operands:
            if s[each].is_float:
                yield from _division_behind(s, each)
    elif isinstance(node, ast.Name | ast.Subscript):
        yield from _division_behind(s, s.definition(node) if isinstance(node, ast.Name) else node.value)


def make_integer(s: Scene, node: Any) -> str:
    if division := next(_division_behind(s, node), None):
        return (
            f"`/` always gives a float, here in `{code(division)}`. Divide integers with `//`, or "
            "`tl.cdiv` to round up."
        )
    floats = [n for n in ast.walk(node) if s.is_parameter(n) and s[n].is_float]
    if floats:
        return (
            f"The launch gives a float for `{code(floats[0])}`. Check the order of its arguments, and "
            "that the wrapper divides with `//` and not `/`."
        )
    return "Convert it with `.to(tl.int32)`."


def _is_offset(s: Scene, pointer: Any, offset: Any) -> bool:
    return isinstance(s.operator, ast.Add | ast.Sub) and s[pointer].is_pointer and s[offset].is_number


def _is_in_an_address(s: Scene) -> bool:
    """Whether a sum is plainly meant as an address: it is loaded from or stored to, now or by its name."""
    top = s.node
    while isinstance(parent := s.trace.parents[top], ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub):
        top = parent
    if isinstance(parent, ast.Assign) or isinstance(top, ast.AugAssign):
        return _is_used_as_an_address(
            s, code(parent.targets[0] if isinstance(parent, ast.Assign) else top.target)
        )
    return accesses_memory(s.at(parent)) and s.at(parent).argument("pointer") is top


def _float_offset(s: Scene) -> Any:
    for pointer, offset in (s.operands, s.operands[::-1]) if len(s.operands) == 2 else ():
        is_float = _is_offset(s, pointer, offset) and s[offset].is_float
        if is_float and (_is_in_an_address(s) or next(_division_behind(s, offset), None)):
            return offset
    return None


@piece(ast.BinOp, ast.AugAssign)
def float_as_an_offset(s: Scene) -> str | None:
    offset = _float_offset(s)
    return offset and f"An offset must be an integer, and {s.describe(offset)}. {make_integer(s, offset)}"


@piece(ast.BinOp, ast.AugAssign, ast.Compare, ast.UnaryOp, ast.Call, ast.For, late=True)
def pointer_as_a_number(s: Scene) -> str | None:
    operands = s.node.iter.args if isinstance(getattr(s.node, "iter", None), ast.Call) else s.operands
    if isinstance(s.node, ast.Call):
        takes_numbers = s.called and s.called not in _TAKES_POINTERS and "tensor_descriptor" not in s.called
        stored = s.argument("value", "val", "other") if _address(s) else None
        is_table = stored and s[_address(s)].dtype.element_ty.is_ptr()
        if accesses_memory(s):
            operands = [] if is_table else [stored]
        elif s.called == "where":
            operands = [] if all(s[node].is_pointer for node in operands[1:]) else operands[1:]
        elif not takes_numbers:
            return None
    elif len(operands) == 2 and not isinstance(s.node, ast.For):
        is_address = any(
            _is_offset(s, *pair) and not s[pair[1]].is_float for pair in (operands, operands[::-1])
        )
        is_same_kind = isinstance(s.node, ast.Compare) and all(s[n].is_pointer for n in operands)
        is_test = isinstance(s.operator, ast.Is | ast.IsNot) or not all(
            s[n].is_number or s[n].is_pointer for n in operands
        )
        if is_address or is_same_kind or is_test or _float_offset(s):
            return None
    if not (pointers := [node for node in operands if s[node].is_pointer and not s[node].is_block_pointer]):
        return None
    node = pointers[-1]
    if s.called == "zeros_like":
        return (
            f"`{code(node)}` is a pointer, and not a tensor. Name the block's shape and dtype: "
            "`tl.zeros((BLOCK,), tl.float32)`."
        )
    if not s.is_parameter(node) or _is_used_as_an_address(s, node.id):
        load = f"tl.load({code(node)})" if s[node].is_block else f"tl.load({code(node)} + offsets)"
        return f"{s.describe(node)}, and not the values there. Load them first: `{load}`."
    lead = f"`{node.id}` is used as a number, but it is a pointer, since the launch gives a tensor for it."
    given = s.trace.before[place_of(s.trace.tree.body[0])]
    if swapped := [
        name for name in s.parameters if Value(given[name]).is_number and _is_used_as_an_address(s, name)
    ]:
        return (
            f"{lead} And `{swapped[0]}` is used as a pointer, but is given a number. A pointer and a "
            f"number have changed places. {_ORDER}"
        )
    return (
        f"{lead} Read the tensor's values with `tl.load({node.id} + offsets)`, or its only one with "
        f"`tl.load({node.id})`. "
        "If it should be a number, pass a Python `int` or `float`."
    )


def _mask_is_offsets(s: Scene) -> bool:
    second = s.operands[1] if len(s.operands) > 1 + len(s.node.keywords) else None
    is_in_place = s.called == "load" or (s.called == "store" and len(s.operands) - len(s.node.keywords) > 2)
    return (
        is_in_place
        and not s[_address(s)].is_block
        and s[second].is_integer
        and not s[s.argument("mask")].is_bool
    )


@piece(ast.Call, late=True)
def mask_of_the_wrong_kind(s: Scene) -> str | None:
    if not (pointer := _address(s)):
        return None
    mask, other = s.argument("mask"), s.argument("other")
    if _mask_is_offsets(s):
        return (
            f"`tl.{s.called}` takes no offsets of its own. Add them to the pointer: `{code(pointer)} + "
            f"{code(s.operands[1])}`."
        )
    if s[mask].is_number and not s[mask].is_bool:
        if s.called == "store" and s[s.argument("value")].is_bool:
            return "`tl.store` takes the values second and the mask third. Here they have changed places."
        return f"A mask must be boolean, and {s.describe(mask)}. Make it with a comparison, such as `offsets < n`."
    if other and s[other].thing is not None and (mask is None or s[mask].thing is None):
        return (
            "`other` is the value of the lanes that a mask leaves out, and there is no mask. Add "
            "`mask=`, or drop `other=`."
        )
    return None


@piece(ast.Call)
def dtype_of_a_load(s: Scene) -> str | None:
    if s.called != "load" or not (
        dtypes := [node for node in s.operands if isinstance(s[node].thing, tl.dtype)]
    ):
        return None
    return f"A load gives the tensor's own dtype. Convert afterwards: `tl.load(...).to({code(dtypes[0])})`."


@piece(ast.Call, late=True)
def block_at_one_pointer(s: Scene) -> str | None:
    pointer = _address(s)
    if not pointer or s[pointer].is_block or mask_of_the_wrong_kind(s):
        return None
    value, mask = s.argument("value", "val", "other"), s.argument("mask")
    if s[value].is_block and s[value].is_data:
        return (
            f"One pointer takes one value, and {s.describe(value)}. Add offsets, as in `{code(pointer)} + "
            "offsets`, or reduce the block."
        )
    if s[mask].is_block:
        return (
            f"There is one pointer here, and {s.describe(mask)}. Add offsets, as in `{code(pointer)} + "
            "offsets`, or drop the mask."
        )
    return None


def as_a_column(node: Any) -> str:
    return f"Shapes line up from the last axis, so for one value a row, write `{operand(node)}[:, None]`."


def other_axis(s: Scene, node: Any, wanted: tuple[int, ...]) -> str | None:
    """The advice, if this is a tile reduced along one axis, and the other axis would have given the shape wanted."""
    own = s[node].shape
    while isinstance(node, ast.Name | ast.Subscript):
        node = s.definition(node) if isinstance(node, ast.Name) else node.value
    call = s.at(node)
    if (
        call.called not in ("sum", "max", "min", "argmax", "argmin")
        or len(tile := s[call.operands[0]].shape) != 2
    ):
        return None
    if not isinstance(axis := s[call.argument("axis")].thing, int):
        return None
    other = tuple(tile[axis] if length != 1 else 1 for length in own)
    if not all(a == b or a == 1 for a, b in zip(other[::-1], wanted[::-1], strict=False)) or (
        len(own),
        len(wanted),
    ) == (1, 2):
        return None
    return (
        f"`axis` names the axis that goes away, so `{code(node)}` keeps the other. With "
        f"`axis={1 - axis % 2}` the shapes would fit."
    )


@piece(ast.Call, late=True)
def shape_that_the_pointers_lack(s: Scene) -> str | None:
    pointer = _address(s)
    if not pointer or not (shape := s[pointer].shape):
        return None
    for node in (s.argument("value", "val"), s.argument("mask"), s.argument("other")):
        own = s[node].shape
        pairs = list(zip(own[::-1], shape[::-1], strict=False))
        is_wider = len(own) > len(shape) or any(a != 1 and b == 1 for a, b in pairs)
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            cure = other_axis(s, node, shape) or "Build both from the same offsets, along the same axes."
            if own == shape[::-1]:
                cure = "One is the transpose of the other: swap the axes of one."
            elif len(shape) == 2 and own == shape[:1]:
                cure = as_a_column(node)
        elif is_wider and s.called != "load":
            cure = (
                "It has an axis that the pointers lack. Look for a stray `[:, None]` or a missing "
                "reduction, or give the pointers that axis."
            )
        else:
            continue
        return f"The shapes differ: {s.describe(pointer, node)}. {cure}"
    return None


@piece(ast.Call, ast.BinOp, ast.AugAssign, late=True)
def block_pointer_as_a_plain_one(s: Scene) -> str | None:
    if not isinstance(s.node, ast.Call):
        moved = [code(node) for node in s.operands if s[node].is_block_pointer]
        return (
            f"A block pointer moves with `{moved[0]} = tl.advance({moved[0]}, offsets)`, which takes a "
            "tuple: one offset for each axis."
            if moved
            else None
        )
    pointer, value = s[s.argument("pointer")], s.argument("value")
    if not (accesses_memory(s) and pointer.is_block_pointer):
        return None
    if s[value].is_data and s[value].type_name != pointer.type_name:
        return (
            f"A store through a block pointer does not convert, and {s.describe(value)}. Convert it with "
            f"`.to(tl.{pointer.type_name})`."
        )
    if not s.argument("mask", "other"):
        return None
    return (
        "A block pointer takes no `mask` or `other`. Name the axes to guard, as in "
        '`boundary_check=(0,)`, and on a load add `padding_option="zero"`.'
    )


def _indices(subscript: Any) -> list[Any]:
    return subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


@piece(ast.Assign, ast.AugAssign, ast.Subscript)
def indexing_a_pointer(s: Scene) -> str | None:
    target = s.node.targets[0] if isinstance(s.node, ast.Assign) else getattr(s.node, "target", s.node)
    if not isinstance(target, ast.Subscript) or not s[target.value].is_pointer or s[target.value].is_block:
        return None
    pointer, indices = code(target.value), _indices(target)
    is_simple = len(indices) == 1 and not isinstance(indices[0], ast.Slice) and not s[indices[0]].is_bool
    offsets = code(indices[0]) if is_simple else "row * stride + column" if len(indices) > 1 else "offsets"
    if isinstance(s.node, ast.Subscript) and _is_in_an_address(s):
        return (
            f"A pointer cannot be indexed. Add offsets to it: element `i` is at `{pointer} + i`, and a "
            f"row starts at `{pointer} + row * stride`."
        )
    if isinstance(s.node, ast.Subscript) and not (
        isinstance(s.parent, ast.AugAssign) and s.parent.target is s.node
    ):
        return (
            "A pointer cannot be indexed. Read with `tl.load(pointer + offsets)`, here "
            f"`tl.load({pointer} + {offsets})`, and mask the lanes past the end."
        )
    return (
        f"A pointer cannot be indexed. Write with `tl.store({pointer} + {offsets}, values)`, and mask the "
        "lanes past the end."
    )


@piece(ast.Assign, ast.AugAssign, ast.Subscript)
def assigning_into_a_block(s: Scene) -> str | None:
    statement = s.parent if isinstance(s.node, ast.Subscript) else s.node
    target = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "target", None)
    if not isinstance(target, ast.Subscript) or (isinstance(s.node, ast.Subscript) and target is not s.node):
        return None
    block, index = code(target.value), target.slice
    if isinstance(s[target.value].thing, tuple):
        return "A list in a kernel cannot be changed. Use separate variables, or a block and `tl.where`."
    if not s[target.value].is_data:
        return None
    is_mask = (
        s[index].is_bool
        or isinstance(index, ast.Compare)
        or isinstance(getattr(index, "op", None), ast.Invert)
    )
    condition = code(index) if is_mask else "tl.arange(0, BLOCK) == index"
    return f"A block cannot be changed in part. Make a new one: `{block} = tl.where({condition}, value, {block})`."


@piece(ast.Subscript)
def indexing_a_block(s: Scene) -> str | None:
    block, indices = s.node.value, _indices(s.node)
    if not s[block].is_runtime or indexing_a_pointer(s) or assigning_into_a_block(s):
        return None
    name = code(block) if isinstance(block, ast.Name) else "x"
    if not s[block].is_block:
        return f"{s.describe(block)}, so there is nothing to index. Use it as it is."
    for index in indices:
        if s[index].is_bool:
            return (
                "A mask cannot pick lanes out of a block, whose shape is fixed. Keep the whole block, and give "
                f"`mask={code(index)}` to `tl.store` or `tl.load`, or blank lanes with "
                f"`tl.where({code(index)}, {name}, 0)`."
            )
        if s[index].thing is ...:
            return "A kernel has no `...` in an index. Write a `:` for each axis, as in `x[:, None]`."
        if isinstance(index, ast.Slice) and (index.lower or index.upper or index.step):
            if index.step is not None and code(index.step) == "-1" and not (index.lower or index.upper):
                return f"A block cannot be sliced. Reverse it with `tl.flip({name}, {indices.index(index)})`."
            return (
                "A block cannot be sliced. Load the part that you want with its own offsets, or keep the "
                "whole block and mask the other lanes."
            )
        if s[index].is_block:
            return (
                f"A block cannot be indexed. Load from `pointer + {code(index)}`, or pick lanes with "
                f"`tl.gather({name}, {code(index)}, axis=0)`."
            )
        if s[index].is_number:
            return (
                "A block cannot be indexed, since its lanes are spread over threads. Load that element "
                "by itself, as in "
                "`tl.load(pointer + index)`, or pick it out with `tl.sum(tl.where(lanes == index, "
                f"{name}, 0), axis={indices.index(index)})`, "
                "where `lanes` is the `tl.arange` of that axis."
            )
    if len(kept := [index for index in indices if isinstance(index, ast.Slice)]) > len(s[block].shape):
        return f"The index has {len(kept)} colons, one for each axis, but {s.describe(block)}."
    return None


@piece(ast.Call)
def launch_in_a_kernel(s: Scene) -> str | None:
    kernel: Any = s.node.func.value if isinstance(s.node.func, ast.Subscript) else None
    if not isinstance(s[kernel].thing, JITFunction):
        return None
    return (
        f"A kernel cannot launch another. Call a helper with no grid, as `{code(kernel)}(...)`, or launch "
        "it from the wrapper."
    )


@piece(ast.Subscript)
def indexing_a_constant(s: Scene) -> str | None:
    owner, index, thing = s.node.value, s.node.slice, s[s.node.value].thing
    if callable(thing):
        return f"`{code(owner)}` is a function, so call it with round brackets."
    if not isinstance(thing, tuple):
        return None
    if s[index].is_runtime:
        return (
            f"A tuple's index must be a constant, and `{code(index)}` is known only at run time. Loop "
            "with `tl.static_range`, or choose with `tl.where`."
        )
    if (
        isinstance(s.error, IndexError)
        and isinstance(owner, ast.Attribute)
        and (s[owner.value].is_data or s[owner.value].is_block)
    ):
        return (
            f"{s.describe(owner.value)}, so it has no axis {code(index)}. For a length of the tensor, "
            "pass an argument."
        )
    return None
