"""Advice on a block's lengths and axes."""

import ast
import math
from typing import Any

import torch
import triton.language as tl

from tritonlab.runtime.advice.constants import make_constant
from tritonlab.runtime.advice.pieces import Pieces, code, names
from tritonlab.runtime.advice.scene import Scene, Value

piece = Pieces()

_SHAPED = ("zeros", "full", "reshape", "view", "broadcast_to")
_REDUCTIONS = (
    "sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce", "cumsum", "cumprod", "softmax", "sort", "flip",
)  # fmt: skip


def _lengths(s: Scene) -> list[Any]:
    """The expressions in a call that give a block's shape."""
    if s.called == "arange":
        return [s.argument("start"), s.argument("end")]
    shape = s.argument("shape") if s.called in _SHAPED else s.argument("block_shape", "num_bins") or ()
    if isinstance(shape, tuple) and len(shape) == 1:
        shape = shape[0]
    if isinstance(shape, ast.Name) and isinstance(s.definition(shape), ast.Tuple | ast.List):
        shape = s.definition(shape)
    return list(shape) if isinstance(shape, tuple) else getattr(shape, "elts", [shape])


def _is_a_limit(s: Scene, node: Any) -> bool:
    """Whether a parameter is what lanes are compared with, as the `n` in `offsets < n`."""
    comparisons = (each for each in ast.walk(s.trace.tree) if isinstance(each, ast.Compare))
    return s.is_parameter(node) and any(code(each.comparators[0]) == node.id for each in comparisons)


@piece(ast.Call)
def length_not_constant(s: Scene) -> str | None:
    if not (runtime := [node for node in _lengths(s) if s[node].is_runtime]):
        return None
    lead = f"A block's length must be fixed at compile time, and `{code(runtime[0])}` is not."
    if s[runtime[0]].is_pointer:
        return f"{lead} It is a pointer, so the launch gave a tensor for it. Pass an integer, as a `tl.constexpr`."
    if s.called == "arange" and s[start := s.argument("start")].is_runtime:
        return (
            "Both ends of `tl.arange` must be fixed at compile time. Add the start afterwards: "
            f"`{code(start)} + tl.arange(0, BLOCK)`, where `BLOCK` is a `tl.constexpr`."
        )
    cure = make_constant(
        s, runtime, "Use a block of a constant power-of-two length, and mask the lanes past the end."
    )
    if "declare" not in cure:
        return f"{lead} {cure}"
    sizes = [
        n for n, p in s.parameters.items() if p.is_constexpr and type(Value(s.variables[n]).thing) is int
    ]
    if sizes and any(_is_a_limit(s, node) for node in ast.walk(runtime[0])):
        return (
            f"{lead} Size the block by a `tl.constexpr` (this kernel has {names(sizes)}), and let the "
            "mask leave out the lanes past the end."
        )
    return (
        f"{lead} {cure} It must be a power of two, so round any other length up with "
        "`triton.next_power_of_2`, and mask the rest."
    )


@piece(ast.Call)
def length_not_integer(s: Scene) -> str | None:
    lengths, shape = _lengths(s), s.argument("shape")
    if s.called in ("zeros", "full") and lengths == [shape] and isinstance(s[shape].thing, int):
        return f"A shape is a tuple, even for one axis: write `({code(shape)},)`, with the comma."
    for node in lengths:
        if isinstance(s[node].thing, float) and s.is_parameter(node):
            cure = "In the wrapper, divide with `//` and not `/`, or convert with `int(...)`."
        elif isinstance(s[node].thing, float):
            cure = "`/` gives a float, so divide with `//`, or convert with `int(...)`."
        elif isinstance(s[node].thing, tuple) and (s.called == "arange" or len(lengths) > 1):
            cure = "Take one length from it, as in `x.shape[0]`."
        else:
            continue
        return f"A block's length must be a whole number. Here {s.describe(node)}, which is not an integer. {cure}"
    return None


def _shape(s: Scene) -> list[int]:
    """The shape that a call asks for, if that is all integers."""
    values = [s[node].thing for node in _lengths(s)]
    if (
        len(values) == 1
        and isinstance(values[0], int)
        and s.called in ("zeros", "full")
        and s.argument("shape") in _lengths(s)
    ):
        return []
    values = list(values[0]) if len(values) == 1 and isinstance(values[0], tuple) else values
    if not all(isinstance(value, int) for value in values):
        return []
    return [values[1] - values[0]] if s.called == "arange" else values


