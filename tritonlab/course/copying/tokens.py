"""Code as tokens that renaming, commenting and reformatting leave as they are.

copydetect's own filter will not do: to it `tl.load` is `tl.store`, and a CUDA kernel is just a string.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pygments.lexers.c_cpp import CppLexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Name, Number, String, Text

_PYTHON, _CPP = PythonLexer(), CppLexer()
#: What a formatter adds and removes.
_LAYOUT = {*"(),:;{}].\\", "const", "__restrict__"}
_CUDA_FUNCTION, _CUDA_STATEMENT = re.compile(r"__global__|__device__"), re.compile(r";[ \t]*\n")
_CUDAS_OWN = re.compile(
    r"__\w+|(thread|block|grid)(Idx|Dim)|INFINITY|atomic\w+|f?(max|min|abs|exp2?|log2?|r?sqrt|sin|cos)f"
)
_OPENING_QUOTE = re.compile(r"""[a-zA-Z]{0,2}("{3}|'{3}|"|')|""")


class Token(NamedTuple):
    #: A `name` is one that the author was free to choose.
    kind: Literal["code", "name", "comment"]
    text: str
    start: int
    end: int


def _lexed(source: str, is_cuda: bool) -> Iterator[tuple[int, Any, str]]:
    """Without white space, and with each string in one piece."""
    lexed = (_CPP if is_cuda else _PYTHON).get_tokens_unprocessed(source + "\n")
    for is_string, run in groupby(lexed, key=lambda token: token[1] in String):
        parts = list(run)
        if is_string:
            yield parts[0][0], parts[-1][1], "".join(text for *_, text in parts)
        else:
            yield from (part for part in parts if part[1] not in Text and part[2].strip())


def _number(text: str) -> str:
    """`0`, `0.` and `0.0f` are one."""
    with suppress(ValueError):
        return repr(float(text.rstrip("fF")))
    return text.lower()


def tokens_of(source: str, *, is_cuda: bool = False, offset: int = 0) -> Iterator[Token]:
    """Of Python, which need not parse, and of any CUDA C++ in its strings."""
    lexed = list(_lexed(source, is_cuda))
    texts = ["", *(text for *_, text in lexed), ""]
    for (start, kind, text), before, after in zip(lexed, texts, texts[2:], strict=False):
        place = offset + start, offset + start + len(text)
        if kind in String:
            opening = _OPENING_QUOTE.split(text, maxsplit=1)[-1]
            inside = opening.rstrip("\"'")
            if "\n" not in inside:
                inside = inside.replace("\\n", " \n")  # Of the same length, so that places still hold.
            # To Pygments, any string that starts a line with three quotes is a docstring.
            is_kernel = _CUDA_FUNCTION.search(inside) or (
                kind not in String.Doc and _CUDA_STATEMENT.search(inside)
            )
            if is_kernel and not is_cuda:
                yield from tokens_of(inside, is_cuda=True, offset=place[1] - len(opening))
            elif kind in String.Doc:
                yield Token("comment", inside, *place)
            else:
                # A message can be reworded, and a kernel's name goes with its renaming.
                yield Token("code", inside if re.fullmatch(r"-?[a-z]{1,8}", inside) else "text", *place)
        elif kind in Comment:
            yield Token("comment", text, place[0], place[0] + len(text.rstrip()))
        elif text in _LAYOUT:
            continue
        elif kind in Name and before != "." and kind not in Name.Decorator:
            is_fixed = _CUDAS_OWN.fullmatch(text) if is_cuda else kind in Name.Builtin and after == "("
            if is_fixed and before != "def":
                yield Token("code", text, *place)
            elif after != ".":  # `load` says all that `tl.load` does, under any import.
                yield Token("name", text, *place)
        else:
            yield Token("code", _number(text) if kind in Number else text, *place)
