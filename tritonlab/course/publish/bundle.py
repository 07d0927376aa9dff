"""A hand-out for students: chosen lessons, the companions and the package, and nothing that grades."""

import importlib.metadata
import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import nbformat
from nbconvert.preprocessors import ClearOutputPreprocessor

import tritonlab
from tritonlab.answers.notebooks import UnreadableFileError, read_node
from tritonlab.course.archives import require_place, zipped
from tritonlab.course.publish.releasing import shipped_files, student_edition
from tritonlab.course.student.workspace import STAMPS, STUDENT_PAGES, companions
from tritonlab.files import write_whole
from tritonlab.layout import STUDENT_FOLDER, Course, CourseError

_CHECKOUT = Path(tritonlab.__file__).parents[1]
_AS_THEY_ARE = (
    "LICENSE",
    ".devcontainer/devcontainer.json",
    "docs/install.md",
    *STUDENT_PAGES,
)

_README = """\
# tritonlab

A Jupyter course in writing GPU kernels with Triton. You do not need a GPU.

You need Linux, Python 3.11 or later, make and a C compiler. In this folder:

```
make lab     # builds .venv/ and opens the course in JupyterLab
```

In an environment of your own, run `pip install --editable '.[cuda]'` and then `tritonlab lab`.
Beside PyTorch for ROCm, leave out `[cuda]`.

On macOS or Windows, use [Colab](#colab), open this folder in its dev container, or use WSL.

You work on copies in `work/`. Hand in `work/LESSON/LESSON.ipynb`.
When you get more lessons, unpack them over this folder and run `make lab` again.

| Command, in `.venv/bin/` | Does |
|---|---|
| `tritonlab update` | Takes newer editions of your lessons, with your answers carried over and a backup kept |
| `tritonlab doctor` | Tests this machine, and says how to mend it |
| `tritonlab check EXERCISE FILE` | Judges your answer in a notebook or a `.py` file. Grading adds hidden cases. |

In this hand-out: {lessons}.

## Colab

Upload `release/LESSON/LESSON.ipynb` to Colab, put this cell at its top, and set the lesson's number.
Run it in each new runtime. It asks for this hand-out's zip file.

```python
{cell}```

To hand in, choose File ▸ Download ▸ Download .ipynb. The cell can stay.
"""

#: docs/install.md prints the same.
_COLAB_CELL = """\
LESSON = "{number}"  # This lesson's number.
GIT_URL = ""  # git+https://HOST/PATH. Leave it empty to upload a wheel or a bundle.

import importlib.util, shutil

if not importlib.util.find_spec("tritonlab"):
    from google.colab import files

    for package in [GIT_URL] if GIT_URL else files.upload():
        if package.endswith(".zip"):
            shutil.unpack_archive(package)
            package = "./tritonlab-course"
        %pip install --quiet --no-deps "{{package}}"

from tritonlab import colab

colab.start(LESSON)
"""

_MAKEFILE = """\
PYTHON ?= python3

.PHONY: lab setup

lab: .venv/.installed
\t.venv/bin/tritonlab lab $(ARGS)

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
\t@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tritonlab needs Python 3.11 or later. \
Name one: make PYTHON=python3.12")'
\t$(PYTHON) -m venv .venv
\t.venv/bin/python -m pip install --constraint constraints.txt --editable '.[cuda]'
\ttouch $@
"""

_PYPROJECT = """\
[build-system]
requires = ["hatchling>=1.25"]
build-backend = "hatchling.build"

[project]
name = "tritonlab"
version = "{version}"
requires-python = ">=3.11"
dependencies = {dependencies}

[project.optional-dependencies]
cuda = {cuda}

[project.scripts]
tritonlab = "tritonlab.cli:app"

[project.entry-points.pytest11]
"tritonlab.pytest_plugin" = "tritonlab.pytest_plugin"

[tool.hatch.build.targets.wheel]
packages = ["tritonlab"]
"""


@dataclass
class Bundle:
    #: Lessons whose copy in `release/`, on which submissions are graded, is not the one handed out.
    unreleased: list[str]
    #: What goes along though it was not chosen, since a chosen lesson uses it or shares a file with it.
    borrowed: list[str]