@piece(ast.Call)
def length_not_a_power_of_two(s: Scene) -> str | None:
    shape = _shape(s)
    if not (odd := [n for n in shape if n < 1 or n & (n - 1)]) or (
        s.called in ("reshape", "view") and _resizes(s)
    ):
        return None
    named = [
        node
        for node in _lengths(s)
        if not isinstance(node, ast.Constant) and s[node].thing in (odd[0], tuple(shape))
    ]
    fact = f"Here {s.describe(named[0])}." if named else f"This one would have {odd[0]} lanes."
    if odd[0] < 1:
        return f"A block has at least one lane. {fact} `tl.arange(start, end)` counts up, and leaves out its end."
    if s.called == "arange" and isinstance(start := s[s.argument("start")].thing, int) and start:
        fact += (
            " `tl.arange` leaves out its end. To begin elsewhere, add the start afterwards: `start + "
            "tl.arange(0, BLOCK)`."
        )
    return (
        f"Every block has a power-of-two length. {fact} Round up with `triton.next_power_of_2` in the wrapper, "
        "and mask the rest."
    )


@piece(ast.Call, ast.BinOp, ast.Compare, quotes=True)
def block_too_large(s: Scene) -> str | None:
    if "exceeds triton maximum tensor numel" not in str(s.error):
        return None
    return "That is too many lanes for one block. Use smaller blocks, with more programs or a loop to cover the rest."


def _resizes(s: Scene) -> bool:
    return bool(_shape(s)) and (-1 in _shape(s) or math.prod(_shape(s)) != math.prod(s[s.operands[0]].shape))


@piece(ast.Call)
def reshape_to_another_size(s: Scene) -> str | None:
    if s.called not in ("reshape", "view") or not s[block := s.operands[0]].is_data:
        return None
    if any(isinstance(s[node].thing, tl.dtype | torch.dtype) for node in s.operands[1:]):
        return f"To read the same bits as another dtype, write `{code(block)}.to(tl.int32, bitcast=True)`."
    if not _resizes(s):
        return None
    lanes, shape = math.prod(s[block].shape), tuple(_shape(s))
    if -1 in shape:
        whole = tuple(lanes // -math.prod(shape) if n == -1 else n for n in shape)
        return (
            f"A kernel does not work out a length of -1. {s.describe(block)}, so write "
            f"`tl.reshape({code(block)}, {whole})`."
        )
    return (
        f"A reshape keeps the number of lanes. {s.describe(block)}, which has {lanes}, and {shape} has "
        f"{math.prod(shape)}."
    )


@piece(ast.Call, ast.Attribute)
def transposing_one_axis(s: Scene) -> str | None:
    if not (s.called == "trans" or (isinstance(s.node, ast.Attribute) and s.node.attr == "T")):
        return None
    if len(s[block := s.operands[0]].shape) != 1:
        return None
    return (
        f"A transpose needs two axes, and {s.describe(block)}. A column is `{code(block)}[:, None]`, and "
        f"a row `{code(block)}[None, :]`."
    )


@piece(ast.Call)
def reduction_of_two_values(s: Scene) -> str | None:
    second = s[s.argument("axis")]
    # No block has so many axes.
    is_a_value = second.is_data or second.is_float or (second.is_integer and abs(second.thing) > 3)
    if s.called not in ("max", "min") or not is_a_value:
        return None
    if any(keyword.arg == "axis" for keyword in s.node.keywords):
        return None
    return (
        f"`tl.{s.called}` reduces one block, and its second argument is the axis. To compare two values, use "
        f"`tl.{s.called}imum`: `tl.{s.called}imum({code(s.operands[0])}, {code(s.operands[1])})`."
    )


@piece(ast.Call)
def no_such_axis(s: Scene) -> str | None:
    node = s.argument("axis", "dim")
    if node is None or reduction_of_two_values(s):
        return None
    axis = s[node].thing
    if s[node].is_runtime:
        return f"An axis must be fixed at compile time. {make_constant(s, [node], 'Write it as a number.')}"
    if s.called in ("program_id", "num_programs") and axis not in (0, 1, 2):
        return f"A grid's axes are 0, 1 and 2, and `{code(node)}` is none of them."
    if s.called not in _REDUCTIONS or not s[block := s.operands[0]].is_data:
        return None
    rank = len(s[block].shape)
    if isinstance(axis, tuple):
        return "A reduction takes one axis. Reduce twice, or leave `axis` out to reduce all of them."
    if not isinstance(axis, int) or -rank <= axis < rank:
        return None
    if rank == 0:
        instead = f" To compare it with {axis}, use `tl.{s.called}imum`." * (s.called in ("max", "min"))
        return f"{s.describe(block)}, so it has no axis to reduce. Use it as it is.{instead}"
    axes = "only `axis=0`" if rank == 1 else f"axes 0 to {rank - 1}"
    return f"`axis` counts the block's own axes, from 0, and not the tensor's. {s.describe(block)}, which has {axes}."
