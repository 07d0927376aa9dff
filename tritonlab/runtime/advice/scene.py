"""An expression that the compiler refused, and what the compiler had made of everything around it."""

import ast
import builtins
import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import torch
import triton.language as tl
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.pieces import code, names
from tritonlab.runtime.recording import Site
from tritonlab.runtime.rewrite import source_of
from tritonlab.units import count, listed

_UNSEEN = object()


def is_tritons(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return str(module).partition(".")[0] == "triton"


def place_of(node: Any) -> tuple:
    """The same for a node in every parse of its function."""
    return type(node), node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _plain(thing: Any) -> Any:
    if isinstance(thing, tl.constexpr):
        return _plain(thing.value)
    return tuple(map(_plain, thing.values)) if isinstance(thing, tl.tuple) else thing


class Value:
    """A block, a scalar or a pointer, which exist at run time, or else a constant: any Python object."""

    def __init__(self, thing: Any = _UNSEEN) -> None:
        self.thing = thing = _plain(thing)
        self.is_known = thing is not _UNSEEN
        self.is_runtime = isinstance(thing, tl.tensor)
        self.is_constant = self.is_known and not self.is_runtime
        self.shape: tuple[int, ...] = _plain(tl.tuple(thing.shape)) if self.is_runtime else ()
        self.dtype = thing.dtype if self.is_runtime else tl.void
        self.is_block = bool(self.shape)
        self.is_pointer = self.dtype.is_ptr()
        #: Made by `tl.make_block_ptr`, in a Triton where that is a kind of pointer.
        self.is_block_pointer = self.is_pointer and self.dtype.element_ty.is_block()
        self.is_data = self.is_runtime and not self.is_pointer
        self.is_number = self.is_data or isinstance(thing, int | float)
        self.is_float = (self.is_data and self.dtype.is_floating()) or isinstance(thing, float)
        self.is_bool = (self.is_data and self.dtype.is_bool()) or isinstance(thing, bool)
        self.is_integer = self.is_number and not self.is_float and not self.is_bool

    @property
    def type_name(self) -> str:
        """As it is spelled after `tl.`. For a pointer, that of what it points to."""
        return str((self.dtype.element_ty.scalar if self.is_pointer else self.dtype).codegen_name())

    def __str__(self) -> str:
        if self.is_block_pointer:
            return f"a block pointer to {self.type_name}"
        if self.is_runtime:
            kind = "pointer" if self.is_pointer else "boolean" if self.is_bool else self.type_name
            if not self.is_block:
                return f"one pointer to {self.type_name}" if self.is_pointer else f"one {kind}"
            return f"a block of {kind}{'s' * (self.is_pointer or self.is_bool)} with shape {self.shape}"
        if isinstance(self.thing, torch.Tensor):
            return "a PyTorch tensor"
        if isinstance(self.thing, tl.dtype):
            return f"the dtype {self.thing.scalar.codegen_name() if not self.thing.is_ptr() else 'pointer'}"
        if isinstance(self.thing, tuple) and any(Value(item).is_runtime for item in self.thing):
            return f"a tuple of {count(len(self.thing), 'value')}"
        if isinstance(self.thing, int | float | str | tuple | list | torch.dtype | None):
            return f"`{self.thing!r:.80}`"
        return "a function" if callable(self.thing) else f"a `{type(self.thing).__name__}`"


@dataclass
class Trace:
    """What the front end made of one function, by place."""

    function: JITFunction
    values: dict[tuple, Any] = field(default_factory=dict)
    #: The variables before each statement that it began, and after each that it finished.
    before: dict[tuple, dict[str, Any]] = field(default_factory=dict)
    after: dict[tuple, dict[str, Any]] = field(default_factory=dict)

    @functools.cached_property
    def tree(self) -> ast.FunctionDef:
        return self.function.parse().body[0]

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def find(self, node: ast.AST) -> ast.AST | None:
        """Our own copy of a node. For one that the compiler made up, as for `+=`, the statement in its place."""
        kind, *span = place_of(node)
        there = [n for n in ast.walk(self.tree) if hasattr(n, "lineno") and list(place_of(n)[1:]) == span]
        return next((n for n in there if type(n) is kind), there[0] if there else None)


@dataclass
class Scene:
    node: Any
    trace: Trace
    #: The first exception of the chain.
    error: BaseException
    #: The call that led here, if this is a helper.
    caller: "Scene | None" = None

    def at(self, node: ast.AST) -> "Scene":
        return Scene(node, self.trace, self.error, self.caller)

    @property
    def site(self) -> Site:
        function, source = self.trace.function, source_of(self.trace.function)
        line = source.first_line + self.node.lineno - 1
        return Site(source.file, line, function.raw_src[line - function.starting_line_number].strip())

    def ancestors(self, node: ast.AST | None = None) -> Iterator[ast.AST]:
        node = node or self.node
        while node := self.trace.parents.get(node):
            yield node

    @property
    def parent(self) -> Any:
        return self.trace.parents.get(self.node)

    @property
    def variables(self) -> dict[str, Any]:
        statement = next(node for node in (self.node, *self.ancestors()) if isinstance(node, ast.stmt))
        return self.trace.before.get(place_of(statement), {})

    @property
    def parameters(self) -> dict[str, Any]:
        return {parameter.name: parameter for parameter in self.trace.function.params}

    def __getitem__(self, node: Any) -> Value:
        """A name or a literal has a value even if the compiler stopped before it."""
        if node is None or place_of(node) in self.trace.values:
            return Value(self.trace.values[place_of(node)]) if node else Value()
        if isinstance(node, ast.Name):
            scope = vars(builtins) | self.trace.function.get_capture_scope() | self.variables
            return Value(scope.get(node.id, _UNSEEN))
        if isinstance(node, ast.Attribute) and (owner := self[node.value]).is_constant:
            return Value(getattr(owner.thing, node.attr, _UNSEEN))
        return Value(node.value) if isinstance(node, ast.Constant) else Value()

    def describe(self, *nodes: ast.AST) -> str:
        """As in "`x` is one float32 and `n` is `8`"."""
        kinds = {code(node): str(self[node]) for node in nodes}
        if len(kinds) > 1 and len(set(kinds.values())) == 1:
            return f"{names(kinds)} are each {self[nodes[0]]}"
        return listed(f"`{text}` is {kind}" for text, kind in kinds.items())

    def assignments(self, name: str, within: ast.AST | None = None) -> list[Any]:
        """The statements that bind a variable, in order."""
        stores = (n for n in ast.walk(within or self.trace.tree) if isinstance(n, ast.Name) and n.id == name)
        stores = (n for n in stores if isinstance(n.ctx, ast.Store))
        statements = (next(a for a in self.ancestors(n) if isinstance(a, ast.stmt)) for n in stores)
        return sorted(statements, key=lambda statement: statement.lineno)

    def definition(self, name: ast.Name) -> Any:
        """What was last assigned to a variable: an expression, else the statement. None for a parameter."""
        done = [s for s in self.assignments(name.id) if place_of(s) in self.trace.before]
        earlier = [
            s
            for s in done
            if s.lineno < name.lineno and (isinstance(s, ast.For) or s not in self.ancestors(name))
        ]
        if not earlier or not isinstance(last := earlier[-1], ast.Assign | ast.AnnAssign):
            return earlier[-1] if earlier else None
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        if isinstance(target, ast.Tuple) and isinstance(last.value, ast.Tuple):
            return dict(zip(map(code, target.elts), last.value.elts, strict=False)).get(name.id, last)
        return last.value if isinstance(target, ast.Name) else last

    def is_parameter(self, node: ast.AST) -> bool:
        """Whether this is a parameter of the kernel itself, still as the launch gave it."""
        is_own = isinstance(node, ast.Name) and node.id in self.parameters and not self.definition(node)
        return is_own and self.caller is None

    @property
    def operands(self) -> list[Any]:
        match self.node:
            case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right) | ast.Compare(left, _, [right]):
                return [left, right]
            case ast.UnaryOp(_, operand) | ast.Attribute(operand) | ast.Assign(_, operand):
                return [operand]
            case ast.BoolOp(_, values):
                return list(values)
            case ast.Subscript(value, index):
                return [value, index]
            case ast.Call(function, args, keywords):
                is_method = isinstance(function, ast.Attribute) and self[function.value].is_runtime
                return [*([function.value] if is_method else []), *args, *(k.value for k in keywords)]  # type: ignore[attr-defined]
        return []

    @property
    def operator(self) -> Any:
        return self.node.ops[0] if isinstance(self.node, ast.Compare) else getattr(self.node, "op", None)

    @property
    def callee(self) -> Any:
        """The function that a call is to. For a block's method, that of the same name in `tl`."""
        function = self.node.func if isinstance(self.node, ast.Call) else None
        if isinstance(function, ast.Attribute) and self[function.value].is_runtime:
            is_method = callable(getattr(tl.tensor, function.attr, None))
            return getattr(tl, {"to": "cast"}.get(function.attr, function.attr), None) if is_method else None
        return self[function].thing if self[function].is_constant else None

    @property
    def spelled(self) -> str:
        """What is called, as the user wrote it. For a method, without its block."""
        function = self.node.func
        is_method = isinstance(function, ast.Attribute) and self[function.value].is_runtime
        return f".{function.attr}" if is_method else code(function)

    @property
    def signature(self) -> inspect.Signature | None:
        """As the user sees it, for a helper or a function of Triton's."""
        callee = self.callee
        if not (isinstance(callee, JITFunction) or tl.core.is_builtin(callee)):
            return None
        whole = inspect.signature(callee.fn if isinstance(callee, JITFunction) else callee)
        own = [p for p in whole.parameters.values() if p.name not in ("_semantic", "_generator")]
        return inspect.Signature([p.replace(annotation=p.empty) for p in own])

    @functools.cached_property
    def arguments(self) -> dict[str, Any] | None:
        """A call's expressions by parameter, if they fit its signature."""
        if self.signature is None or any(isinstance(arg, ast.Starred) for arg in self.node.args):
            return None
        keywords = {keyword.arg: keyword.value for keyword in self.node.keywords}
        try:
            return self.signature.bind(
                *self.operands[: len(self.operands) - len(keywords)], **keywords
            ).arguments
        except TypeError:
            return None

    @property
    def called(self) -> str:
        """The name of the function of Triton's that is called, if the arguments fit it."""
        return self.callee.__name__ if self.arguments is not None and is_tritons(self.callee) else ""

    def argument(self, *spellings: str) -> Any:
        """The expression given for a parameter, whose name differs between functions."""
        return next((node for name, node in (self.arguments or {}).items() if name in spellings), None)
