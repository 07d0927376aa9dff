"""The text of a kernel or a helper, read for the places where a slip may be."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from tritonlab.checking.slips.slip import Edit, Slip
from tritonlab.runtime.recording import Launch, Site, Source

ATOMICS = ("atomic_add", "atomic_max", "atomic_min")
ACCESSES = ("load", "store", *ATOMICS)
REDUCTIONS = ("sum", "max", "min", "argmax", "argmin", "cumsum", "cumprod")
_ADDRESSING = ("range", "static_range", "make_block_ptr", "advance", "make_tensor_descriptor")
_MAKES_VALUES = ("load", "zeros", "full", "float", "rand", "randn")
#: How tightly each operator binds. A comparison is at 1.
_BINDING = {
    ast.BitOr: 2, ast.BitXor: 3, ast.BitAnd: 4, ast.LShift: 5, ast.RShift: 5, ast.Add: 6, ast.Sub: 6,
    ast.Mult: 7, ast.Div: 7, ast.FloorDiv: 7, ast.Mod: 7,
}  # fmt: skip
_UNARY, _ATOM = 8, 9
#: In characters.
_SHORT, _LONG = 12, 48


def _binding(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp):
        return _BINDING.get(type(node.op), 0)
    return {ast.IfExp: 0, ast.BoolOp: 0, ast.Compare: 1, ast.UnaryOp: _UNARY}.get(type(node), _ATOM)


def names_in(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(one.id for one in ast.walk(node) if isinstance(one, ast.Name)))


def called(node: ast.AST | None) -> str:
    """`sum` for both `tl.sum(x)` and `x.sum()`. Empty for what is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def is_operation(node: ast.AST | None, *operators: type) -> bool:
    return isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, operators)


