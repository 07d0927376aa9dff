"""Turns a `@triton.jit` function into Python whose every operation goes through an evaluator.

Triton's own interpreter patches `triton.language` and leaves `and`, `not`, `max` and loop variables
to Python, which treats them differently from the compiler. Rewriting does neither.
"""

import ast
import copy
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from triton.runtime.jit import JITFunction

from tritonlab.runtime.recording import Site, Source

_EVALUATOR = "_tritonlab_evaluator"
_SITES = "_tritonlab_sites"

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul",
}  # fmt: skip
_COMPARISONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("eq", "eq"), ast.NotEq: ("ne", "ne"), ast.Lt: ("lt", "gt"),
    ast.LtE: ("le", "ge"), ast.Gt: ("gt", "lt"), ast.GtE: ("ge", "le"),
}  # fmt: skip
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Not: "not", ast.Invert: "invert"}

#: The debugger stops at the next Python function that is called, so it is held off until `adapt` has run.
_STOP = f"""
if {_EVALUATOR}.stops():
    ...
    setattr(getattr({_EVALUATOR}.gettrace(), "__self__", {_EVALUATOR}), "stop_here", lambda frame: False)
    {_EVALUATOR}.adapt(getattr({_EVALUATOR}.gettrace(), "__self__", None))
"""


def is_breakpoint(statement: ast.Expr) -> bool:
    called = ast.unparse(statement.value.func) if isinstance(statement.value, ast.Call) else ""
    return called == "breakpoint" or called.rpartition(".")[2] == "set_trace"


def is_library_function(function: JITFunction) -> bool:
    return (function.__module__ or "").startswith("triton.")


def source_of(function: JITFunction) -> Source:
    decorator_lines = len(function.raw_src) - len(function.src.splitlines())
    first_line = function.starting_line_number + decorator_lines
    return Source(function.fn.__code__.co_filename, first_line, function.src)


def _evaluate(method: str, *args: ast.expr | str, keywords: list[ast.keyword] | None = None) -> ast.Call:
    target = ast.Attribute(ast.Name(_EVALUATOR, ast.Load()), method, ast.Load())
    return ast.Call(
        target, [ast.Constant(arg) if isinstance(arg, str) else arg for arg in args], keywords or []
    )


