"""What the commands share: options, printing and refusing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from tritonlab.layout import STUDENT_FOLDER, Course, CourseError


def _or_named_before(context: typer.Context, folder: Path | None) -> Path | None:
    """`--course` may also stand before the command."""
    return folder or context.obj


_COURSE = typer.Option(
    "--course", metavar="DIR", help="The course folder. Default: here.", callback=_or_named_before
)
CourseOption = Annotated[Path | None, _COURSE]
LessonArgument = Annotated[str, typer.Argument(metavar="LESSON", help="Its folder's name, or its number.")]

WRONG_CALL = 2
_COLOURS = {"passed": "green", "ok": "green", "failed": "red", "problem": "red"}


def say(text: str, status: str = "") -> None:
    """Prints text as it is, with no markup or control codes, and its first line coloured by status."""
    first, newline, rest = "".join(c if c.isprintable() or c == "\n" else " " for c in text).partition("\n")
    console = Console(soft_wrap=True, force_jupyter=False)
    console.print(Text.assemble((first, _COLOURS.get(status, "")), newline, rest))


@contextmanager
def refusing() -> Iterator[None]:
    """Every command runs within this."""
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects.
    except (CourseError, OSError) as error:
        print(f"tritonlab: {error}", file=sys.stderr)
        raise typer.Exit(WRONG_CALL) from None


def find_course(named: Path | None) -> Course:
    if named:
        return Course.at(named)
    here = Path.cwd()
    return Course.around(here) or Course.around(here / STUDENT_FOLDER) or Course.at(here)
