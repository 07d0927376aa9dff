"""Shares out a notebook's code among its exercises, a top-level statement at a time."""

import ast
from dataclasses import replace

from tritonlab.answers.answer_file import Answer
from tritonlab.answers.definitions import Statement, needed_for, statements_of


def _names_reached(statement: Statement) -> set[str]:
    """As in `helpers.kernel` and `from helpers import kernel as k`."""
    nodes = list(ast.walk(statement.node))
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return attributes | {node.name for node in nodes if isinstance(node, ast.alias)}


def _latest(statements: list[Statement]) -> list[Statement]:
    """Without the functions that are defined again further down."""
    last = {one.node.name: one for one in statements if isinstance(one.node, ast.FunctionDef)}
    return [
        one for one in statements if not isinstance(one.node, ast.FunctionDef) or last[one.node.name] is one
    ]


def pieces_of(answer: Answer, homes: dict[str, int], modules: list[str]) -> dict[str, list[str]]:
    """`homes` has each exercise's answer cell. A helper goes to the first exercise that needs it."""
    cells = [*modules, *answer.cells]
    parsed = statements_of(replace(answer, cells=cells))
    in_modules = set().union(*(one.binds for one in parsed if one.cell < len(modules)))
    lines = [cell.split("\n") for cell in cells]
    # As if each had a cell to itself, since all the answers may have been typed into one.
    statements, texts, read_to = [], {}, dict[int, int | None]()
    for index, one in enumerate(parsed):
        reached = _names_reached(one) & in_modules if modules else set()
        statements.append(replace(one, cell=index, uses_later=one.uses_later | reached))
        if not isinstance(one.node, ast.Import | ast.ImportFrom):
            texts[index] = "\n".join(lines[one.cell][read_to.get(one.cell) : one.node.end_lineno])
        read_to[one.cell] = one.node.end_lineno

    found: dict[str, dict[int, str]] = {}
    start = sum(one.cell < len(modules) for one in parsed)
    for name in homes:
        check = len(modules) + answer.checked_at.get(name, len(cells))
        end = sum(one.cell < check for one in parsed)
        current = [*statements[:start], *_latest(statements[start:end]), *statements[end:]]
        needed = needed_for(name, current, end)
        found[name] = {one.cell: texts.pop(one.cell) for one in needed if one.cell in texts}
    for name, home in homes.items():
        # The rest of its cell, such as a kernel that nothing launches yet; or all of a cell that does not parse.
        rest = [index for index in texts if parsed[index].cell == len(modules) + home]
        found[name] |= {index: texts.pop(index) for index in rest}
        if len(modules) + home not in read_to:
            found[name][len(parsed)] = answer.cells[home]
    # Modules come last, so that the page starts with the answer itself.
    order = [*range(start, len(parsed) + 1), *range(start)]
    return {
        name: [pieces[index].strip("\n") for index in order if pieces.get(index, "").strip()]
        for name, pieces in found.items()
    }
