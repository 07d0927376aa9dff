"""Traces a value that should be fixed at compile time back to what keeps it from being so."""

import ast
from collections.abc import Iterator
from typing import Any

from tritonlab.runtime.advice.pieces import code, names
from tritonlab.runtime.advice.scene import Scene


def _runtime_sources(s: Scene, node: Any) -> Iterator[tuple[str, str]]:
    """What keeps an expression from being a constant: each `parameter`, `variable`, `loop` or other `value`."""
    if not s[node].is_runtime:
        return
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp) or s.at(node).called in (
        "builtin_min",
        "builtin_max",
    ):
        for operand in s.at(node).operands:
            yield from _runtime_sources(s, operand)
    elif not isinstance(node, ast.Name):
        yield "value", code(node)
    elif isinstance(definition := s.definition(node), ast.expr):
        yield from _runtime_sources(s, definition)
        yield "variable", f"{node.id}: tl.constexpr = {code(definition)}"
    elif definition is not None:
        yield "loop" if isinstance(definition, ast.For) else "value", node.id
    elif s.caller and (argument := s.caller.argument(node.id)):
        yield from _runtime_sources(s.caller, argument)
    else:
        yield "parameter", node.id


def make_constant(s: Scene, nodes: list[Any], otherwise: str) -> str:
    """How to make these expressions constants. `otherwise` is for those that cannot be."""
    sources = dict.fromkeys(source for node in nodes for source in _runtime_sources(s, node))
    if values := [text for kind, text in sources if kind in ("value", "loop")]:
        return f"`{values[0]}` is known only at run time. {otherwise}"
    sentences = []
    if parameters := [text for kind, text in sources if kind == "parameter"]:
        declared = names(f"{name}: tl.constexpr" for name in parameters)
        sentences.append(
            f"An ordinary parameter is known only at run time, so declare {declared} in the kernel's `def`."
        )
    if variables := [text for kind, text in sources if kind == "variable"]:
        sentences.append(
            f"A plain assignment makes a run-time value, even of a constant, so write {names(variables)}."
        )
    return " ".join(sentences)
