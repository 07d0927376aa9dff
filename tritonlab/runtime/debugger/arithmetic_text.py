"""Writes out how one lane was computed, with numbers in place of names."""

import math
import re

from tritonlab.runtime.debugger.dataflow import Choice, Folded, Lane, Moved, Product, Transfer, Value
from tritonlab.runtime.debugger.provenance import Spot

#: By the builder's name for an operation, less any `f` before it. A sign, and the words for it.
OPERATORS = {
    "add": ("+", "plus"), "addptr": ("+", "plus"), "sub": ("-", "minus"), "mul": ("*", "times"),
    "div": ("/", "divided by"), "precise_divf": ("/", "divided by"), "approx_divf": ("/", "divided by"),
    "sdiv": ("//", ""), "udiv": ("//", ""), "rem": ("%", "modulo"), "srem": ("%", ""), "urem": ("%", ""),
    "and": ("&", ""), "or": ("|", ""), "xor": ("^", ""), "shl": ("<<", ""), "lshr": (">>", ""), "ashr": (">>", ""),
    "LT": ("<", ""), "LE": ("<=", ""), "GT": (">", ""), "GE": (">=", ""), "EQ": ("==", ""), "NE": ("!=", ""),
}  # fmt: skip
_CAST = re.compile(r"fp_(ext|trunc)|\w+_to_\w+|int_cast|bitcast")
_DEEPEST, _MOST_TERMS = 4, 5


def number_text(number: float, digits: int = 5) -> str:
    if isinstance(number, int):
        return str(number)
    return "NaN" if math.isnan(number) else f"{number:.{digits}g}"


def operator_of(value: Value) -> tuple[str, str] | None:
    name = value.op[-2:] if "cmp" in value.op else value.op.removeprefix("f")
    return OPERATORS.get(name) if len(value.operands) == 2 and not isinstance(value, Folded) else None


def is_cast(value: Value) -> bool:
    return bool(_CAST.fullmatch(value.op))


def function_of(value: Value) -> str:
    """The name that a kernel calls it by."""
    if isinstance(value, Folded):
        return value.op if value.reverse is None else f"running {value.op}"
    name = re.sub(r"^(max|min)(numf|imumf|si|ui)$", r"\1imum", value.op)
    return {"fabs": "abs", "iabs": "abs", "clampf": "clamp", "precise_sqrt": "sqrt", "fneg": "-"}.get(
        name, name
    )


def lane_text(spot: Spot) -> str:
    value = spot.value
    if value.handle.dtype.is_ptr():
        name, offset, _ = spot.trace.pointee(value.at(spot.lane))
        return f"{name} {'-' if offset < 0 else '+'} {abs(offset)}" if name else hex(offset)
    return "?" if value.is_undefined(spot.lane) else number_text(spot.number)


def _listed(terms: list[str], total: int, separator: str) -> str:
    return separator.join(terms + [f"… {total - len(terms):,} more"] * (total > len(terms)))


def formula(spot: Spot) -> str:
    """Such as `exp(1 - 3) / 1.5`. It goes back as far as the start of the line."""

    def plain(value: Value, lane: Lane) -> str:
        return lane_text(Spot(spot.trace, value, lane))

    def term(value: Value, lane: Lane, depth: int, *, is_operand: bool = False) -> str:
        if value.step != spot.value.step or depth > _DEEPEST:
            return plain(value, lane)
        if isinstance(value, Transfer) and value.op == "load":
            if depth:
                return plain(value, lane)
            masked = "the masked lane's other" if len(value.operands) > 2 else "a masked lane"
            return f"load({spot.trace.element_of(value, lane)})" if value.active[lane] else masked
        if isinstance(value, Transfer):
            return term(value.operands[2], lane, depth)
        if not (sources := value.sources_of(lane)):
            return plain(value, lane)
        if isinstance(value, Moved) or (is_cast(value) and plain(*sources[0]) == plain(value, lane)):
            return term(*sources[0], depth, is_operand=is_operand)
        if isinstance(value, Product):
            half = len(sources) // 2
            pairs = zip(sources[:half][:_MOST_TERMS], sources[half:], strict=False)
            products = _listed([f"{plain(*a)} * {plain(*b)}" for a, b in pairs], half, " + ")
            start = "" if plain(*sources[-1]) == "0" else f"{plain(*sources[-1])} + "
            return f"({start}{products})" if is_operand else start + products
        if operator := operator_of(value):
            text = f" {operator[0]} ".join(term(*source, depth + 1, is_operand=True) for source in sources)
            return f"({text})" if is_operand else text
        if isinstance(value, Choice):
            sides = [term(*sources[1], depth + 1), "…"][:: 1 if sources[0][0].at(sources[0][1]) else -1]
            return f"where({term(*sources[0], depth + 1)}, {', '.join(sides)})"
        if isinstance(value, Folded):
            sources = [source for source in sources if source[0] is value.operands[0]]
        terms = [term(*s, depth + (1 if len(sources) <= 3 else _DEEPEST + 1)) for s in sources[:_MOST_TERMS]]
        return (
            f"{value.dtype if is_cast(value) else function_of(value)}({_listed(terms, len(sources), ', ')})"
        )

    return term(spot.value, spot.lane, 0)
