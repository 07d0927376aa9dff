"""The course's own settings, `c.Tritonlab`, read from `nbgrader_config.py` along with nbgrader's."""

import traceback
from typing import TYPE_CHECKING

from tritonlab.layout import Course, CourseError

if TYPE_CHECKING:
    from traitlets.config import Config

CONFIG_FILE = "nbgrader_config.py"
#: The compute capability that graded kernels must compile for, unless `compile_target` is set.
DEFAULT_TARGET = 80


def _load(*folders: str) -> "Config":
    """From these folders, then Jupyter's system and user folders. The first one's file wins."""
    # Only now, so that `tritonlab check` needs none of Jupyter where there are no settings to read.
    from jupyter_core.paths import jupyter_config_path
    from traitlets.config import Application

    loader = Application(raise_config_file_errors=True)
    try:
        for name in ("jupyter_config.py", CONFIG_FILE):
            loader.load_config_file(name, [*folders, *jupyter_config_path()])
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        file = next(
            (one.filename for one in frames[::-1] if one.filename.endswith("_config.py")), CONFIG_FILE
        )
        raise CourseError(f"{file} does not load: {type(error).__name__}: {error}") from None
    return loader.config


def site_config() -> "Config":
    """What nbgrader reads for every course."""
    return _load()


def load_config(course: Course) -> "Config":
    if not (path := course.root / CONFIG_FILE).is_file():
        raise CourseError(f"{path} is missing, and grading needs it.")
    return _load(str(course.root))


def compile_target(course: Course) -> int:
    from tritonlab.runtime.cards import CARDS

    target = load_config(course).Tritonlab.get("compile_target", DEFAULT_TARGET)
    if target not in CARDS:
        known = ", ".join(map(str, CARDS))
        raise CourseError(
            f"c.Tritonlab.compile_target is {target!r} in {CONFIG_FILE}; it must be one of {known}."
        )
    return int(target)
