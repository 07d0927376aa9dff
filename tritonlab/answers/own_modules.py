"""Finds the student's own modules that an answer imports. A worker gets copies, and never the folder."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tritonlab.answers.answer_file import Answer
from tritonlab.layout import Course

MOST_BYTES = 16 << 20
_REFERENCES = "kernels_ref"
#: The installed one comes first, so a file or folder of the same name is never needed.
_NOT_THEIRS = {_REFERENCES, "tritonlab", "numpy", "scipy", "torch", "triton", *sys.stdlib_module_names}
# By text, so that a cell with a syntax error or a magic counts too. A name too many does no harm.
_IMPORT = re.compile(
    r"""\bfrom\s+(\w*+)[\w.]*+\s+import\b|\bimport\s+([\w.,\\ \t]+)|import(?:_module|__)\(\s*["'](\w+)"""
)


class TooLargeError(Exception):
    pass


def _imported(source: str) -> set[str]:
    lists = ("".join(match) for match in _IMPORT.findall(source))
    return {name for names in lists for name in re.findall(r"(?:^|,)\s*(\w+)", names)}


def _files_of(name: str, folder: Path, *, packages: bool) -> Iterator[Path]:
    try:
        files = [folder / f"{name}.py", *((folder / name).rglob("*.py") if packages else ())]
        # A link could lead to the references, or to someone else's work.
        yield from (file for file in files if file.is_file() and file.resolve().is_relative_to(folder))
    except OSError:
        return


def _read(file: Path) -> str:
    """Byte for byte, so that Python itself reads the encoding."""
    with file.open("rb") as stream:
        return stream.read(MOST_BYTES + 1).decode("latin-1")


def own_modules(answer: Answer) -> dict[str, str]:
    """Each file's contents by its path within the answer's folder."""
    if not answer.folder:
        return {}
    folder = Path(answer.folder).resolve()
    course = Course.around(folder)
    # The folders of a course are not the student's packages.
    packages = course is None or course.root != folder
    found: dict[str, str] = {}
    seen, waiting, size = set(_NOT_THEIRS), list(answer.cells), 0
    while waiting:
        for name in _imported(waiting.pop()) - seen:
            seen.add(name)
            for file in _files_of(name, folder, packages=packages):
                found[str(file.relative_to(folder))] = text = _read(file)
                waiting.append(text)
                if (size := size + len(text)) > MOST_BYTES:
                    raise TooLargeError(f"The modules that it imports are over {MOST_BYTES >> 20} MB.")
    return found


def input_checks(answer: Answer) -> dict[str, str]:
    """The references' checks of their inputs, which hold no kernel, if the answer imports them."""
    if not any(f"{_REFERENCES}._validate" in cell for cell in answer.cells):
        return {}
    course = Course.around(Path(answer.folder or "."))
    for root in [*([course.root] if course else []), Path(__file__).resolve().parents[2]]:
        if files := list((root / _REFERENCES).glob("_validate*.py")):
            return {f"{_REFERENCES}/__init__.py": ""} | {f"{_REFERENCES}/{f.name}": _read(f) for f in files}
    return {}
