"""A table of advice, and the wording that its pieces share."""

import ast
import difflib
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tritonlab.units import listed

Advise = Callable[[Any], str | None]


class Piece(NamedTuple):
    #: Returns the advice if its cause is there. No two pieces are for the same cause.
    advise: Advise
    #: The kinds of syntax that it is about. With none, it is about all.
    nodes: tuple[type, ...]
    #: Triton's own sentence is worth reading first.
    quotes: bool
    #: The front end may let this through, so it is also looked for when a later stage fails.
    late: bool


class Pieces(list[Piece]):
    def __call__(self, *nodes: type, quotes: bool = False, late: bool = False) -> Callable[[Advise], Advise]:
        def add(advise: Advise) -> Advise:
            self.append(Piece(advise, nodes, quotes, late))
            return advise

        return add

    def firing(self, scene: Any) -> Iterator[tuple[Piece, str]]:
        for piece in self:
            if (not piece.nodes or isinstance(scene.node, piece.nodes)) and (advice := piece.advise(scene)):
                yield piece, advice

    def advice(self, scene: Any, quotation: str = "") -> str:
        # A piece meets any code at all. If it trips, the user is still owed their own error.
        with suppress(Exception):
            for piece, advice in self.firing(scene):
                return f"{quotation} {advice}".strip() if piece.quotes else advice
        return ""


def code(node: ast.AST) -> str:
    return textwrap.shorten(ast.unparse(node).partition("\n")[0], 90, placeholder=" ...")


def operand(node: ast.AST) -> str:
    """As it must be written before a dot or a square bracket."""
    return code(node) if isinstance(node, ast.Name | ast.Call | ast.Subscript) else f"({code(node)})"


def names(items: Iterable[str]) -> str:
    return listed(f"`{item}`" for item in items)


def closest(name: str, known: Iterable[str]) -> str | None:
    """What `name` is surely a misspelling of. Short names are too easily alike to tell."""
    by_case = {other.lower(): other for other in known if not other.startswith("_") and other != name}
    anagrams = [other for other in by_case if sorted(other) == sorted(name.lower()) and len(name) > 3]
    close = difflib.get_close_matches(name.lower(), by_case, n=1, cutoff=0.8) or anagrams
    return by_case[close[0]] if close else None
