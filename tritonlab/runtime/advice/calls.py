"""Advice on the form of a call: what is called, its keywords, and the number of its arguments."""

import ast

import triton.language as tl
from triton.runtime.jit import JITFunction

from tritonlab.runtime.advice.habits import CALLS, KEYWORDS, NO_KEYWORD, OPERATIONS
from tritonlab.runtime.advice.pieces import Pieces, closest, code, names, operand
from tritonlab.runtime.advice.scene import Scene, is_tritons

piece = Pieces()


def _unknown_keywords(s: Scene) -> list[str]:
    parameters = s.signature.parameters if s.signature else None
    if parameters is None or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return []
    return [keyword.arg for keyword in s.node.keywords if keyword.arg and keyword.arg not in parameters]


def _usage(s: Scene) -> str:
    if is_tritons(s.callee) and s.callee.__name__ in CALLS:
        return CALLS[s.callee.__name__]
    return (
        f"Its parameters are {names(s.signature.parameters)}."
        if s.signature and s.signature.parameters
        else "It takes none."
    )


@piece(ast.Call)
def unknown_keyword(s: Scene) -> str | None:
    sentences = []
    for name in _unknown_keywords(s):
        parameters = s.signature.parameters if s.signature else {}
        synonyms = [other for group in KEYWORDS if name in group for other in group if other in parameters]
        if s.callee is tl.store and name == "other":
            synonyms = []
        if close := synonyms[0] if synonyms else closest(name, parameters):
            cure = f"Write `{close}=`."
        elif s.callee is tl.device_print:
            cure = "Leave it out: a kernel prints one line for each lane."
        elif not is_tritons(s.callee):
            cure = _usage(s)
        else:
            cure = NO_KEYWORD.get(name) or _usage(s)
        sentences.append(f"`{s.spelled}` has no `{name}=`. {cure}")
    return " ".join(sentences)


@piece(ast.Call)
def number_of_arguments(s: Scene) -> str | None:
    is_spread = any(isinstance(arg, ast.Starred) for arg in s.node.args)
    if s.signature is None or s.arguments is not None or is_spread or _unknown_keywords(s):
        return None
    given = [*s.signature.parameters][: len(s.operands) - len(s.node.keywords)]
    keywords = [keyword.arg for keyword in s.node.keywords]
    if twice := [name for name in keywords if name in given]:
        fault = f"gets `{twice[0]}` twice, since `{code(s.operands[given.index(twice[0])])}` is in its place"
        if s.callee in (tl.load, tl.store) and s[s.operands[1]].is_integer:
            return (
                f"`{s.spelled}` {fault}. Add the offsets to the pointer: `{code(s.operands[0])} + "
                f"{code(s.operands[1])}`."
            )
    elif missing := [
        n
        for n, p in s.signature.parameters.items()
        if p.default is p.empty and p.kind is not p.VAR_POSITIONAL and n not in given + keywords
    ]:
        fault = f"is missing {names(missing)}"
    else:
        fault = "is given too many arguments"
    return f"`{s.spelled}` {fault}. {_usage(s)}"


@piece(ast.Call)
def not_a_function(s: Scene) -> str | None:
    function, value = s.node.func, s[s.node.func]
    if isinstance(value.thing, tl.dtype) and not (
        isinstance(function, ast.Attribute) and s[function.value].is_runtime
    ):
        return (
            f"A dtype is not a function. Convert with `x.to({code(function)})`, or `tl.cast(value, "
            f"{code(function)})` for a constant."
        )
    if value.thing is tl.tensor:
        return f"`tl.tensor` is a class that only the compiler calls. {OPERATIONS['array']}"
    if not value.is_known or callable(value.thing) or s.signature:
        return None
    if isinstance(function, ast.Attribute) and (owner := s[function.value]).is_runtime:
        if owner.is_pointer and not owner.is_block and function.attr in ("shape", "numel"):
            return None
        if function.attr == "type":
            return OPERATIONS["astype"]
        caveat = " It counts the block's lanes, masked ones too. For the tensor's size, pass an argument."
        cure = (
            f"{code(function)}[{code(s.node.args[0])}]"
            if s.node.args and function.attr == "shape"
            else code(function)
        )
        return (
            f"`.{function.attr}` is an attribute, and not a method: write "
            f"`{cure}`.{caveat * (function.attr == 'numel')}"
        )
    if value.is_number and isinstance(function, ast.Name):
        return (
            f"{s.describe(function)} here, and not a function. Give the variable another name, or add the "
            "missing operator."
        )
    return None


@piece(ast.Call)
def pythons_builtin(s: Scene) -> str | None:
    match s.node:
        case ast.Call(ast.Name("len"), [arg]) if s[arg].is_data or (s[arg].is_pointer and s[arg].is_block):
            return f"`len` does not work on a block. {OPERATIONS['len']}"
        case ast.Call(ast.Name("int" | "float" as name), [arg]) if s[arg].is_data:
            return (
                f"`{name}()` takes only constants, and {s.describe(arg)}. Convert with "
                f"`{operand(arg)}.to(tl.{name}32)`."
            )
        case ast.Call(ast.Name("min" | "max" as name), [arg]) if s[arg].is_data:
            return (
                f"In a kernel, `{name}` compares two values. To reduce a block, write "
                f"`tl.{name}({code(arg)}, axis=0)`."
            )
        case ast.Call(ast.Name("list"), [arg]) if s[arg].is_data:
            return f"A block cannot be taken apart into a list. {OPERATIONS['map']}"
    return None


@piece(ast.Call)
def drawing_random_numbers(s: Scene) -> str | None:
    if not s.called.startswith("rand"):
        return None
    seed, offsets = s.argument("seed"), s.argument("offset")
    if s[seed].is_float:
        return f"A seed must be an integer, and {s.describe(seed)}. {CALLS['rand']}"
    is_shape = isinstance(s[offsets].thing, tuple) or "'int' object has no" in str(s.error)
    return f"`{s.spelled}` takes no shape. {CALLS['rand']}" if s[offsets].is_constant and is_shape else None


@piece(ast.Call)
def recursion(s: Scene) -> str | None:
    if s.callee is not s.trace.function or not isinstance(s.error, KeyError):
        return None
    return f"`{s.spelled}` calls itself, and a kernel has no recursion. Write a loop."


@piece(ast.Call)
def combining_function(s: Scene) -> str | None:
    node, blocks = s.argument("combine_fn"), s[s.argument("input")].thing
    function, wanted = s[node].thing, 2 * (len(blocks) if isinstance(blocks, tuple) else 1)
    if not s[node].is_known:
        return None
    if not isinstance(function, JITFunction) or (is_tritons(function) and len(function.arg_names) != wanted):
        return (
            f"`{s.spelled}` takes a `@triton.jit` helper of your own, which combines two values into one. "
            "For a sum or a maximum, call `tl.sum`, `tl.cumsum` or `tl.max` in its place."
        )
    if len(function.arg_names) == wanted:
        return None
    return (
        f"`{s.spelled}` combines lanes in pairs, so `{function.__name__}` needs {wanted} parameters, and "
        f"has {len(function.arg_names)}."
    )