def default_file(course: Course, lessons: Sequence[str]) -> Path:
    numbers = "-".join(lesson.partition("-")[0] for lesson in lessons)
    return course.root / "dist" / f"tritonlab-{numbers}.zip"


def _requirements() -> tuple[list[str], list[str]]:
    """What the package needs, and its `cuda` extra. A checkout's list is newer than its installation's."""
    if (path := _CHECKOUT / "pyproject.toml").is_file():
        project = tomllib.loads(path.read_text(encoding="utf-8"))["project"]
        return project["dependencies"], project["optional-dependencies"]["cuda"]
    needs = importlib.metadata.requires("tritonlab") or []
    for_cuda = re.compile(r"(;| and) extra == ['\"]cuda['\"]")
    cuda = [for_cuda.sub("", need) for need in needs if for_cuda.search(need)]
    return [need for need in needs if "extra ==" not in need], cuda


def project_files(lessons: Sequence[str]) -> dict[str, bytes]:
    dependencies, cuda = (json.dumps(needs, indent=4) for needs in _requirements())
    pins = _CHECKOUT / "constraints.txt"
    cell = _COLAB_CELL.format(number=lessons[0].partition("-")[0])
    texts = {
        "README.md": _README.format(lessons=", ".join(lessons), cell=cell),
        "Makefile": _MAKEFILE,
        "pyproject.toml": _PYPROJECT.format(
            version=tritonlab.__version__, dependencies=dependencies, cuda=cuda
        ),
        "constraints.txt": pins.read_text(encoding="utf-8") if pins.is_file() else "",
    }
    return {name: text.encode() for name, text in texts.items()}


def _without_outputs(path: Path) -> bytes:
    try:
        notebook = read_node(path)
    except UnreadableFileError:
        raise CourseError(f"{path} is not a notebook. Mend it, or move it out of that folder.") from None
    notebook.metadata.pop("widgets", None)
    return str(nbformat.v4.writes(ClearOutputPreprocessor().preprocess(notebook, {})[0])).encode()


def _zipped(files: dict[str, bytes]) -> bytes:
    """Every hand-out has the same folder, so that a later one unpacks over an earlier one."""
    return zipped({f"{STUDENT_FOLDER}/{name}": content for name, content in files.items()})


def _files(course: Course, editions: Sequence[Path]) -> tuple[dict[str, bytes], list[str]]:
    """The hand-out's files, and what it borrows."""
    # These load torch, which a student's list of assignments should not wait for.
    from tritonlab.course.publish.shipped_code import shipped_code
    from tritonlab.exercises.usage import lesson_cells

    lessons = [edition.name for edition in editions]
    files = {f"notebooks/{path.name}": _without_outputs(path) for path in companions(course)}
    for edition in editions:
        for path in shipped_files(edition):
            files[f"release/{path.relative_to(edition.parent).as_posix()}"] = path.read_bytes()
        files[f"{STAMPS}/{edition.name}"] = datetime.now(UTC).isoformat(timespec="microseconds").encode()
    files |= {name: path.read_bytes() for name in _AS_THEY_ARE if (path := course.root / name).is_file()}
    cells = [cell for edition in editions for cell in lesson_cells(edition / f"{edition.name}.ipynb")]
    code = shipped_code(course, lessons, cells)
    files |= {name: path.read_bytes() for name, path in code.files.items()}
    return files | project_files(lessons), code.borrowed


def hand_out(course: Course, editions: Sequence[Path]) -> bytes:
    return _zipped(_files(course, editions)[0])


def write_bundle(course: Course, lessons: Sequence[str], to: Path) -> Bundle:
    require_place(to, "a hand-out", f"{STUDENT_FOLDER}/Makefile")
    with ExitStack() as stack:
        files, borrowed = _files(
            course, [stack.enter_context(student_edition(course, one, record=False)) for one in lessons]
        )
    write_whole(to, _zipped(files))
    released = {lesson: course.notebook(course.release, lesson) for lesson in lessons}
    unreleased = [
        lesson
        for lesson, path in released.items()
        if not path.is_file() or path.read_bytes() != files[f"release/{lesson}/{path.name}"]
    ]
    return Bundle(unreleased, borrowed)
