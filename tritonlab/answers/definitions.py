"""Picks out the statements of a notebook that one function needs, so that scratch cells never run."""

import ast
import contextlib
import symtable
from collections.abc import Iterator
from dataclasses import dataclass

from tritonlab.answers.answer_file import Answer
from tritonlab.answers.magics import as_python


@dataclass
class Statement:
    cell: int
    node: ast.stmt
    binds: set[str]
    #: The names that it reads as it runs, and those that its functions read whenever they are called.
    uses: set[str]
    uses_later: set[str]
    #: The names whose earlier values no longer matter once it has run.
    replaces: set[str]


def _globals_used(table: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global()}
    return names.union(*map(_globals_used, table.get_children()))


def _replaced(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    targets = node.targets if isinstance(node, ast.Assign) else []
    return set().union(*map(_stored, targets))


def _stored(target: ast.expr) -> set[str]:
    return {n.id for n in ast.walk(target) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _own_counters(node: ast.stmt) -> set[str]:
    """A loop's variables, which its body reads with no need of an earlier value."""
    if not isinstance(node, ast.For):
        return set()
    return _stored(node.target) - {n.id for n in ast.walk(node.iter) if isinstance(n, ast.Name)}


def _mutated(node: ast.AST) -> Iterator[str]:
    """The variables that a statement may change in place: `table[key] = ...`, `configs.append(...)`."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda):
        return
    target: ast.AST | None = None
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        target = node
    elif (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and isinstance(node.value.func, ast.Attribute)
    ):
        target = node.value.func
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    if isinstance(target, ast.Name):
        yield target.id
    for child in ast.iter_child_nodes(node):
        yield from _mutated(child)


def statements_in(trees: dict[int, ast.Module]) -> list[Statement]:
    """`trees` has each cell that parses, by its index."""
    statements, imported = [], set()
    for cell, tree in trees.items():
        for node in tree.body:
            try:
                table = symtable.symtable(ast.unparse(node), "<cell>", "exec")
            except SyntaxError:
                continue
            imported |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_imported()}
            binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
            if isinstance(node, ast.ImportFrom) and (
                node.names[0].name == "*" or node.module == "__future__"
            ):
                binds.add("*")
            binds |= set(_mutated(node)) - imported
            uses = {s.get_name() for s in table.get_symbols() if s.is_referenced()} - _own_counters(node)
            if isinstance(node, ast.AugAssign):
                uses |= _stored(node.target)
            later = set().union(*map(_globals_used, table.get_children()))
            statements.append(Statement(cell, node, binds, uses, later, _replaced(node)))
    return statements


def statements_of(answer: Answer) -> list[Statement]:
    """Of the cells that are Python."""
    trees = {}
    for index, cell in enumerate(answer.cells):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            trees[index] = ast.parse(as_python(cell))
    return statements_in(trees)


def needed_for(name: str, statements: list[Statement], checked_at: int | None) -> list[Statement]:
    """The whole cell that defines `name`, and what that cell needs from the others, in their order.

    Names mean what they meant when the exercise's check ran. One not defined by then is taken from below.
    """
    before = [s for s in statements if checked_at is None or s.cell < checked_at]

    def binding(wanted: str) -> list[Statement]:
        return [s for s in before if wanted in s.binds] or [s for s in statements if wanted in s.binds]

    def feeding(statement: Statement, wanted: str) -> list[Statement]:
        """Back to the last plain assignment, so that another exercise's scratch `x` is left alone."""
        found = []
        for earlier in reversed(statements[: position[id(statement)]]):
            if wanted in earlier.binds:
                found.append(earlier)
                if wanted in earlier.replaces:
                    return found
        return binding(wanted)

    position = {id(statement): index for index, statement in enumerate(statements)}
    if not binding(name):
        return []
    home = binding(name)[-1].cell
    waiting = [statement for statement in statements if statement.cell == home] + binding("*") + binding(name)
    chosen, seen = set(), {name}
    while waiting:
        statement = waiting.pop()
        if id(statement) in chosen:
            continue
        chosen.add(id(statement))
        for used in statement.uses:
            waiting += feeding(statement, used)
        for used in statement.uses_later - seen:
            seen.add(used)
            waiting += binding(used)
    return [statement for statement in statements if id(statement) in chosen]
