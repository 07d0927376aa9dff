"""Advice on an operand that is no number at all: `None`, a function, text, a tuple or a tensor."""

import ast
from types import FunctionType, MethodType
from typing import Any

import torch
from triton.compiler.code_generator import BoundJITMethod
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.habits import OPERATIONS
from tritonlab.runtime.advice.pieces import Pieces, code
from tritonlab.runtime.advice.pointers import accesses_memory
from tritonlab.runtime.advice.scene import Scene, is_tritons

piece = Pieces()

_COMPUTING = (ast.BinOp, ast.AugAssign, ast.Compare, ast.UnaryOp, ast.Call)


def _in_place_of_a_number(s: Scene, kind: Any) -> Any:
    """The first operand of this Python type that stands where a number or a block must."""
    if accesses_memory(s):
        optional = [node for node in (s.argument("mask"), s.argument("other")) if s[node].thing is not None]
        nodes = [s.argument("pointer"), s.argument("value", "val"), *optional]
    elif isinstance(s.node, ast.Call):
        takes_tuples = s.argument("combine_fn") or not s.called
        nodes = [] if takes_tuples else [s.argument("condition"), s.argument("x", "input"), s.argument("y")]
    elif isinstance(s.operator, ast.In | ast.NotIn | ast.Is | ast.IsNot):
        nodes = []
    else:
        is_formatting = isinstance(s.node, ast.BinOp) and isinstance(s[s.node.left].thing, str)
        nodes = [] if is_formatting else s.operands
    return next((node for node in nodes if node and isinstance(s[node].thing, kind)), None)


def _made_by(s: Scene, node: Any) -> Any:
    return s.definition(node) if isinstance(node, ast.Name) else node


@piece(*_COMPUTING, ast.Attribute)
def tensor_as_a_constant(s: Scene) -> str | None:
    node = s.argument("end") if s.called == "arange" else _in_place_of_a_number(s, torch.Tensor)
    if not (isinstance(s[node].thing, torch.Tensor) and s.is_parameter(node)):
        return None
    lead = f"`{node.id}` is a `tl.constexpr`, and the launch gives a tensor for it."
    if s[node].thing.ndim == 0:
        return f"{lead} Make a Python number of it, with `int(...)` or `float(...)`."
    return (
        f"{lead} If it is meant as a pointer, remove the annotation. If not, check the order of the "
        "launch's arguments."
    )


@piece(*_COMPUTING, ast.Attribute)
def none_as_a_value(s: Scene) -> str | None:
    if (node := _in_place_of_a_number(s, type(None))) is None:
        return None
    if isinstance(s.node, ast.Compare) and isinstance(s.operator, ast.Eq | ast.NotEq):
        return "To test for `None`, write `is None` or `is not None`."
    if isinstance(made := _made_by(s, node), ast.Call):
        is_helper = isinstance(helper := s[made.func].thing, JITFunction) and not is_tritons(helper)
        cure = "Is its `return` missing?" if is_helper else "Call it on a line of its own."
        return f"`{code(made.func)}` returns nothing, so there is no value to use. {cure}"
    if isinstance(node, ast.Name):
        return (
            f"`{node.id}` is `None` here. Give it a value, or use it only under `if {node.id} is not None:`."
        )
    return (
        "Every lane holds a number, so none can be `None`. Give a number such as `0.0`, or leave lanes "
        "out of a store with its mask."
    )


@piece(*_COMPUTING, ast.Attribute, ast.Assign)
def function_not_called(s: Scene) -> str | None:
    node = _in_place_of_a_number(s, JITFunction | BoundJITMethod | FunctionType | MethodType)
    # A function has attributes of its own, so only a method before a dot is surely one that was not called.
    if node is None or (isinstance(s.node, ast.Attribute) and not isinstance(node, ast.Attribute)):
        return None
    return f"`{code(node)}` is a function, and is not called. Write `{code(node)}(...)`, with its arguments."


@piece(ast.BinOp, ast.AugAssign, ast.Call, ast.Assign, ast.If)
def text_as_a_value(s: Scene) -> str | None:
    if isinstance(s.node, ast.If) and isinstance(s[s.node.test].thing, str):
        return (
            f"A kernel does not take text as true or false. Compare it: `if {code(s.node.test)} == '...':`."
        )
    if isinstance(s.node, ast.Call) and isinstance(s[s.node.func].thing, str):
        return (
            f"{s.describe(s.node.func)}, which is text and no function. Choose with `if "
            f"{code(s.node.func)} == '...':`, or pass a `@triton.jit` function."
        )
    if (node := _in_place_of_a_number(s, str)) is None:
        return None
    if isinstance(s.node, ast.Assign):
        return (
            f"Text can only be a constant in a kernel. Write `{code(s.node.targets[0])}: tl.constexpr = "
            f"{code(node)}`."
        )
    return f'`{code(node)}` is text, and a number goes here. For an infinity, write `float("-inf")` or `float("inf")`.'


@piece(*_COMPUTING)
def tuple_as_a_value(s: Scene) -> str | None:
    if (node := _in_place_of_a_number(s, tuple)) is None:
        return None
    made, lead = _made_by(s, node), f"{s.describe(node)}, and one value goes here."
    items = getattr(made, "elts", [])
    if s.is_parameter(node):
        return f"{lead} In the launch, pass one number, such as `x.shape[0]`, `x.stride(0)` or `x.numel()`."
    if isinstance(made, ast.Tuple) and len(items) == 1:
        return f"`{code(node)}` is a tuple of one value. Remove the comma after `{code(items[0])}`."
    if items and all(s[item].is_bool for item in items):
        return f"{lead} Join masks with `&`: `{' & '.join(f'({code(item)})' for item in items)}`."
    if items and isinstance(s.node, ast.BinOp) and any(s[operand].is_pointer for operand in s.operands):
        return f"{lead} An address has a single offset, such as `row * stride + column`."
    if any(s[item].is_block for item in items):
        return f"{lead} Work on each block by itself, or stack two with `tl.join(x, y)`."
    if isinstance(made, ast.List | ast.ListComp):
        return f"`{code(node)}` is a list, and not a block. {OPERATIONS['array']}"
    return f"{lead} Unpack the tuple, or pick one with `[0]`."
