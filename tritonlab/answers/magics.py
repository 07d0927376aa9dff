"""Takes IPython's magics and shell lines out of code, which leaves plain Python with the same line numbers."""

import ast
import textwrap

#: Of the cell magics, only these run the rest of their cell as Python, and keep what it defines.
_WRAPPERS = ("%%time", "%%capture", "%%prun")
#: Each run of neighbouring magics costs one more parse of the cell. These many characters are parsed in all.
_MOST_PARSED = 5_000_000
#: IPython's time can grow with the square of a line's length, and a magic shows itself early.
_LONGEST_LINE = 300


def _first_fault(lines: list[str]) -> int | None:
    """The index of the line at which Python gives up."""
    try:
        ast.parse("\n".join(lines))
    except (SyntaxError, ValueError) as error:
        if 0 < (number := getattr(error, "lineno", None) or 0) <= len(lines):
            return number - 1
    return None


def _is_magic(line: str) -> bool:
    # Only now, so that code which is plain Python needs no IPython.
    from IPython.core.inputtransformer2 import TransformerManager

    start = line.strip()[:_LONGEST_LINE].rstrip("\\")
    try:
        python = TransformerManager().transform_cell(start)
    except Exception:  # It trips over some broken code, which Python will report.
        return False
    return python.count("get_ipython()") > start.count("get_ipython()")


def _skip_run(lines: list[str], at: int) -> bool:
    """Puts `pass` for each magic from this line on, and says whether there was one."""
    first = at
    while at < len(lines) and _is_magic(line := lines[at]):
        lines[at] = line.removesuffix(line.lstrip()) + "pass"
        while (at := at + 1) < len(lines) and line.endswith("\\"):
            line, lines[at] = lines[at], ""
    return at > first


def _without_magics(source: str) -> str:
    first, *_ = source.split(maxsplit=1) or [""]
    if first.startswith("%%") and first not in _WRAPPERS:
        return ""
    lines = source.split("\n")
    for _ in range(1 + _MOST_PARSED // (1 + len(source))):
        if (at := _first_fault(lines)) is None or not _skip_run(lines, at):
            break
    return "\n".join(lines)


def as_python(cell: str) -> str:
    """As in Jupyter, a cell may be indented as a whole."""
    return _without_magics(textwrap.dedent(cell))


def script_as_python(script: str) -> str:
    """A script that was saved from a notebook may have magics too. With no IPython they are syntax errors."""
    try:
        return _without_magics(script)
    except ImportError:
        return script