def _deferred(node: ast.expr) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, source: Source | None) -> None:
        #: None inside Triton's library, whose work is put down to the student's line that called it.
        self.source = source
        self.sites: list[Site] = []

    def _site(self, node: ast.expr | ast.stmt, *, whole: bool = False) -> ast.expr:
        if self.source is None:
            return ast.Constant(None)
        # Given the whole text, `get_source_segment` would go over all of it for each node.
        lines = self.source.text.split("\n")[node.lineno - 1 : node.end_lineno]
        text = ast.get_source_segment("\n" * (node.lineno - 1) + "\n".join(lines), node) or ""
        code = text.splitlines()[0] if isinstance(node, ast.stmt) and not whole else " ".join(text.split())
        first, last = (self.source.first_line + line - 1 for line in (node.lineno, node.end_lineno or 0))
        span = first, node.col_offset, last, node.end_col_offset or 0
        self.sites.append(Site(self.source.file, first, code, span))
        return ast.Subscript(ast.Name(_SITES, ast.Load()), ast.Constant(len(self.sites) - 1), ast.Load())

    def visit(self, node: ast.AST) -> Any:
        """What replaces a node keeps its place, so that pdb knows the line."""
        return ast.copy_location(super().visit(node), node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if not is_breakpoint(node):
            return self.generic_visit(node)
        stop = ast.parse(_STOP).body[0]
        assert isinstance(stop, ast.If)
        assert isinstance(node.value, ast.Call)
        if ast.unparse(node.value.func) == "breakpoint":
            node.value.func = _evaluate("breakpoint_hook")
        stop.body[0] = node
        for part in ast.walk(stop):
            ast.copy_location(part, node)
        return stop

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        name = _ARITHMETIC[type(node.op)]
        site, operands = self._site(node), (self.visit(node.left), self.visit(node.right))
        return _evaluate("binary", *operands, f"__{name}__", f"__r{name}__", site)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return _evaluate("unary", self.visit(node.operand), f"__{_UNARY[type(node.op)]}__")

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [self.visit(operand) for operand in [node.left, *node.comparators]]
        links: list[ast.expr] = []
        for left, op, right in zip(operands, node.ops, operands[1:], strict=False):
            if type(op) in _COMPARISONS:
                forward, mirrored = _COMPARISONS[type(op)]
                links.append(_evaluate("binary", left, right, f"__{forward}__", f"__{mirrored}__"))
            else:
                links.append(ast.Compare(_evaluate("plain", left), [op], [_evaluate("plain", right)]))
        return links[0] if len(links) == 1 else _evaluate("logical", "and", *map(_deferred, links))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operands = [_deferred(self.visit(value)) for value in node.values]
        return _evaluate("logical", "and" if isinstance(node.op, ast.And) else "or", *operands)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return _evaluate("attribute", self.visit(node.value), node.attr)

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        bounds = (node.lower, node.upper, node.step)
        return _evaluate("slice", *(self.visit(bound) if bound else ast.Constant(None) for bound in bounds))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return _evaluate("subscript", self.visit(node.value), self.visit(node.slice))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        site = self._site(node)
        self.generic_visit(node)
        return _evaluate("call", site, node.func, *node.args, keywords=node.keywords)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        return ast.Assign(node.targets, _evaluate("assigned", self.visit(node.value)))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is None:
            return ast.Pass()
        annotation = _evaluate("plain", self.visit(node.annotation))
        return ast.Assign([node.target], _evaluate("assigned", self.visit(node.value), annotation))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        current = copy.deepcopy(node.target)
        current.ctx = ast.Load()
        value = ast.copy_location(ast.BinOp(current, node.op, node.value), node)
        return self.visit_Assign(ast.Assign([node.target], value))

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Expr(_evaluate("assertion", self._site(node), self.visit(node.test)))

    def _visit_condition(self, node: ast.If | ast.While | ast.IfExp) -> ast.AST:
        site = self._site(node)
        self.generic_visit(node)
        node.test = _evaluate("test", site, node.test)
        return node

    visit_If = visit_While = visit_IfExp = _visit_condition

    def visit_For(self, node: ast.For) -> ast.stmt:
        site = self._site(node)
        self.generic_visit(node)
        node.iter = _evaluate("loop", site, node.iter)
        return node


class _Stepper(_Rewriter):
    """Also calls the evaluator's `step` after each line."""

    def _step(self, kind: str, site: ast.expr, node: ast.stmt) -> ast.stmt:
        return ast.copy_location(ast.Expr(_evaluate("step", kind, site)), node)

    def visit(self, node: ast.AST) -> Any:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not isinstance(node, ast.stmt) or is_docstring:
            return super().visit(node)
        site, new = self._site(node, whole=not hasattr(node, "body")), super().visit(node)
        if isinstance(node, ast.FunctionDef):
            new.body.insert(0, self._step("call", site, node))
        elif isinstance(node, ast.For | ast.While):
            new.body.insert(0, self._step("turn", site, node))
            return [new, self._step("end", site, node)]
        elif isinstance(node, ast.If):
            new.test = _evaluate("step", "branch", site, new.test)
        elif isinstance(node, ast.Return):
            new.value = _evaluate("step", "return", site, new.value or ast.Constant(None))
        else:
            return [new, self._step("statement", site, node)]
        return new


def _compile(function: JITFunction, rewriter: _Rewriter) -> tuple[CodeType, list[Site]]:
    definition = function.parse().body[0]
    definition.returns = None
    parameters = definition.args
    for parameter in [*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs]:
        parameter.annotation = None
    parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
    # Renamed so that the body's own name still means the global one.
    definition.name = "_tritonlab_function"

    captured = ", ".join([_EVALUATOR, _SITES, *function.fn.__code__.co_freevars])
    module = ast.parse(f"def bind({captured}): return {definition.name}")
    binder = module.body[0]
    assert isinstance(binder, ast.FunctionDef)
    binder.body.insert(0, rewriter.visit(definition))
    source = source_of(function)
    ast.increment_lineno(ast.fix_missing_locations(module), source.first_line - 1)
    return compile(module, source.file, "exec"), rewriter.sites


def evaluate(text: str, evaluator: object, names: dict[str, Any]) -> Any:
    """An expression, as it would be in a kernel with these names."""
    tree = ast.fix_missing_locations(_Rewriter(None).visit(ast.parse(text.strip(), mode="eval")))
    return eval(compile(tree, "<expression>", "eval"), {**names, _EVALUATOR: evaluator})


def bind(
    function: JITFunction, evaluator: object, *, stepped_in: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """The function as plain Python that works through `evaluator` and leaves its module untouched.

    Given `stepped_in`, it has those globals, and tells the evaluator of each line that it has run.
    """
    kind = _Rewriter if stepped_in is None else _Stepper
    compiled = function.__dict__.setdefault("_tritonlab_code", {})
    if kind not in compiled:
        compiled[kind] = _compile(
            function, kind(None if is_library_function(function) else source_of(function))
        )
    code, sites = compiled[kind]
    # Made in this module's name, so that pdb does not step into the making.
    scope: dict[str, Any] = {"__name__": __name__}
    exec(code, scope)
    made = scope["bind"](evaluator, sites, *(cell.cell_contents for cell in function.fn.__closure__ or ()))
    named = made.__code__.replace(co_name=function.__name__, co_qualname=function.__name__)
    bound = FunctionType(named, stepped_in or function.fn.__globals__, closure=made.__closure__)
    bound.__defaults__, bound.__kwdefaults__ = function.fn.__defaults__, function.fn.__kwdefaults__
    return bound
