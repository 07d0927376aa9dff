"""`breakpoint()` and `pdb.set_trace()` in a kernel: getting them past the compiler, and stopping at them."""

import ast
import copy
import os
import pdb
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from typing import Any, TextIO, TypeVar

from triton.runtime.jit import JITFunction

from tritonlab.runtime.errors import CompileError, LaunchError, calling_site
from tritonlab.runtime.recording import Site
from tritonlab.runtime.rewrite import is_breakpoint, source_of

Compiled = TypeVar("Compiled")

_IN_A_KERNEL = (
    "A GPU cannot stop at a breakpoint, so remove this line before you check the kernel. To debug, leave it in and "
    "call your function yourself on CPU tensors: pdb then stops there. Or give your function to `show`, which "
    "steps through every line and needs no breakpoint."
)
_IN_A_WRAPPER = (
    "Nothing can stop here while the call is being watched, so remove this line. To debug with pdb, leave it in "
    "and call your function yourself."
)
#: Ends the text of a kernel's twin, so that Triton's caches never take one for the other.
_TWIN = "  # without breakpoints"

_is_skipping = ContextVar("is_skipping", default=False)
_captures: ContextVar[tuple[ExitStack, ...]] = ContextVar("captures", default=())


class _Reached(BaseException):
    """Not an `Exception`, so that it passes through the compiler as it is."""


class _ForTheCompiler(ast.NodeTransformer):
    def __init__(self, function: JITFunction, removes: bool) -> None:
        self.source, self.removes = source_of(function), removes

    def _refusal(self, node: ast.stmt) -> ast.stmt:
        """The compiler calls this, unless it is in a branch that a `tl.constexpr` switches off."""
        line = self.source.text.removesuffix(_TWIN).splitlines()[node.lineno - 1].strip()

        def refuse() -> None:
            raise _Reached(Site(self.source.file, self.source.first_line + node.lineno - 1, line))

        return ast.Expr(ast.Call(ast.Constant(refuse), [], []))  # type: ignore[arg-type]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if not self.removes:  # Triton refuses a function that so much as names pdb's, in whatever branch.
            calls = [s for s in ast.walk(node) if isinstance(s, ast.Expr) and is_breakpoint(s)]
            node.body[:0] = [self._refusal(call) for call in calls if "set_trace" in ast.unparse(call)]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        if not is_breakpoint(node):
            return node
        return ast.copy_location(ast.Pass() if self.removes else self._refusal(node), node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node) if "pdb" in ast.unparse(node) else node

    visit_ImportFrom = visit_Import


@contextmanager
def hidden_from_compiler(kernel: JITFunction) -> Iterator[None]:
    """Or the compiler would call `pdb.set_trace` itself. Helpers are found only as it meets them."""
    parse = JITFunction.parse

    def parse_without(function: JITFunction) -> ast.AST:
        if "breakpoint" not in function.src and "set_trace" not in function.src:
            return parse(function)
        tree = _ForTheCompiler(function, kernel.src.endswith(_TWIN)).visit(parse(function))
        return ast.fix_missing_locations(tree)

    JITFunction.parse = parse_without
    try:
        yield
    finally:
        JITFunction.parse = parse


def compiled_past(
    compile_: Callable[[JITFunction], Compiled], kernel: JITFunction, allowed: bool
) -> Compiled:
    """If a kernel has a breakpoint, compiles a twin that has none, or else refuses it as a GPU would."""
    try:
        return compile_(kernel)
    except _Reached as reached:
        if not allowed:
            raise CompileError(_IN_A_KERNEL, reached.args[0]) from None
    if "_tritonlab_twin" not in vars(kernel):
        twin = copy.copy(kernel)
        twin.__dict__ = {name: v for name, v in vars(kernel).items() if not name.startswith("_tritonlab")}
        twin._src = kernel.src.rstrip() + _TWIN
        kernel._tritonlab_twin = twin
    return compile_(kernel._tritonlab_twin)


@contextmanager
def skipped() -> Iterator[None]:
    """For a launch that we make again, and the user did not."""
    token = _is_skipping.set(True)
    try:
        yield
    finally:
        _is_skipping.reset(token)


def _refuse_in_wrapper(*args: Any, **kwargs: Any) -> None:
    raise LaunchError(_IN_A_WRAPPER, calling_site(), headline="A breakpoint is left in")


@contextmanager
def capturing(printed: TextIO) -> Iterator[None]:
    """Sends what is printed to `printed`, where pdb would wait unseen. A kernel that stops puts an end to that."""
    with ExitStack() as capture:
        capture.enter_context(redirect_stdout(printed))
        capture.enter_context(redirect_stderr(printed))
        for owner, name in ((sys, "breakpointhook"), (pdb, "set_trace")):
            capture.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, _refuse_in_wrapper)
        capture.callback(_captures.reset, _captures.set((*_captures.get(), capture)))
        yield


def is_to_stop() -> bool:
    if _is_skipping.get():
        return False
    for capture in reversed(_captures.get()):
        capture.close()
    return True


def hook() -> Callable[..., Any]:
    """What `breakpoint` means. Jupyter gives it to debugpy, which ignores it unless its own panel is open."""
    debugpy = sys.modules.get("debugpy")
    is_ignored = (
        debugpy and "pydevd" in str(sys.breakpointhook.__module__) and not debugpy.is_client_connected()
    )
    return pdb.set_trace if is_ignored and not os.environ.get("PYTHONBREAKPOINT") else sys.breakpointhook


def is_quitting(error: BaseException) -> bool:
    """Whether the debugger raised it. pytest's has an exception of its own for that."""
    return any(
        frame.f_globals.get("__name__") == "bdb" for frame, _ in traceback.walk_tb(error.__traceback__)
    )
