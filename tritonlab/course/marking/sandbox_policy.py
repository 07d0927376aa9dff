"""Starts the process that forks workers, as isolated as the course and the machine allow."""

from tritonlab.checking.worker_server import WorkerServer
from tritonlab.course.settings import CONFIG_FILE, load_config
from tritonlab.layout import Course, CourseError
from tritonlab.sandbox import bubblewrap

UNPROTECTED = (
    "Workers are not sandboxed: student code can use the network, and can read and change your files, "
    "the solutions, the gradebook and other submissions among them. Time and memory limits still apply."
)


def _setting(course: Course | None) -> str:
    default, known = "auto", ("auto", "required", "off")
    # A student's copy of the course has no settings.
    if course is None or not (course.root / CONFIG_FILE).exists():
        return default
    value = load_config(course).Tritonlab.get("sandbox", default)
    if not isinstance(value, str) or value not in known:
        choices = ", ".join(map(repr, known))
        raise CourseError(f"c.Tritonlab.sandbox is {value!r} in {CONFIG_FILE}; it must be one of {choices}.")
    return value


def protection(course: Course | None) -> str:
    """What is left unprotected on this machine, in words; empty if workers are sandboxed.

    Raises `CourseError` if the course requires a sandbox that does not work here.
    """
    setting = _setting(course)
    if setting == "off":
        return f"{UNPROTECTED} c.Tritonlab.sandbox is 'off' in {CONFIG_FILE}."
    if not (reason := bubblewrap.why_unusable()):
        return ""
    if setting == "required":
        raise CourseError(f"c.Tritonlab.sandbox is 'required' in {CONFIG_FILE}, and there is none. {reason}")
    return f"{UNPROTECTED} {reason}"


def for_grading(course: Course, *, may_lack_sandbox: bool = False) -> str:
    """As `protection`, except that others' code runs unprotected only if the instructor has chosen that."""
    if (unprotected := protection(course)) and _setting(course) == "auto" and not may_lack_sandbox:
        raise CourseError(
            "Nothing was graded, because there is no sandbox here: an answer could read the solutions and the "
            f"secret seed, and change the gradebook. {bubblewrap.why_unusable()} To grade without one, in a "
            f'throw-away container or account, set c.Tritonlab.sandbox = "off" in {CONFIG_FILE}.'
        )
    return unprotected


def start_server(course: Course | None, *, grades: bool = True) -> WorkerServer:
    courses = [course.root] if course else []
    return WorkerServer(sandboxed=not protection(course), courses=courses, grades=grades)
