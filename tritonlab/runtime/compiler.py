"""Compiles a launch for a named GPU, with or without one, and explains what the compiler refuses."""

import ast
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime import _allocation
from triton.runtime.cache import triton_key
from triton.runtime.errors import PTXASError
from triton.runtime.jit import JITFunction, create_function_from_signature

from tritonlab.runtime.advice import advise
from tritonlab.runtime.breakpoints import hidden_from_compiler
from tritonlab.runtime.errors import (
    CompileError,
    LaunchError,
    MachineLimitError,
    NotStartedError,
    ResourceError,
    Unsampled,
    calling_site,
)
from tritonlab.runtime.lowering import CompiledKernel
from tritonlab.runtime.recording import Site, Source
from tritonlab.runtime.rewrite import is_library_function, source_of

#: The message of the `tl.static_assert` that stands where a student is to write a kernel.
PLACEHOLDER = "not started"

#: In lanes. The time to compile grows faster than the block does.
_LARGEST_COMPILED_SAMPLE = 1 << 15


@dataclass
class BoundLaunch:
    """A launch's arguments by name, with the types that the JIT gave them."""

    arguments: dict[str, Any]
    types: dict[str, Any]
    compiled: CompiledKernel


def warm_up() -> None:
    """Hashes the Triton installation, which takes a second, so that forked workers need not."""
    triton_key()


@functools.cache
def _backend(target: int) -> Any:
    return make_backend(GPUTarget("cuda", target, 32))


def _dependencies(kernel: JITFunction, found: list[Any]) -> list[Any]:
    """The kernel, the student's helpers that it reaches, and the other globals that they name."""
    found.append(kernel)
    scope = kernel.get_capture_scope()
    for name in kernel.fn.__code__.co_names + kernel.fn.__code__.co_freevars:
        value = scope.get(name)
        if not isinstance(value, JITFunction) or is_library_function(value):
            found.append(value)
        elif not any(value is known for known in found):
            _dependencies(value, found)
    return found


def forget_if_stale(kernel: JITFunction) -> None:
    """Drops a kernel's compiled code if a cell has since redefined a helper or a constant."""
    now = _dependencies(kernel, [])
    before = kernel.__dict__.get("_tritonlab_dependencies", [])
    if list(map(id, now)) == list(map(id, before)):
        return
    kernel._tritonlab_dependencies = now
    kernel._tritonlab_compiled = {}
    for function in now:
        if isinstance(function, JITFunction) and not is_library_function(function):
            function.hash = None
            function.used_global_vals = {}
            function.device_caches.clear()


def compile_launch(
    kernel: JITFunction, args: tuple, kwargs: dict[str, Any], target: int, *, is_sample: bool = False
) -> BoundLaunch:
    """Binds and compiles as a real launch would, so that integers are specialised in the same way."""
    forget_if_stale(kernel)
    backend = _backend(target)
    kwargs = {"debug": bool(kernel.debug), **kwargs}
    binders = kernel.__dict__.setdefault("_tritonlab_binders", {})
    if target not in binders:
        binders[target] = create_function_from_signature(kernel.signature, kernel.params, backend)
    for name, value in (*zip(kernel.arg_names, args, strict=False), *kwargs.items()):
        if inspect.isbuiltin(value):
            raise LaunchError(
                f"`{name}` is given `{value.__name__}` itself. Call it: `{value.__name__}()`.", calling_site()
            )
    try:
        arguments, specialization, extra = binders[target](*args, **kwargs)
        options, types, constants, attributes = kernel._pack_args(
            backend, kwargs, arguments, specialization, extra
        )
    except (TypeError, KeyError, ValueError, AssertionError, OverflowError) as error:
        reason = str(error.args[0]).replace("dynamic_func", kernel.__name__)
        refusal = LaunchError(f"Triton refuses these arguments: {reason}.", calling_site())
        raise refusal.standing_for(error) from None

    fixed = [part for part, p in zip(specialization, kernel.params, strict=True) if p.is_constexpr]
    blocks = (target, tuple(map(_hashable, fixed)), str(extra))
    key = (blocks, tuple(map(_hashable, specialization)))
    if key not in kernel._tritonlab_compiled:
        # No tensor is kept, since the compiled kernel outlives the launch.
        not_integers = {name: str(v) for name, v in arguments.items() if isinstance(v, float | tuple)}
        ones = [p.name for p in kernel.params if not p.is_constexpr and types[p.name] == "constexpr"]
        ones = [name for name in ones if arguments[name] == 1]
        explaining = functools.partial(_explaining, kernel, ones, not_integers)
        compiled = CompiledKernel(
            ASTSource(kernel, types, constants, attributes), backend, options, explaining
        )
        if is_sample and (borrowed := _stand_in(kernel, compiled, blocks)) is not None:
            return BoundLaunch(arguments, types, borrowed)
        compiled.check()
        kernel._tritonlab_compiled[key] = compiled
    return BoundLaunch(arguments, types, kernel._tritonlab_compiled[key])


