"""The course's own settings, read from `nbgrader_config.py` along with nbgrader's."""

from traitlets import Enum, Float, Int, Unicode
from traitlets.config import Config, Configurable
from traitlets.config.loader import PyFileConfigLoader

from tritonlab.layout import Course, CourseError

CONFIG_FILE = "nbgrader_config.py"


class Tritonlab(Configurable):
    compile_target = Int(80, help="The compute capability that graded kernels must compile for.").tag(
        config=True
    )
    sandbox = Enum(
        ("auto", "required", "off"),
        "auto",
        help="Whether student code runs in bubblewrap: where that works, always, or never.",
    ).tag(config=True)
    timezone = Unicode(help="The zone of a time that names none, such as America/New_York.").tag(config=True)
    late_percent_per_day = Float(0, help="The percentage of a lesson's points lost each day.").tag(
        config=True
    )
    late_grace_minutes = Float(0, help="Lateness that is overlooked.").tag(config=True)


def load_config(course: Course) -> Config:
    path = course.root / CONFIG_FILE
    if not path.is_file():
        raise CourseError(f"{path} is missing, and grading needs it.")
    try:
        return PyFileConfigLoader(str(path)).load_config()
    except Exception as error:
        raise CourseError(f"{path} does not load: {type(error).__name__}: {error}") from None


def compile_target(course: Course) -> int:
    from tritonlab.runtime.machine import CARDS

    target = load_config(course).Tritonlab.get("compile_target", Tritonlab.compile_target.default())
    if target not in CARDS:
        known = ", ".join(map(str, CARDS))
        raise CourseError(
            f"c.Tritonlab.compile_target is {target!r} in {CONFIG_FILE}; it must be one of {known}."
        )
    return int(target)
