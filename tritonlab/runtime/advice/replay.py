"""Runs Triton's front end again over a kernel that failed, and keeps the value of every expression."""

import ast
import io
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

from triton.compiler.code_generator import CodeGenerator

from tritonlab.runtime.advice import listings
from tritonlab.runtime.advice.scene import Trace, is_tritons, place_of
from tritonlab.runtime.rewrite import is_library_function


def replay(front_end: Callable[[], Any], stop_at: ast.AST | None = None) -> dict[str, Trace]:
    """A trace of each of the user's functions, by its source. `stop_at` names a function that must not be run."""
    traces: dict[str, Trace] = {}
    visit, thread = CodeGenerator.visit, threading.get_ident()

    def watched(generator: CodeGenerator, node: Any) -> Any:
        function = generator.jit_fn
        is_placed = getattr(node, "end_lineno", None) is not None
        if not is_placed or is_library_function(function) or threading.get_ident() != thread:
            return visit(generator, node)
        if isinstance(node, ast.FunctionDef) and generator.fn is None:
            traces[function.src] = Trace(function)
        trace, place = traces[function.src], place_of(node)
        if isinstance(node, ast.stmt):
            trace.before[place] = dict(generator.lscope)
        value = visit(generator, node)
        if isinstance(node, ast.stmt):
            trace.after[place] = dict(generator.lscope)
        elif not isinstance(getattr(node, "ctx", None), ast.Store):
            trace.values[place] = value
            if stop_at and callable(value) and not is_tritons(value) and place == place_of(stop_at):
                raise InterruptedError
        return value

    # All that this prints or warns of, the first run has already.
    quiet = io.StringIO()
    with (
        suppress(Exception),
        redirect_stdout(quiet),
        listings.withheld(),
        warnings.catch_warnings(action="ignore"),
    ):
        CodeGenerator.visit = watched
        try:
            front_end()
        finally:
            CodeGenerator.visit = visit
    return traces
