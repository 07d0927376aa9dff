"""nbgrader copies every file beside a notebook to its output. These take back what students must not get."""

import contextlib
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import NbGraderPreprocessor

from tritonlab.course.digests import SECRET_FILE, TIMESTAMP_FILE
from tritonlab.course.publish.releasing import ASSETS


class _DropCopies(NbGraderPreprocessor):
    kept: tuple[str, ...]

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        converter, names = self.parent.parent, resources["nbgrader"]
        source = Path(converter._format_source(names["assignment"], names["student"]))
        output = Path(converter._format_dest(names["assignment"], names["student"]))
        for copy in sorted(output.rglob("*"), reverse=True):
            relative = copy.relative_to(output)
            if relative.parts[0] in self.kept or copy.suffix == ".ipynb" or not (source / relative).exists():
                continue
            if copy.is_dir():
                with contextlib.suppress(OSError):
                    copy.rmdir()
            else:
                copy.unlink()
        return nb, resources


class DropFromRelease(_DropCopies):
    kept = (ASSETS,)


class DropFromFeedback(_DropCopies):
    # The exchange needs these two to deliver the page.
    kept = (TIMESTAMP_FILE, SECRET_FILE)