@contextmanager
def _explaining(kernel: JITFunction, ones: list[str], not_integers: dict[str, str]) -> Iterator[None]:
    """Puts whatever the compiler raises in the student's terms."""
    try:
        with hidden_from_compiler(kernel):
            yield
    except (OSError, MemoryError) as error:
        raise MachineLimitError(f"Triton's compiler could not run: {error}") from None
    except Exception as error:
        explained = _explain(error, kernel, ones)
        code = explained.site.code if explained.site else ""
        for name, value in not_integers.items():
            if re.search(rf"arange\([^)]*\b{name}\b", code):
                explained.message += f" Here `{name}` is `{value}`, which is not an integer."
        raise explained.standing_for(error) from None


def _stand_in(kernel: JITFunction, sample: CompiledKernel, blocks: tuple) -> CompiledKernel | None:
    """For a sample, checks the types at its size, and borrows what was compiled for a smaller one.

    That saves a compile if the blocks are the same, and minutes if they have grown vast.
    """
    is_vast = sample.largest_block() > _LARGEST_COMPILED_SAMPLE
    earlier = [(key[0], compiled) for key, compiled in kernel._tritonlab_compiled.items()]
    fitting = (c for known, c in earlier if known == blocks or (is_vast and known[0] == blocks[0]))
    if (borrowed := next(fitting, None)) is None and is_vast:
        raise Unsampled(f"`{kernel.__name__}` has blocks that would take minutes to compile.")
    return borrowed


def require_allocator(compiled: CompiledKernel) -> None:
    needs_memory = compiled.known_metadata and compiled.known_metadata.global_scratch_size
    if needs_memory and isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
        raise LaunchError(
            "On this card `tl.make_tensor_descriptor` needs memory of its own, and no allocator is set. Call "
            "`triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, "
            "device=x.device))` first.",
            calling_site(),
        ).standing_for(RuntimeError())


def _hashable(specialization: tuple) -> str:
    kind, value = specialization[0], specialization[-1]
    return f"{kind}:{value.cache_key if isinstance(value, JITFunction) else repr(value)}"


def _explain(error: BaseException, kernel: JITFunction, ones: list[str]) -> LaunchError:
    """Follows the compiler's chain of errors to the student's innermost line and the root cause."""
    functions = {
        function.src: function
        for function in _dependencies(kernel, [])
        if isinstance(function, JITFunction) and not is_library_function(function)
    }
    site, node, reason = None, None, ""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, CompilationError):
            reason = cause.error_message or reason
            if cause.src in functions and hasattr(cause.node, "lineno"):
                site, node = _site_of(cause.node, source_of(functions[cause.src])), cause.node
        elif not reason or cause is not error:
            reason = str(cause) or reason or type(cause).__name__
        root, cause = cause, cause.__cause__

    failed_assertion = isinstance(root, CompileTimeAssertionFailure)
    if isinstance(node, ast.Raise) or (failed_assertion and PLACEHOLDER in reason):
        return NotStartedError("Replace this line with the kernel's body.", site)
    site = site or _unnamed_fault(kernel)
    reason = re.sub(r"^\w+Error\((['\"])(.*)\1\)$", r"\2", reason.strip(), flags=re.DOTALL)
    said, advice = advise(re.sub(r" at 0x[0-9a-f]+", "", reason), site.code if site else "", in_kernel=True)
    if site is not None and site.code.startswith("return ") and "PassManager" in reason:
        said, advice = "", "A kernel cannot return a value. Write the result to memory with `tl.store`."
    if site is None and "during parsing" in reason and (choices := _conditional_expressions(kernel)):
        # Triton lets `a if block else b` through, and then fails with neither a line nor a reason.
        site = choices[0] if len(choices) == 1 else None
        advice = (
            "`a if condition else b` takes one answer for the whole block. To choose by lane, use `tl.where`."
        )
    message = (
        f"The compiler says: {textwrap.shorten(said, 400).rstrip('. ')}. {advice}".strip() if said else advice
    )
    if ones and re.search(r"'(int|constexpr)' object", reason):
        message += (
            f" Here `{ones[0]}` is 1, and Triton turns an integer argument of 1 into a constant, "
            "which has no methods. `tl.cast(value, dtype)` takes both."
        )
    retried_by_autotune = failed_assertion or isinstance(error, PTXASError)
    return (ResourceError if retried_by_autotune else CompileError)(message, site or calling_site())


def _unnamed_fault(kernel: JITFunction) -> Site | None:
    """Triton gives no line for a call to a plain Python function or for a returned value, so look for one."""
    source, scope = source_of(kernel), kernel.get_capture_scope()

    def resolve(node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(resolve(node.value), node.attr, None)
        return scope.get(node.id) if isinstance(node, ast.Name) else None

    for node in ast.walk(kernel.parse()):
        called = resolve(node.func) if isinstance(node, ast.Call) else None
        is_plain = inspect.isroutine(called) and not tl.core.is_builtin(called)
        if isinstance(node, ast.Call | ast.Return) and (is_plain or getattr(node, "value", None)):
            return _site_of(node, source)
    return None


def _conditional_expressions(kernel: JITFunction) -> list[Site]:
    nodes = ast.walk(kernel.parse())
    return [_site_of(node, source_of(kernel)) for node in nodes if isinstance(node, ast.IfExp)]


def _site_of(node: Any, source: Source) -> Site:
    return Site(
        source.file, source.first_line + node.lineno - 1, source.text.splitlines()[node.lineno - 1].strip()
    )
