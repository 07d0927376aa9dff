"""`tritonlab check NAME FILE --against ...`: a sweep of a function in the user's own file."""

import ast
import contextlib
import dataclasses
import sys
import tempfile
from pathlib import Path
from typing import Any

from tritonlab import role
from tritonlab.answers import replay
from tritonlab.answers.answer_file import read_answer
from tritonlab.checking.judge import report_without_cases
from tritonlab.checking.report import Report
from tritonlab.layout import CourseError
from tritonlab.runtime.outcome import Failure
from tritonlab.sweep.judge import sweep

_WANTED = "tritonlab_wanted"


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text.strip().removeprefix("torch.")


def parse_settings(option: str, settings: list[str]) -> dict[str, list[Any]]:
    """From `["n=64,4096", "dtype=float16"]`."""
    if strange := [setting for setting in settings if "=" not in setting.strip("=")]:
        raise CourseError(f"{option} takes NAME=VALUE, such as n=4096, not {strange[0]!r}.")
    pairs = (setting.split("=", 1) for setting in settings)
    return {name.strip(): list(map(_value, values.strip("[] ").split(","))) for name, values in pairs}


def check_file(path: Path, name: str, against: str, inputs: str, **choices: Any) -> Report:
    """The file runs in this process, as it would under `python`. The three are expressions in its names."""
    for expression in (name, against, inputs):
        try:
            ast.parse(expression, mode="eval")
        except SyntaxError:
            raise CourseError(f"{expression!r} is not the name of a function.") from None
    answer, asking = read_answer(path), f"\n{_WANTED} = lambda: (({name}), ({against}), ({inputs}))\n"
    cells = [*answer.cells, asking] if answer.is_notebook else [answer.cells[0] + asking]
    sys.path.insert(0, answer.folder)
    with tempfile.TemporaryDirectory() as folder:
        # The file's own checks and pictures do nothing, and what it prints is no part of the report.
        with role.Grading(), contextlib.redirect_stdout(sys.stderr):
            loaded = replay.load(dataclasses.replace(answer, cells=cells), _WANTED, Path(folder))
        assert loaded is not None
        if isinstance(loaded, Failure):
            return report_without_cases(name, loaded)
        try:
            functions = loaded()
        except Exception as error:
            raise CourseError(f"In {path}: {type(error).__name__}: {error}.") from None
        report = sweep(*functions, **choices)
    if report.failure:
        report.failure.call = None  # There is no `show` here to offer.
    return report
