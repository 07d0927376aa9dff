"""Readies a Colab runtime for a lesson. Colab's own packages stay as they are, since its kernel needs them."""

import base64
import importlib
import importlib.metadata
import mimetypes
import os
import re
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from packaging.requirements import Requirement

from tritonlab.answers.notebooks import read_cells
from tritonlab.course.student import packaged
from tritonlab.course.student.workspace import prepare_workspace
from tritonlab.layout import STUDENT_FOLDER, Course, CourseError
from tritonlab.systems import is_colab, version_of
from tritonlab.widgets.kit import markup

#: Only JupyterLab and grading need these. Colab has an ipywidgets of its own, which must match its front end.
_LEFT_OUT = ("jupyterlab", "nbgrader", "copydetect", "ipywidgets")
#: Where a runtime has no compilers, it gets those of Colab's GPU runtimes, which suit Colab's PyTorch.
_COMPILERS = {"triton": "<3.7", "cuda-bindings": "<13.1", "nvidia-cuda-nvrtc": "<13.1"}
_IMAGE = re.compile(r"!\[([^\]]*)\]\((assets/[^)\s]+)")
_AFRESH = "Runtime ▸ Disconnect and delete runtime"


def _missing() -> list[str]:
    missing = []
    for need in map(Requirement, importlib.metadata.requires("tritonlab") or []):
        if need.name in _LEFT_OUT or (need.marker and not need.marker.evaluate({"extra": "cuda"})):
            continue
        if not (version := version_of(need.name)):
            need.marker = None
            need.specifier &= _COMPILERS.get(need.name, "")
            missing.append(str(need))
        elif not need.specifier.contains(version, prereleases=True):
            raise CourseError(
                f"This runtime has {need.name} {version}, and the course needs {need.specifier}. "
                "Choose another runtime version, under Runtime ▸ Change runtime type."
            )
    return missing


def _add(needs: list[str]) -> None:
    """Every installed package is pinned, so pip can only add."""
    print(f"Installing {', '.join(Requirement(need).name for need in needs)}.", flush=True)
    names = {found.name for found in importlib.metadata.distributions()}
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        print(*(f"{name}=={version_of(name)}" for name in names if name), sep="\n", file=pins, flush=True)
        options = ["--quiet", "--no-warn-conflicts", "--constraint", pins.name]
        pip = subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, *needs], capture_output=True, text=True
        )
    if pip.returncode:
        raise CourseError(f"pip could not add them beside Colab's own packages.\n{pip.stderr.strip()}")
    importlib.invalidate_caches()


def _course() -> Course:
    """The bundle that the cell has unpacked, or else one made from the wheel."""
    course = Course.around(Path.cwd()) or Course(Path.cwd() / STUDENT_FOLDER)
    if not course.all_lessons():
        packaged.unpack(course)
    return course


def _figures(notebook: Path) -> list[str]:
    """Colab shows no image that a text cell names by its path."""
    text = "\n".join(cell.text for cell in read_cells(notebook) if not cell.is_code)
    figures = []
    for caption, name in _IMAGE.findall(text):
        if (path := notebook.parent / name).is_file():
            address = (
                f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
            )
            image = f'<img src="{address}" alt="{escape(caption)}" style="max-width: 100%">'
            figures.append(f"<details><summary>{escape(caption or name)}</summary>{image}</details>")
    return figures


def start(lesson: str | int) -> None:
    """Adds the packages that the runtime lacks, and moves into the lesson's folder. It is safe to repeat."""
    if not is_colab():
        return markup.present(
            markup.paragraph(said := "This is not Colab, so there is nothing to set up."), said
        )
    course = _course()
    try:
        name = course.find_lesson(str(lesson).zfill(2), course.release)
    except CourseError:
        raise CourseError(
            f"There is no lesson {lesson!r} here. Set LESSON to one of: {', '.join(course.lessons(course.release))}. "
            f"To upload another bundle, choose {_AFRESH}, and run this cell again."
        ) from None
    if missing := _missing():
        _add(missing)
    prepare_workspace(course)
    os.chdir(course.work / name)
    ready = f"Ready for lesson {name}."
    figures = _figures(course.notebook(course.release, name))
    note = "Colab cannot show its figures in the text, so they are here." if figures else ""
    markup.present(markup.paragraph(note, lead=ready) + "".join(figures), ready)
