"""The code that goes out with some lessons. Another lesson's stays at home: an exam's cases are its questions."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path

import tritonlab
from tritonlab.answers.notebooks import Cell
from tritonlab.course.publish.recorded_results import why_stale
from tritonlab.course_code import python_files, visible_files
from tritonlab.exercises import catalogue, own
from tritonlab.exercises.usage import exercises_in, names_given_to, questions_in
from tritonlab.layout import Course, CourseError

_PACKAGE = Path(tritonlab.__file__).parent


@dataclass
class ShippedCode:
    #: By their paths in the hand-out.
    files: dict[str, Path]
    #: The lessons, and the course's own exercises and questions, that go along though they were not chosen.
    borrowed: list[str]


def package_files() -> dict[str, Path]:
    """By their paths in a project that installs tritonlab. A wheel's student editions are left out."""
    return {
        path.relative_to(_PACKAGE.parent).as_posix(): path
        for path in visible_files(_PACKAGE)
        if not path.is_relative_to(_PACKAGE / "editions")
    }


def _entry(course: Course, path: Path) -> str:
    """The file or folder directly in `exercises/` that holds a path. Each goes out whole or not at all."""
    return path.relative_to(course.exercises).parts[0].partition(".")[0]


def _imports(course: Course, path: Path) -> Iterator[str]:
    package = ".".join(path.parent.relative_to(course.root).parts)
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def own_code(course: Course, used: set[str], code: str = "") -> tuple[list[Path], list[str]]:
    """An entry goes if it declares something that is used, or if the notebooks or another that goes import it.

    One with no code and no questions is data, and goes if code that goes names it.
    """
    found, files = own.declarations(course), visible_files(course.exercises)
    homes = [(name, path) for name, paths in found.exercises.items() for path in paths]
    homes += [(name, path) for name, paths in found.questions.items() for path in paths]
    modules, entries = python_files(course.exercises), set[str]()
    wanted = {_entry(course, path) for name, path in homes if name in used}
    wanted |= set(re.findall(r"\b(?:from|import) exercises(?:\.| import )(\w+)", code))
    while new := wanted - entries:
        entries |= new
        for path in [path for path in modules if _entry(course, path) in new]:
            if path in found.unreadable:
                raise CourseError(found.unreadable[path])
            imported = list(_imports(course, path))
            if any(name.startswith("kernels_ref") for name in imported):
                raise CourseError(f"{path} imports `kernels_ref`, which students do not get.")
            wanted |= {name.split(".")[1] for name in imported if name.startswith("exercises.")}
            code += path.read_text(encoding="utf-8")
    data = {_entry(course, path) for path in files} - {_entry(course, path) for path in modules}
    data -= {_entry(course, path) for _, path in homes}
    entries |= {name for name in data if re.search(rf"""["'/]{re.escape(name)}["'/.]""", code)}
    borrowed = {name for name, path in homes if name not in used and _entry(course, path) in entries}
    return [path for path in files if _entry(course, path) in entries], sorted(borrowed)


def shipped_code(course: Course, lessons: Sequence[str], cells: Sequence[Cell]) -> ShippedCode:
    exercises, questions = [*exercises_in(cells), *names_given_to(["race"], cells)], questions_in(cells)
    # Whatever would stop a student's check is refused here.
    declared = [catalogue.find_exercise(name, course) for name in exercises]
    if stale := next(filter(None, (why_stale(course, exercise) for exercise in declared)), ""):
        raise CourseError(stale)
    packaged = [catalogue.home_of(exercise) for exercise in declared]
    packaged += [catalogue.home_of(catalogue.find_question(name, course)) for name in questions]
    code = "\n".join(cell.text for cell in cells if cell.is_code)
    own_paths, borrowed = own_code(course, {*exercises, *questions}, code)
    code += "\n".join(path.read_text(encoding="utf-8") for path in own_paths if path.suffix == ".py")
    numbers = set(re.findall(r"\btritonlab\.\w+(?:\.| import )(lesson_\d\d)", code))
    shipped = [
        lesson
        for lesson in catalogue.lessons()
        if lesson.id in lessons or lesson in packaged or lesson.prefix in numbers
    ]
    left_out = tuple(lesson.prefix for lesson in catalogue.lessons() if lesson not in shipped)
    files = {
        name: path
        for name, path in package_files().items()
        if not any(part.startswith(left_out) for part in path.relative_to(_PACKAGE).parts)
    }
    files |= {path.relative_to(course.root).as_posix(): path for path in own_paths}
    return ShippedCode(files, [lesson.id for lesson in shipped if lesson.id not in lessons] + borrowed)
