"""What a lesson's scores rest on just now, to hold against what they rested on when they were given."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tritonlab
from tritonlab.answers.notebooks import UnreadableFileError, read_notebook
from tritonlab.course.digests import checker_version, digest, digest_files
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import Scheme
from tritonlab.course.records.seed import read_seed
from tritonlab.course.settings import DEFAULT_TARGET
from tritonlab.course_code import python_files, visible_files
from tritonlab.layout import Course

REASONS = {
    "files": "the submitted files changed",
    "tests": "the test cells changed",
    "points": "the points changed",
    "references": "the exercises, references or hidden cases changed",
    "seed": "the secret seed changed",
    "target": "the compile target changed",
    "checker": "tritonlab or Triton changed",
}
_IMPORT = re.compile(r"^\s*(?:from|import) (?:[^\n(]*\([^)]*|.*)", re.MULTILINE)
_FILE = re.compile(r"""([\w-]+)\.\w+["']""")


def _text(path: Path) -> str:
    return path.read_text(errors="replace")


def _own_exercises(course: Course, tests: str) -> list[Path]:
    """The files that may declare what the tests grade. They are only read, since importing one takes seconds."""
    files, used = visible_files(course.exercises), set[Path]()
    for name in re.findall(r"""\bgrade\w*\(\s*["'](\w+)""", tests):
        named = {path for path in files if re.search(rf"""["']{name}["']""", _text(path))}
        is_packaged = any(Path(tritonlab.__file__).parent.glob(f"exercises/lesson_*/{name}.py"))
        used.update(named if named or is_packaged else files)
    return list(used)


def _digest_references(course: Course, tests: str) -> str:
    """Of the files that the tests name and those that they use, so that another lesson's do not count."""
    references = python_files(course.root / "kernels_ref")
    unused = [path for path in references if path.parent.name != "fast" or "tuned" in tests]
    unused += visible_files(course.exercises)
    used, words, own = list[Path](), set(re.findall(r"\w+", tests)), _own_exercises(course, tests)
    while named := [path for path in unused if path in own or _name_of(path) in words]:
        used, unused = used + named, [path for path in unused if path not in named]
        for text in map(_text, named):
            words.update(re.findall(r"\w+", " ".join(_IMPORT.findall(text))), _FILE.findall(text))
    return digest_files(course.root, used)


def _name_of(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" and path.parts[-3] == "exercises" else path.stem


def lesson_grounds(books: Books, scheme: Scheme) -> dict[str, str]:
    """The seed and the references are left out on a machine that lacks them: they have not changed."""
    grounds = {
        "tests": digest(scheme.tests),
        "points": digest(scheme.points),
        "target": str(books.directory.config.Tritonlab.get("compile_target", DEFAULT_TARGET)),
        "checker": checker_version(),
    }
    if (books.course.root / "kernels_ref").is_dir():
        grounds["references"] = _digest_references(books.course, "\n".join(scheme.tests.values()))
    if (seed := read_seed(books.course)) is not None:
        grounds["seed"] = digest(seed)
    return grounds


def changed(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return [name for name in REASONS if name in then and name in now and then[name] != now[name]]


def graded_cells(notebook: dict[str, Any]) -> dict[str, tuple[float, str]]:
    """Each one's points and source."""
    return {
        tags["grade_id"]: (float(tags["points"]), "".join(cell["source"]))
        for cell in notebook["cells"]
        if (tags := cell["metadata"].get("nbgrader", {})).get("grade") or tags.get("task")
    }


def _cells_in(folder: Path, lesson: str) -> dict[str, tuple[float, str]]:
    try:
        return graded_cells(read_notebook(Course.notebook(folder, lesson)))
    except (UnreadableFileError, ValueError, LookupError, TypeError):
        return {}  # Whatever needs the notebook says what is wrong with it.


def in_lesson_order(course: Course, lesson: str, cells: Iterable[str]) -> list[str]:
    """The gradebook has them by name."""
    place = {name: index for index, name in enumerate(_cells_in(course.release, lesson))}
    return sorted(cells, key=lambda name: place.get(name, len(place)))


def release_differs(course: Course, scheme: Scheme) -> str:
    """How the points in `release/` differ from the gradebook's, as they may after a `git pull`."""
    points = {name: worth for name, (worth, _) in _cells_in(course.release, scheme.lesson).items()}
    for name in sorted(points.keys() | scheme.points.keys()) if points and scheme.points else []:
        if points.get(name) != scheme.points.get(name):
            here, there = (
                f"{one[name]:g} points" if name in one else "no place" for one in (points, scheme.points)
            )
            return f"{name} has {here} in release/ and {there} in the gradebook"
    return ""


def source_differs(course: Course, scheme: Scheme) -> str:
    """The same for `source/`, where a new cell may be a draft, and so does not count."""
    for name, (points, text) in _cells_in(course.source, scheme.lesson).items():
        if points != scheme.points.get(name, points):
            return f"{name} has {points:g} points in source/ and {scheme.points[name]:g} in the gradebook"
        if text != scheme.tests.get(name, text):
            return f"{name} in source/ is not the test in the gradebook"
    return ""
