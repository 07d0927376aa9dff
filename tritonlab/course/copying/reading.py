"""Reads what is compared: each submission as grading would, our solutions, and the code that the lesson gives."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbformat import NotebookNode

from tritonlab.answers.answer_file import Answer, answer_from_notebook
from tritonlab.answers.notebooks import (
    ANSWER_CELL_PREFIX,
    UnreadableFileError,
    cells_of,
    read_cells,
    read_script,
)
from tritonlab.answers.own_modules import TooLargeError, own_modules
from tritonlab.answers.rebuild import rebuild
from tritonlab.course.converters import course_directory
from tritonlab.course.copying.fingerprints import Fingerprints, fingerprints_of
from tritonlab.course.copying.pieces import pieces_of
from tritonlab.course.marking.whole_class import students_of
from tritonlab.course.records.history import History
from tritonlab.course.records.intake import choose, is_students, released_notebook
from tritonlab.course_code import python_files
from tritonlab.exercises.catalogue import find_exercise
from tritonlab.layout import Course, CourseError, suggest
from tritonlab.units import count

#: Characters of one student's own cells and modules. Our longest lesson's solution has under 15,000.
MOST_CODE = 100_000
_CODE_IN_PROSE = re.compile(r"```[^\n]*\n(.*?)```|`([^`]+)`", re.DOTALL)
_IMPORTS = re.compile(r"^import .*", re.MULTILINE)


@dataclass(eq=False)
class Work:
    #: Several, if a group handed it in.
    students: list[str]
    #: By exercise, where there is anything to compare.
    answers: dict[str, Fingerprints]
    #: All who were recorded as handing in together. Some may since have sent other work.
    group: list[str]
    dropped: set[str]

    @property
    def label(self) -> str:
        return " + ".join(one + " (dropped)" * (one in self.dropped) for one in self.students)


@dataclass
class ClassWork:
    lesson: str
    #: Each exercise's solutions, by the file that they are in.
    ours: dict[str, dict[str, Fingerprints]]
    works: list[Work] = field(default_factory=list)
    blank: list[str] = field(default_factory=list)
    #: What could not be read, and why.
    problems: list[str] = field(default_factory=list)

    def add(self, work: Work) -> None:
        same = [
            one for one in self.works if work.group and (one.group, one.answers) == (work.group, work.answers)
        ]
        if not work.answers:
            self.blank += work.students
        elif same:
            same[0].students += work.students
            same[0].dropped |= work.dropped
        else:
            self.works.append(work)


def _homes(notebook: NotebookNode) -> dict[str, int]:
    return {
        cell.grade_id.removeprefix(ANSWER_CELL_PREFIX): index
        for index, cell in enumerate(cells_of(notebook))
        if cell.is_code and cell.grade_id and is_students(notebook.cells[index])
    }


def _given(course: Course, lesson: str, template: NotebookNode) -> Fingerprints:
    cells = cells_of(template)
    code, prose = ([cell.text for cell in cells if cell.is_code == wanted] for wanted in (True, False))
    for name in _homes(template):
        with suppress(CourseError):  # An answer cell need not belong to a declared exercise.
            prose += find_exercise(name, course).hints
    code += ["".join(match) for text in prose for match in _CODE_IN_PROSE.findall(text)]
    return fingerprints_of([*code, *map(read_script, python_files(course.release / lesson))])


def _answers_in(notebook: NotebookNode, folder: Path) -> tuple[dict[str, list[str]], int]:
    """Also how many cells and modules were left out, the longest first, to come within `MOST_CODE`."""
    answer = answer_from_notebook(notebook, str(folder))
    # Parsing the lesson's own cells for each student would take most of the time.
    texts = [
        text if is_students(cell) else "\n".join(_IMPORTS.findall(text))
        for cell, text in zip(notebook.cells, answer.cells, strict=True)
    ]
    texts += [read_script(folder / name) for name in sorted(own_modules(answer))]
    left_out = 0
    while sum(map(len, texts)) > MOST_CODE:
        texts[texts.index(max(texts, key=len))] = ""
        left_out += 1
    cells, modules = texts[: len(answer.cells)], texts[len(answer.cells) :]
    with warnings.catch_warnings(action="ignore"):  # Python warns of a bad escape as it parses.
        return pieces_of(replace(answer, cells=cells), _homes(notebook), modules), left_out


def _reference(course: Course, path: Path, name: str) -> list[str]:
    files = [path]
    for file in files:
        for module in re.findall(r"^from (kernels_ref[\w.]*) ", read_script(file), re.MULTILINE):
            if (used := course.root / f"{module.replace('.', '/')}.py").is_file() and used not in files:
                files.append(used)
    # The checks of inputs are no part of an answer.
    script, *modules = (read_script(file) for file in files if not file.name.startswith("_validate"))
    return pieces_of(Answer([script], False, {}), {name: 0}, modules)[name]


def _solutions(course: Course, lesson: str, template: NotebookNode) -> dict[str, dict[str, list[str]]]:
    source = course.notebook(course.source, lesson)
    try:
        solved, _ = _answers_in(rebuild(template, read_cells(source.resolve())).notebook, source.parent)
    except UnreadableFileError as error:
        raise CourseError(f"Cannot read our solution in source/: {error}") from None
    return {
        name: {"source/": pieces}
        | {
            file: _reference(course, course.root / file, name)
            for file in (f"kernels_ref/{name}.py", f"kernels_ref/fast/{name}.py")
            if (course.root / file).is_file()
        }
        for name, pieces in solved.items()
    }


def _group(folder: Path) -> list[str]:
    with suppress(CourseError):  # A damaged record is for `collect` to report. The work can still be read.
        return History(folder).group
    return []


def read_class(course: Course, lesson: str, wanted: str | None = None) -> ClassWork:
    """`wanted` is a student who must be among them."""
    directory = course_directory(course)
    students = students_of(course, lesson, with_dropped=True)
    if not students:
        raise CourseError(f"Nobody has handed in {lesson}. Run `tritonlab collect {lesson}` first.")
    if wanted is not None and wanted not in students:
        raise CourseError(f"{wanted!r} has not handed in {lesson}. {suggest(wanted, students)}")
    template, enrolled = released_notebook(course, lesson), set(students_of(course, lesson))
    given = _given(course, lesson, template)
    ours = {
        name: {file: fingerprints_of(pieces).without(given) for file, pieces in files.items()}
        for name, files in _solutions(course, lesson, template).items()
    }
    found = ClassWork(lesson, ours)
    for student in students:
        folder = course.root / directory.submitted_directory / student / lesson
        try:
            code, left_out = _answers_in(choose(folder, lesson, template)[0].notebook, folder)
        except (UnreadableFileError, TooLargeError, OSError) as error:
            found.problems.append(f"{student} was not compared: {error}")
            continue
        except (RecursionError, MemoryError, ValueError):
            found.problems.append(
                f"{student} was not compared: an expression is too much for Python to parse."
            )
            continue
        if left_out:
            found.problems.append(
                f"{student} has over {MOST_CODE:,} characters of code, and was compared without "
                f"their {count(left_out, 'longest cell or file', 'longest cells or files')}."
            )
        answers = {name: fingerprints_of(pieces).without(given) for name, pieces in code.items()}
        answers = {name: answer for name, answer in answers.items() if answer.runs}
        found.add(Work([student], answers, _group(folder), {student} - enrolled))
    return found
