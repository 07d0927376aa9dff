"""Grading a class."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from tritonlab.cli.common import CourseOption, LessonArgument, find_course, say
from tritonlab.course.records.marks import cell_title
from tritonlab.layout import CourseError
from tritonlab.units import count

if TYPE_CHECKING:
    from tritonlab.course.marking.recorder import Outcome


#: A submission is slow on an exercise if it times out, or takes both this long and this many times the median.
_SLOW_SECONDS, _SLOW_RATIO = 15, 4


def _lines(outcome: "Outcome", dry_run: bool) -> str:
    row = outcome.row
    if dry_run:
        is_new = not (row.entry.basis and row.entry.basis.scores)
        change = "not graded before" if is_new else "would move" if outcome.moves else "no score would move"
        head = f"{outcome.automatic:g} automatic points, {change}"
    else:
        points = "" if row.score is None else f"{row.score:g} of {row.max_score:g}, "
        is_same = not (outcome.was_judged or outcome.problems or outcome.moves or outcome.was_lapsed)
        head = f"{points}{row.status}{' (unchanged)' * is_same}"
    return "\n  ".join([f"{row.student_id}: {head}", *outcome.problems, *outcome.moves, *outcome.notes])


def _slow(times: dict[str, dict[str, tuple[float, bool]]]) -> Iterator[str]:
    for cell, students in times.items():
        usual = statistics.median_low(seconds for seconds, _ in students.values())
        for student, (seconds, timed_out) in sorted(students.items()):
            if timed_out:
                yield f"Slow: {student} ran out of time on {cell_title(cell)}."
            elif seconds > max(_SLOW_SECONDS, _SLOW_RATIO * usual):
                yield f"Slow: {student} took {seconds:.0f} s on {cell_title(cell)}, where the median is {usual:.0f} s."


def grade(
    lesson: LessonArgument,
    student: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this student. Repeatable.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Judge unchanged work again too.")] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many to judge at once. Default: one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Judge on this Dask cluster instead.")
    ] = None,
    wait: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, help="How long the cluster may have no worker.")
    ] = 30,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show which scores would move, and why.")
    ] = False,
    trusted: Annotated[
        bool, typer.Option("--trusted", help="The answers are your own, so go on if there is no sandbox.")
    ] = False,
    course: CourseOption = None,
) -> None:
    """Autograde submitted/*/LESSON and write feedback. Exits 1 if anything was not graded."""
    from tritonlab.course.converters import course_directory
    from tritonlab.course.marking import sandbox_policy, whole_class

    found = find_course(course)
    lesson, directory = found.find_lesson(lesson), course_directory(found)
    submitters = whole_class.students_of(found, lesson)
    if not submitters or set(student or []) - set(submitters):
        who = next((name for name in student or [] if name not in submitters), "STUDENT")
        folder = found.root / directory.submitted_directory / who / lesson
        why = f"{who} has been dropped or excluded" if folder.is_dir() else f"there is no {folder}"
        raise CourseError(f"Nothing to grade: {why}.")
    if scheduler and workers:
        raise CourseError("With --scheduler the cluster decides how many workers there are.")
    if not scheduler and (unprotected := sandbox_policy.for_grading(found, may_lack_sandbox=trusted)):
        print(f"tritonlab: {unprotected}", file=sys.stderr)
    students, incomplete, moved = list(dict.fromkeys(student or submitters)), 0, []
    times: dict[str, dict[str, tuple[float, bool]]] = defaultdict(dict)
    say(f"Grading {lesson} for {count(len(students), 'student')}.")
    outcomes = whole_class.grade(
        found, lesson, students, force=force, workers=workers, scheduler=scheduler,
        wait=wait, dry_run=dry_run, may_lack_sandbox=trusted,
    )  # fmt: skip
    for done, outcome in enumerate(outcomes, 1):
        say(f"[{done}/{len(students)}] {_lines(outcome, dry_run)}", "failed" if outcome.problems else "")
        incomplete += bool(outcome.problems) or (outcome.row.score is None and not dry_run)
        moved += [outcome.row.student_id] * bool(outcome.moves)
        for cell, verdict in outcome.result.verdicts.items():
            if any(report["status"] in ("passed", "failed") for report in verdict.reports):
                times[cell][outcome.row.student_id] = verdict.seconds, verdict.timed_out
    for line in _slow(times):
        say(line)
    if moved:
        say(f"Scores {'would move' if dry_run else 'moved'} for: {', '.join(sorted(moved))}.")
    if incomplete:
        say(f"{incomplete} of {len(students)} could not be graded in full.", "failed")
    graded, pages = (
        found.root / name for name in (directory.autograded_directory, directory.feedback_directory)
    )
    say(
        "This was a dry run: no score has changed."
        if dry_run
        else f"Graded notebooks are in {graded}, and feedback in {pages}."
    )
    raise typer.Exit(1 if incomplete else 0)
