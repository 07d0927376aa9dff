"""Tells an error that a suite expected from one that it swallowed, by the statement that caught it."""

import ast
import linecache
import re
from collections.abc import Iterator
from types import TracebackType

from tritonlab.runtime.suite.launches import Incident

_BROAD = {"Exception", "BaseException"}


def _catchers(place: TracebackType) -> Iterator[tuple[set[str], bool]]:
    """For each `except` and `with` around the line where it stopped: its words, and whether it drops an error."""
    source = "".join(linecache.getlines(place.tb_frame.f_code.co_filename))
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Try | ast.With):
            continue
        if not node.body[0].lineno <= place.tb_lineno <= (node.body[-1].end_lineno or 0):
            continue
        if isinstance(node, ast.With):
            words = set(re.findall(r"\w+", " ".join(map(ast.unparse, node.items))))
            yield words, "suppress" in words
            continue
        for handler in node.handlers:
            words = set(re.findall(r"\w+", ast.unparse(handler.type))) if handler.type else _BROAD
            yield words, not any(isinstance(part, ast.Raise) for part in ast.walk(handler))


def is_expected(incident: Incident) -> bool:
    """What a GPU would raise too may be caught by anything but a catch-all. Any other fault has to be named."""
    if (place := incident.raised.__traceback__) is None:  # `assertRaises` takes it off.
        return incident.a_gpu_raises_too
    catchers = list(_catchers(place))
    names = {kind.__name__ for kind in type(incident.raised).__mro__} - _BROAD
    if any(words & names for words, _ in catchers):
        return True
    is_swallowed = not catchers or any(drops and words & _BROAD for words, drops in catchers)
    return incident.a_gpu_raises_too and not is_swallowed
