"""The course's own settings, read from `nbgrader_config.py` along with nbgrader's."""

import traceback

from jupyter_core.paths import jupyter_config_path
from traitlets import Enum, Float, Int, Unicode
from traitlets.config import Application, Config, Configurable

from tritonlab.layout import Course, CourseError

CONFIG_FILE = "nbgrader_config.py"


class Tritonlab(Configurable):
    compile_target = Int(80, help="The compute capability that graded kernels must compile for.").tag(
        config=True
    )
    sandbox = Enum(
        ("auto", "required", "off"),
        "auto",
        help="What is refused without bubblewrap: grading, checking too, or nothing, since it is never used.",
    ).tag(config=True)
    timezone = Unicode(help="The zone of a time that names none, such as America/New_York.").tag(config=True)
    late_percent_per_day = Float(0, help="The percentage of a lesson's points lost each day.").tag(
        config=True
    )
    late_grace_minutes = Float(0, help="Lateness that is overlooked.").tag(config=True)


def _load(folders: list[str]) -> Config:
    """The first folder's file wins."""
    loader = Application(raise_config_file_errors=True)
    try:
        for name in ("jupyter_config.py", CONFIG_FILE):
            loader.load_config_file(name, folders)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        file = next(
            (one.filename for one in frames[::-1] if one.filename.endswith("_config.py")), CONFIG_FILE
        )
        raise CourseError(f"{file} does not load: {type(error).__name__}: {error}") from None
    return loader.config


def site_config() -> Config:
    """What nbgrader reads for every course, from Jupyter's system and user folders."""
    return _load(jupyter_config_path())


def load_config(course: Course) -> Config:
    if not (path := course.root / CONFIG_FILE).is_file():
        raise CourseError(f"{path} is missing, and grading needs it.")
    return _load([str(course.root), *jupyter_config_path()])


def compile_target(course: Course) -> int:
    from tritonlab.runtime.machine import CARDS

    target = load_config(course).Tritonlab.get("compile_target", Tritonlab.compile_target.default())
    if target not in CARDS:
        known = ", ".join(map(str, CARDS))
        raise CourseError(
            f"c.Tritonlab.compile_target is {target!r} in {CONFIG_FILE}; it must be one of {known}."
        )
    return int(target)