def written(template: str, *nodes: Any) -> str:
    """Puts expressions in the places of `_0`, `_1` and so on, in brackets where they need them."""

    class Filler(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> Any:
            is_place = name.id[0] == "_" and name.id[1:].isdigit()
            return nodes[int(name.id[1:])] if is_place else name

    return ast.unparse(Filler().visit(ast.parse(template))).replace("'", '"')


class Code:
    """Its expressions are of two sorts: indices, which make addresses and masks, and values."""

    def __init__(self, source: Source, launch: Launch) -> None:
        self.source, self.launch, self._bytes = source, launch, source.text.encode()
        self._line_starts = [0, *itertools.accumulate(map(len, self._bytes.splitlines(keepends=True)))]
        function: Any = ast.parse(source.text).body[0]
        self.name, self.parameters = function.name, [arg.arg for arg in function.args.args]
        self._parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
        placed = (one for line in function.body for one in ast.walk(line) if hasattr(one, "lineno"))
        self.nodes: list[Any] = sorted(placed, key=lambda node: self.span(node)[0])
        #: For each local name, the expressions that are assigned to it.
        self.definitions: dict[str, list[Any]] = defaultdict(list)
        for node in self.nodes:
            for target, value in self.assignments(node):
                self.definitions[target.id].append(value)
        self.variables = list(dict.fromkeys([*self.parameters, *self.definitions]))
        self.uses = [
            node
            for node in self.nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in self.variables
        ]
        self.unused = [name for name in self.variables if all(use.id != name for use in self.uses)]

        # A helper's parameters have names of their own, and nothing is known of them.
        given = launch.scalars if self.name == launch.kernel else {}
        self.integers = [name for name in given if given[name].lstrip("-").isdigit()]
        self.floats = [name for name in given if name not in self.integers and given[name][0] not in "TF"]
        lengths = [self.text(call.args[-1]) for call in self.calls("arange") if call.args]
        self.blocks = list(dict.fromkeys(lengths))
        # A length and a stride are often equal, and then only their use tells them apart.
        tested = {name for node in self.nodes if isinstance(node, ast.Compare) for name in names_in(node)}
        sizes = [name for name in self.integers if name not in self.blocks]
        self.limits = [name for name in sizes if name in tested]
        self.sizes = list(dict.fromkeys(self.limits + sizes))
        self.pointers = self._spread(launch.views if self.name == launch.kernel else ())
        self.addressing = {
            one for root in self._addresses() for one in self.behind(root, through_loads=False)
        }
        sources = [name for name in self.parameters if name not in (*self.integers, *self.pointers)]
        sources += [name for name, values in self.definitions.items() if any(map(self._makes_values, values))]
        indexing = {use.id for use in self.uses if use in self.addressing}
        self._values = self._spread(set(sources) - indexing) - indexing

    @staticmethod
    def assignments(node: Any) -> Iterator[tuple[ast.Name, Any]]:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.For):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            value = node.iter if isinstance(node, ast.For) else node.value
            targets: list[Any] = getattr(target, "elts", [target])
            values = (
                value.elts if isinstance(value, ast.Tuple) and len(targets) > 1 else [value] * len(targets)
            )
            pairs = zip(targets, values, strict=False)
            yield from (pair for pair in pairs if isinstance(pair[0], ast.Name) and pair[1])

    def _outside_loads(self, node: ast.AST) -> Iterator[ast.AST]:
        yield node
        if called(node) != "load" and getattr(node, "attr", "") != "dtype":
            for child in ast.iter_child_nodes(node):
                yield from self._outside_loads(child)

    def _makes_values(self, node: ast.AST) -> bool:
        return any(
            called(one) in _MAKES_VALUES or isinstance(getattr(one, "value", None), float)
            for one in self._outside_loads(node)
        )

    def _spread(self, names: Iterable[str]) -> set[str]:
        """These names, and those that are worked out from them."""
        found = set(names)
        for _ in self.definitions:
            found |= {
                name
                for name, values in self.definitions.items()
                if name not in found and any(self._mentions(value, found) for value in values)
            }
        return found

    def _mentions(self, node: ast.AST, names: set[str]) -> bool:
        return any(isinstance(one, ast.Name) and one.id in names for one in self._outside_loads(node))

    def _addresses(self) -> Iterator[ast.AST]:
        yield from self.calls(*_ADDRESSING)
        for call in self.calls(*ACCESSES):
            yield from self.placing(call)

    def placing(self, access: Any) -> list[Any]:
        """Its address and its mask."""
        return list(filter(None, (*access.args[:1], self.mask_of(access))))

    def behind(self, node: ast.AST, *, through_loads: bool = True) -> list[Any]:
        """An expression's parts, and those of everything that is assigned to the names in it."""
        walk = ast.walk if through_loads else self._outside_loads
        parts, seen = list(walk(node)), set()
        for part in parts:
            if isinstance(part, ast.Name) and part.id not in seen:
                seen.add(part.id)
                parts += [one for value in self.definitions.get(part.id, ()) for one in walk(value)]
        return parts

    def is_index(self, node: Any) -> bool:
        if node in self.addressing:
            return True
        if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id in self.integers):
            return isinstance(self.parent(node), ast.BinOp | ast.Compare) and self.is_index(self.parent(node))
        return not (self._makes_values(node) or self._mentions(node, self._values))

    def is_value(self, name: str) -> bool:
        return name in self._values

    def is_pointer(self, node: ast.AST) -> bool:
        return self._mentions(node, self.pointers)

    def comes_from(self, node: ast.AST, *functions: str) -> bool:
        return any(called(part) in functions for part in self.behind(node, through_loads=False))

    def differ(self, first: str, second: str) -> bool:
        """Two arguments that were equal in this run cannot have been confused to any effect."""
        return self.launch.scalars.get(first, first) != self.launch.scalars.get(second, second)

    def parent(self, node: ast.AST) -> Any:
        return self._parents.get(node)

    def loops_around(self, node: ast.AST) -> list[Any]:
        """Innermost first."""
        parent = self.parent(node)
        if parent is None:
            return []
        is_inside = isinstance(parent, ast.For | ast.While) and node in parent.body
        return [parent] * is_inside + self.loops_around(parent)

    def known_at(self, node: Any) -> list[str]:
        """The variables that have a value by then, the latest first."""
        made = [name for name, values in self.definitions.items() if values[0].end_lineno < node.lineno]
        return list(dict.fromkeys([*made[::-1], *self.parameters]))

    def calls(self, *functions: str) -> list[Any]:
        return [node for node in self.nodes if called(node) in functions]

    def accesses(self) -> list[Any]:
        """The loads, stores and atomics whose address is their first argument."""
        return [call for call in self.calls(*ACCESSES) if call.args]

    def operations(self, *operators: type) -> list[Any]:
        return [node for node in self.nodes if isinstance(node, ast.BinOp) and is_operation(node, *operators)]

    def operands(self, call: Any) -> list[Any]:
        """The positional arguments, with `x` first in `x.sum(0)`."""
        owner = getattr(call.func, "value", None)
        is_method = owner is not None and any(name in self.variables for name in names_in(owner))
        return [owner] * is_method + call.args

    def argument(self, call: Any, position: int, keyword: str) -> Any:
        named = [given.value for given in call.keywords if given.arg == keyword]
        return next(iter(self.operands(call)[position:][:1] + named), None)

    def mask_of(self, access: Any) -> Any:
        return self.argument(access, 1 if called(access) == "load" else 2, "mask")

    def span(self, node: Any) -> tuple[int, int]:
        starts = self._line_starts
        return starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset

    def text(self, node: Any) -> str:
        return self._bytes[slice(*self.span(node))].decode()

    def site(self, node: Any) -> Site:
        line = self.source.text.splitlines()[node.lineno - 1]
        return Site(self.source.file, self.source.first_line + node.lineno - 1, line.strip())

    def place(self, node: Any) -> str:
        return f"line {self.site(node).line}" + f", in `{self.name}`" * (self.name != self.launch.kernel)

    def edit(self, node: Any, new: str) -> Edit:
        """With brackets if the new expression needs them in that place, and otherwise without."""
        parent, (start, end) = self.parent(node), self.span(node)
        needed = _binding(parent) if isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare) else 0
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
            needed = _ATOM
        needed += getattr(parent, "right", None) is node and not is_operation(parent, ast.Add)
        if needed and self._bytes[start - 1 : start] + self._bytes[end : end + 1] == b"()":
            start, end = start - 1, end + 1
        is_loose = needed and _binding(ast.parse(new, mode="eval").body) < needed
        return Edit(self.source.text, start, end, f"({new})" if is_loose else new)

    def insertion(self, position: int, text: str) -> Edit:
        return Edit(self.source.text, position, position, text)

    def _recognisable(self, node: Any) -> Any:
        """A short piece of a line is shown with what surrounds it, unless that is long and it is unique."""
        text, parent = self.text(node), self.parent(node)
        if len(text) >= _SHORT or isinstance(node, ast.stmt) or hasattr(parent, "body"):
            return node
        is_enough = len(self.text(parent)) > _LONG and self.site(node).code.count(text) == 1
        return node if is_enough else self._recognisable(parent)

    def replace(self, node: Any, new: str, name: str = "", family: str = "") -> Slip:
        edit, shown = self.edit(node, new), self._recognisable(node)
        start, end = min(self.span(shown)[0], edit.start), max(self.span(shown)[1], edit.end)
        after = self._bytes[start : edit.start].decode() + edit.text + self._bytes[edit.end : end].decode()
        after, before = (" ".join(text.split()) for text in (after, self._bytes[start:end].decode()))
        change = f"`{after}` in place of `{before}` on {self.place(node)}"
        return Slip(name, change, self.site(node), (edit,), family=family)

    def add_arguments(self, call: Any, text: str, name: str = "", family: str = "") -> Slip:
        end = max(self.span(given)[1] for given in (call.func, *call.args, *call.keywords))
        # The last argument may be in brackets, or be followed by a comma.
        closing = self.span(call)[1] - 1
        has_comma = self._bytes[end:closing].strip().endswith((b",", b"("))
        change = f"`{text}` in the `{self.text(call.func)}` on {self.place(call)}"
        edit = self.insertion(closing, ", " * (not has_comma) + text)
        return Slip(name, change, self.site(call), (edit,), family=family)

    def set_argument(
        self, call: Any, position: int, keyword: str, value: str, name: str = "", family: str = ""
    ) -> Iterator[Slip]:
        """Nothing if it has that value already."""
        if (given := self.argument(call, position, keyword)) is None:
            yield self.add_arguments(call, f"{keyword}={value}", name, family)
        elif written("_0", given) != value:
            yield self.replace(given, value, name, family)

    def rename(self, uses: list[Any], names: dict[str, str]) -> tuple[Edit, ...]:
        return tuple(self.edit(use, names[use.id]) for use in uses if use.id in names)
