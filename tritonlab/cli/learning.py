"""Opening the course, taking newer editions, and testing the machine."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tritonlab.cli.common import CourseOption, find_course, say
from tritonlab.layout import STUDENT_FOLDER, Course, CourseError


def _is_vacant(folder: Path) -> bool:
    """Hidden files, such as a virtual environment, do not count."""
    return not folder.exists() or (folder.is_dir() and not any(folder.glob("[!.]*")))


def _find_or_make_course(named: Path | None) -> Course:
    from tritonlab.course.student.packaged import unpack

    try:
        return find_course(named)
    except CourseError:
        here = Path.cwd()
        folder = named or (here if _is_vacant(here) else here / STUDENT_FOLDER)
        if not _is_vacant(folder):
            raise
    unpack(course := Course(folder.resolve()))
    say(f"Made a course in {course.root}.")
    return course


def _refresh(course: Course) -> None:
    from tritonlab.course.privacy import close_to_others
    from tritonlab.course.settings import CONFIG_FILE, load_config
    from tritonlab.course.student.packaged import is_unpacked, unpack
    from tritonlab.course.student.workspace import prepare_workspace

    if (course.root / CONFIG_FILE).is_file():
        for note in close_to_others(course, load_config(course)):
            say(note)
    for path in unpack(course) if is_unpacked(course) else []:
        say(f"{path} has been edited, so it was left alone. Move it away to get the package's edition.")
    if added := prepare_workspace(course):
        say(f"Added {len(added)} files to {course.work}. They are yours.")


def lab(context: typer.Context, course: CourseOption = None) -> None:
    """Open the course in JupyterLab, or make one here. Other options, such as --no-browser, are passed on."""
    from tritonlab.course.student.workspace import START_PAGE, newer_editions

    _refresh(found := _find_or_make_course(course))
    if newer := ", ".join(path.stem for path in newer_editions(found)):
        say(f"There is a newer edition of {newer}. `tritonlab update` carries your work over to it.")
    os.chdir(found.root)
    # A course that has only lessons of its own may have no start page.
    page = START_PAGE if (found.work / START_PAGE).exists() else ""
    start = f"--LabApp.default_url=/lab/tree/{found.work.name}/{page}"
    # Jupyter refuses to start as root unless told, and in a container everyone is root.
    as_root = ["--allow-root"] if os.geteuid() == 0 else []
    extension = "--ServerApp.jpserver_extensions=tritonlab.course.formgrader=True"
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", start, extension, *as_root, *context.args])


def update(
    lessons: Annotated[
        list[str] | None, typer.Argument(metavar="LESSON...", help="Default: every notebook.")
    ] = None,
    course: CourseOption = None,
) -> None:
    """Take newer editions of your notebooks, with your answers carried over and a backup kept."""
    from tritonlab.course.student import updating

    _refresh(found := find_course(course))
    folders = [found.release / found.find_lesson(name, found.release) for name in lessons or []]
    behind = {
        original: mine
        for original, mine in updating.behind(found).items()
        if not folders or any(map(original.is_relative_to, folders))
    }
    failed = False
    for original, mine in behind.items():
        try:
            backup, carried = updating.update(found.work, original, mine)
        except (CourseError, OSError) as error:
            say(f"{mine.relative_to(found.root)} was not updated. {error}", "problem")
            failed = True
            continue
        lines = [f"Updated {mine.relative_to(found.root)}.", f"Backup: {backup.relative_to(found.root)}"]
        if carried:
            lines += [
                f"Answers carried over: {carried.answers}. Cells of your own: {carried.own_cells}.",
                *carried.notes,
            ]
        say("\n  ".join(lines), "ok")
    say("If a notebook is open, choose File ▸ Reload Notebook from Disk." if behind else "Nothing is newer.")
    raise typer.Exit(1 if failed else 0)


def doctor() -> None:
    """Test this machine with a known-good kernel."""
    from tritonlab.doctor import MARKS, diagnose

    problems = 0
    for found in diagnose():
        say(f"{MARKS[found.level]} {found.subject}: {found.text}", found.level)
        problems += found.level == "problem"
    raise typer.Exit(1 if problems else 0)
