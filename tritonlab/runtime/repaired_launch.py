"""Interprets a launch as if its author had made a small change, to see whether that would mend it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import triton
from triton.runtime.jit import JITFunction

from tritonlab.runtime import compiler
from tritonlab.runtime.interpreter import interpret
from tritonlab.runtime.session import Repair, Session


@contextmanager
def _edited(kernel: JITFunction, repair: Repair) -> Iterator[None]:
    """Lends the kernel and its helpers other text. Whatever is cached for that text goes with it."""
    reached = {id(one): one for one in kernel._tritonlab_dependencies if isinstance(one, JITFunction)}
    edited = [one for one in reached.values() if one.src in repair.texts]
    # A function's hash covers the helpers that it calls.
    changed = reached.values() if edited and repair.compiles else edited
    saved = [(function, vars(function)) for function in changed]
    try:
        for function, state in saved:
            text = repair.texts.get(function.src, function.src)
            decorators = function.raw_src[: -len(function.src.splitlines())]
            function.__dict__ = {k: v for k, v in state.items() if not k.startswith("_tritonlab")}
            function.raw_src = decorators + text.splitlines(keepends=True)
            function.device_caches = copy.copy(function.device_caches)
            function._unsafe_update_src(text)
        yield
    finally:
        for function, state in saved:
            function.__dict__ = state


def launch(
    kernel: JITFunction, grid: Any, bound: compiler.BoundLaunch, args: tuple, kwargs: dict, session: Session
) -> Any:
    """`bound` is the launch as it was written."""
    repair = session.options.repair
    assert repair is not None
    arguments, types, changed = dict(bound.arguments), dict(bound.types), {}
    grid = list(grid(arguments) if callable(grid) else grid)
    for name, setting, expression in repair.settings:
        if name == kernel.__name__:
            value = eval(expression, {"triton": triton, "grid": grid}, bound.arguments)
            if isinstance(setting, int):
                grid[setting] = value
            else:
                arguments[setting] = changed[setting] = value
                if isinstance(value, int) and not kernel.params[kernel.arg_names.index(setting)].is_constexpr:
                    types[setting] = "i32"  # An argument of 1 had been made a constant.
    with _edited(kernel, repair):
        bound = replace(bound, arguments=arguments, types=types)
        if repair.compiles:
            named = dict(zip(kernel.arg_names, args, strict=False)) | kwargs | changed
            bound = compiler.compile_launch(kernel, (), named, bound.compiled.target)
        interpret(kernel, grid, bound, session)
    return bound.compiled
