"""Turns a `@triton.jit` function into Python whose every operation goes through an evaluator.

Triton's own interpreter patches `triton.language` and leaves `and`, `not`, `max` and loop variables
to Python, which treats them differently from the compiler. Rewriting does neither.
"""

import ast
import copy
from collections.abc import Callable
from types import CodeType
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

    def _site(self, node: ast.expr | ast.stmt) -> ast.expr:
        if self.source is None:
            return ast.Constant(None)
        text = ast.get_source_segment(self.source.text, node) or ""
        code = text.splitlines()[0] if isinstance(node, ast.stmt) else " ".join(text.split())
        first, last = (self.source.first_line + line - 1 for line in (node.lineno, node.end_lineno or 0))
        span = first, node.col_offset, last, node.end_col_offset or 0
        self.sites.append(Site(self.source.file, first, code, span))
        return ast.Subscript(ast.Name(_SITES, ast.Load()), ast.Constant(len(self.sites) - 1), ast.Load())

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


def _compile(function: JITFunction) -> tuple[CodeType, list[Site]]:
    definition = function.parse().body[0]
    definition.returns = None
    parameters = definition.args
    for parameter in [*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs]:
        parameter.annotation = None
    parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
    # Renamed so that the body's own name still means the global one.
    definition.name = "_tritonlab_function"

    rewriter = _Rewriter(None if is_library_function(function) else source_of(function))
    captured = ", ".join([_EVALUATOR, _SITES, *function.fn.__code__.co_freevars])
    module = ast.parse(f"def bind({captured}): return {definition.name}")
    binder = module.body[0]
    assert isinstance(binder, ast.FunctionDef)
    binder.body.insert(0, rewriter.visit(definition))
    return compile(ast.fix_missing_locations(module), "<kernel>", "exec"), rewriter.sites


def bind(function: JITFunction, evaluator: object) -> Callable[..., Any]:
    """The function as plain Python that works through `evaluator` and leaves its module untouched."""
    if "_tritonlab_code" not in function.__dict__:
        function._tritonlab_code = _compile(function)
    code, sites = function._tritonlab_code
    scope: dict[str, Any] = {}
    exec(code, function.fn.__globals__, scope)
    bound = scope["bind"](evaluator, sites, *(cell.cell_contents for cell in function.fn.__closure__ or ()))
    bound.__defaults__, bound.__kwdefaults__ = function.fn.__defaults__, function.fn.__kwdefaults__
    return bound
