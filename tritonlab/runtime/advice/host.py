"""Advice on an exception in a wrapper, or in what it gave to Triton: a grid, a decorator or a configuration."""

import ast
import functools
import inspect
import itertools
import linecache
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction, KernelInterface

from tritonlab.runtime import errors
from tritonlab.runtime.advice import launch
from tritonlab.runtime.advice.habits import C_SYNTAX
from tritonlab.runtime.advice.names import missing_from_triton
from tritonlab.runtime.advice.pieces import Pieces, closest, code, names
from tritonlab.runtime.advice.scene import is_tritons

PIECES = piece = Pieces()


def _expression_at(frame: FrameType, instruction: int) -> ast.expr | None:
    span = next(itertools.islice(frame.f_code.co_positions(), max(instruction, 0) // 2, None))
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
            if (
                isinstance(node, ast.expr)
                and (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset) == span
            ):
                return node
    return None


class Raised:
    """An exception, and the user's innermost expression on its way."""

    def __init__(self, error: BaseException) -> None:
        self.error, self.frames = error, [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        step = error.__traceback__
        # An exception that is still on its way has not met its callers yet.
        callers = traceback.walk_stack(step.tb_frame.f_back) if step and step.tb_frame.f_back else ()
        places = [(frame, frame.f_lasti) for frame, _ in callers][::-1]
        while step:
            places.append((step.tb_frame, step.tb_lasti))
            step = step.tb_next
        own = [place for place in places if not errors.is_library(place[0])]
        self.frame: FrameType | None = own[-1][0] if own else None
        self.node: Any = _expression_at(*own[-1]) if own else None

    def __getitem__(self, node: Any) -> Any:
        """The value of a name, or of a module's or a tensor's attribute. Nothing of the user's is run."""
        if isinstance(node, ast.Name) and self.frame:
            return (self.frame.f_globals | dict(self.frame.f_locals)).get(node.id)
        if isinstance(node, ast.Attribute) and isinstance(
            owner := self[node.value], ModuleType | torch.Tensor
        ):
            return (
                vars(owner).get(node.attr)
                if isinstance(owner, ModuleType)
                else getattr(torch.Tensor, node.attr, None)
            )
        return None

    def inside(self, kind: type) -> Any:
        """The innermost object of this kind whose method was running."""
        owners = (frame.f_locals.get("self") for frame in reversed(self.frames))
        return next((owner for owner in owners if isinstance(owner, kind)), None)

    def ends_in(self, *functions: str) -> bool:
        """Whether it was raised by one of these functions of Triton's."""
        return (
            bool(self.frames)
            and errors.package_of(self.frames[-1]) == "triton"
            and self.frames[-1].f_code.co_name in functions
        )

    def called_by(self, *functions: str) -> bool:
        """Whether the user's function was called back by one of these."""
        index = self.frames.index(self.frame) if self.frame in self.frames else 0
        caller = self.frames[index - 1] if index else None
        return caller is not None and errors.is_library(caller) and caller.f_code.co_name in functions


@piece(ast.Subscript)
def grid_on_a_plain_function(raised: Raised) -> str | None:
    function = raised[raised.node.value]
    if not (isinstance(raised.error, TypeError) and inspect.isfunction(function) and raised.frame):
        return None
    name = code(raised.node.value)
    if function.__code__ is raised.frame.f_code:
        return f"`{name}` is this wrapper itself. Give the kernel a name of its own, such as `{name}_kernel`."
    body = inspect.unwrap(function)
    uses_tl = any(body.__globals__.get(used) is tl for used in body.__code__.co_names)
    if not uses_tl:
        return None
    return f"Only a kernel takes a grid, and `{name}` is a plain function. It needs `@triton.jit` above its `def`."


@piece(ast.Call, ast.Attribute)
def kernel_without_a_grid(raised: Raised) -> str | None:
    match raised.node:
        case ast.Attribute(ast.Subscript(name) | name, "launch") if isinstance(raised[name], KernelInterface):
            return "A kernel has no `.launch`. Call it with its grid in square brackets: `kernel[grid](...)`."
        case ast.Attribute():
            return None
        case ast.Call(ast.Subscript(name), _, keywords) if isinstance(raised[name], KernelInterface):
            is_twice = isinstance(raised.error, TypeError) and any(
                keyword.arg == "grid" for keyword in keywords
            )
            return "The grid goes only in the square brackets, so leave out `grid=`." if is_twice else None
    kernel = raised[raised.node.func]
    if not isinstance(kernel, KernelInterface) or (isinstance(kernel, JITFunction) and is_tritons(kernel)):
        return None
    return "A kernel is launched with its grid in square brackets: `kernel[grid](...)`."


@piece(ast.Call)
def kernel_function_on_the_host(raised: Raised) -> str | None:
    function = raised[raised.node.func]
    if not (tl.core.is_builtin(function) or (isinstance(function, JITFunction) and is_tritons(function))):
        return None
    if function is tl.cdiv:
        return "`tl.cdiv` works only inside a kernel. On the host, use `triton.cdiv`."
    return (
        f"`{code(raised.node.func)}` works only inside a kernel, which needs `@triton.jit` above its `def` and is "
        "launched as `kernel[grid](...)`. In a wrapper, use PyTorch."
    )


@piece(ast.Attribute)
def name_that_triton_lacks(raised: Raised) -> str | None:
    module, name = raised[raised.node.value], raised.node.attr
    if isinstance(module, int) and name in ("cdiv", "next_power_of_2"):
        return f"That is no method of an integer. Pass `{code(raised.node.value)}` to `triton.{name}`."
    if not (
        isinstance(raised.error, AttributeError) and isinstance(module, ModuleType) and is_tritons(module)
    ):
        return None
    if module is not triton and name in triton.__all__:
        return f"There is no `{code(raised.node)}`. Write `triton.{name}`."
    if close := module is triton and not hasattr(tl, name) and closest(name, triton.__all__):
        return f"There is no `{code(raised.node)}`. Did you mean `triton.{close}`?"
    is_for_kernels = module is tl or hasattr(tl, name)
    return missing_from_triton(module, code(raised.node.value), name) if is_for_kernels else None


@piece(ast.Call)
def tritons_dtype_in_pytorch(raised: Raised) -> str | None:
    given = [*raised.node.args, *(keyword.value for keyword in raised.node.keywords)]
    dtypes = [node for node in given if isinstance(raised[node], tl.dtype)]
    if not (isinstance(raised.error, TypeError) and dtypes and "dtype" in str(raised.error)) or raised.inside(
        KernelInterface
    ):
        return None
    name = raised[dtypes[0]].codegen_name()
    return (
        f"PyTorch takes its own dtypes: write `torch.{name if hasattr(torch, name) else 'float32'}` in "
        f"place of `{code(dtypes[0])}`."
    )


@piece(ast.Subscript, ast.Call, ast.BinOp, ast.Attribute, quotes=True)
def size_of_a_tensor(raised: Raised) -> str | None:
    match raised.node:
        case ast.Attribute(owner, "strides") if isinstance(raised[owner], torch.Tensor):
            return f"Write `{code(owner)}.stride()`, which counts elements and not bytes."
        case ast.Call(ast.Attribute(owner, "shape")) if isinstance(raised[owner], torch.Tensor):
            return f"`shape` is not a method: write `{code(owner)}.shape`, or `{code(owner)}.shape[0]` for one length."
    if not isinstance(raised.error, TypeError) or "builtin_function_or_method" not in str(raised.error):
        return None
    for node in ast.iter_child_nodes(raised.node):
        value: Any = raised[node] if node is not getattr(raised.node, "func", None) else None
        is_method = inspect.ismethoddescriptor(value) or isinstance(
            getattr(value, "__self__", None), torch.Tensor
        )
        if is_method and isinstance(raised.node, ast.Subscript):
            return f"`{value.__name__}` is a method: write `{code(node)}({code(raised.node.slice)})`."
        if is_method:
            count = " The number of elements is `numel()`." * (value.__name__ == "size")
            return f"`{code(node)}` is the method `{value.__name__}` itself. Call it: `{value.__name__}()`.{count}"
    return None


@piece(ast.Call)
def sizes_that_are_no_integers(raised: Raised) -> str | None:
    function = raised[raised.node.func]
    if not isinstance(raised.error, TypeError) or not any(
        function is f for f in (triton.cdiv, triton.next_power_of_2)
    ):
        return None
    given = raised.frames[-1].f_locals.values()
    if any(isinstance(value, tuple) for value in given):
        return (
            f"`{code(raised.node.func)}` takes integers, and is given a whole shape. Pass one length, as "
            "in `x.shape[0]`, or `x.numel()`."
        )
    if any(isinstance(value, float) for value in given):
        return (
            f"`{code(raised.node.func)}` takes integers, and is given a float. `/` gives a float, so "
            "divide with `//`."
        )
    return None


@piece()
def order_of_decorators(raised: Raised) -> str | None:
    if raised[raised.node] is torch.jit.script and "triton.language" in str(raised.error):
        return "A kernel's decorator is `@triton.jit`. `@torch.jit.script` is for PyTorch's own code."
    decorated = raised.frames[-1].f_locals.get("fn") if raised.ends_in("decorator") else None
    if not (inspect.isfunction(decorated) and isinstance(raised.error, AttributeError)):
        return None
    return (
        "`@triton.autotune` and `@triton.heuristics` go on a kernel, so `@triton.jit` must come last: "
        "under them, directly above the `def`."
    )


@piece()
def arguments_of_a_launch_on_a_gpu(raised: Raised) -> str | None:
    for frame in raised.frames:
        known = frame.f_locals
        if frame.f_code.co_name == "run" and isinstance(known.get("self"), JITFunction):
            return launch.PIECES.advice(
                launch.Launch(known["self"], known["args"], known["kwargs"], "key" not in known)
            )
    return None


_TUNING = '`@triton.autotune(configs=[triton.Config({"BLOCK": 64}, num_warps=4), ...], key=["n"])`'


@piece(quotes=True)
def form_of_a_configuration(raised: Raised) -> str | None:
    function = raised[raised.node.func if isinstance(raised.node, ast.Call) else raised.node]
    if isinstance(raised.error, TypeError) and any(function is f for f in (triton.Config, triton.autotune)):
        return (
            f"Write {_TUNING}: a configuration's constants go in a dictionary, and `key` lists the "
            "arguments that call for tuning again."
        )
    tuner = raised.inside(Autotuner)
    if tuner and not (
        isinstance(tuner.configs, list | tuple) and all(isinstance(c, triton.Config) for c in tuner.configs)
    ):
        return f"`configs` is a list of `triton.Config`, as in {_TUNING}."
    if (
        isinstance(raised.error, TypeError)
        and (owner := raised.inside(Heuristics))
        and not all(map(callable, owner.values.values()))
    ):
        return 'Each heuristic is a function of the arguments, as in `{"EVEN": lambda args: args["n"] % 2 == 0}`.'
    return None


@piece()
def tuned_value_in_the_launch(raised: Raised) -> str | None:
    tuner = raised.inside(Autotuner)
    if not (
        tuner and raised.ends_in("_bench", "run") and isinstance(raised.error, ValueError | TypeError)
    ) or form_of_a_configuration(raised):
        return None
    given = raised.frames[-1].f_locals.get("meta") or raised.frames[-1].f_locals.get("kwargs", {})
    if not (
        twice := [name for name in given if any(name in config.all_kwargs() for config in tuner.configs)]
    ):
        return None
    return (
        f"`triton.autotune` chooses {names(twice)}, so the launch cannot give it too. Leave it out of the "
        "launch, and set it in each `triton.Config`."
    )


@piece()
def name_that_the_kernel_lacks(raised: Raised) -> str | None:
    """A grid, a heuristic, a hook and `reset_to_zero` all go by the names of the kernel's parameters."""
    tuner = raised.inside(Autotuner)
    if isinstance(raised.error, KeyError) and tuner and raised.ends_in("_pre_hook"):
        return (
            "`reset_to_zero` and `restore_value` take a list of the kernel's parameters, and "
            f"{raised.error} is not one. It has {names(tuner.arg_names)}."
        )
    if not raised.called_by("run", "_resolve_grid", "kernel_call", "prune_configs"):
        return None
    match raised.node:
        case ast.Subscript(owner) if isinstance(raised.error, KeyError) and isinstance(raised[owner], dict):
            return (
                f"`{code(owner)}` holds the kernel's arguments by their names in its `def`, and "
                f"{raised.error} is not among them. It has "
                f"{names(n for n in raised[owner] if n not in ('grid', 'warmup'))}."
            )
        case ast.Attribute(owner, name) if isinstance(raised.error, AttributeError) and isinstance(
            raised[owner], dict
        ):
            return f'`{code(owner)}` is a dictionary: write `{code(owner)}["{name}"]`.'
    return None


@piece(quotes=True)
def grid_function_without_a_parameter(raised: Raised) -> str | None:
    grid = (
        raised.frames[-1].f_locals.get("grid")
        if raised.frames and errors.is_library(raised.frames[-1])
        else None
    )
    if (
        not (isinstance(raised.error, TypeError) and inspect.isfunction(grid))
        or grid.__code__.co_argcount == 1
    ):
        return None
    return (
        "A grid function takes one parameter, the dictionary of the launch's arguments: `lambda meta: "
        '(triton.cdiv(n, meta["BLOCK"]),)`.'
    )


@piece(ast.Name, quotes=True)
def kernels_constant_in_the_wrapper(raised: Raised) -> str | None:
    if not (isinstance(raised.error, NameError) and raised.frame):
        return None
    name = raised.node.id
    kernels = [value for value in raised.frame.f_globals.values() if isinstance(value, KernelInterface)]
    if not any(name in kernel.arg_names and name.isupper() for kernel in kernels):
        return None
    return (
        f"`{name}` is a parameter of the kernel, which the wrapper does not see. Assign it in the "
        f'wrapper, or read it in a grid function: `lambda meta: (triton.cdiv(n, meta["{name}"]),)`.'
    )


@piece(quotes=True)
def syntax_of_c(raised: Raised) -> str | None:
    error = raised.error
    if not (isinstance(error, SyntaxError) and error.text and error.offset):
        return None
    # Python stops on the operator's last character, or just after it.
    for sign, cure in C_SYNTAX.items():
        start = error.offset - len(sign) - (sign == "++")
        if error.text[max(start, 0) :].startswith(sign) and error.msg.startswith("invalid syntax"):
            return f"`{sign}` is C, and not Python. {cure}"
    return None


def advise(error: BaseException, said: str = "") -> str:
    """`said` is the error's own sentence, which goes first if it helps. Empty if there is no advice."""
    return PIECES.advice(Raised(error), said)


def noting_advice(function: Callable[..., Any]) -> Callable[..., Any]:
    """Outside a check nobody reads the exception for the user, so the advice goes under its traceback."""

    @functools.wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except errors.LaunchError:
            raise
        except Exception as error:
            if not hasattr(error, "__notes__") and (advice := advise(error)):
                error.add_note(advice)
            raise

    return noted


def _noting_decorators(make: Callable[..., Any]) -> Callable[..., Any]:
    return noting_advice(functools.wraps(make)(lambda *args, **kwargs: noting_advice(make(*args, **kwargs))))


@functools.cache
def add_notes_to_triton() -> None:
    """For the slips that raise before a launch has begun."""
    JITFunction.__call__, Heuristics.run = noting_advice(JITFunction.__call__), noting_advice(Heuristics.run)
    triton.autotune, triton.heuristics = map(_noting_decorators, (triton.autotune, triton.heuristics))
