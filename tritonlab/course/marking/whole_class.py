"""Grades a class: many judges leave results, and this one process writes the gradebook from them."""

from collections.abc import Iterator
from concurrent import futures

from nbformat import NotebookNode

from tritonlab.course.converters import course_directory
from tritonlab.course.lock import sole_writer
from tritonlab.course.marking import sandbox_policy
from tritonlab.course.marking.pools import cluster_pool, local_pool
from tritonlab.course.marking.recorder import Outcome, Recorder
from tritonlab.course.marking.results import Result, Task
from tritonlab.course.marking.scoring import complete_bases
from tritonlab.course.marking.tasks import paper_for, task_for
from tritonlab.course.records.books import ensure_recorded, has_gradebook, open_books, submitters
from tritonlab.course.records.dropped import dropped
from tritonlab.course.records.intake import Intake, released_notebook, take_in
from tritonlab.layout import Course

#: Submissions handed out for each judge, so that none idles while a result is written.
_QUEUE_DEPTH = 2
_RECOUNT_SECONDS = 1


def students_of(course: Course, lesson: str, *, with_dropped: bool = False) -> list[str]:
    """Those who have handed it in, and are in the class."""
    directory = course_directory(course)
    students = submitters(directory, lesson) - set(directory.student_id_exclude.split(","))
    if not with_dropped and has_gradebook(course):
        with open_books(course) as books:
            students -= dropped(books.gradebook)
    return sorted(students)


def _result_without_judging(task: Task, rebuilt: NotebookNode, force: bool) -> Result | None:
    if problem := Intake.of(rebuilt).problem:
        return Result.not_graded(task, problem)
    stored = None if force else Result.load(task.result_file)
    # What this machine could not judge gets another try.
    return stored if stored and stored.key == task.key and stored.is_complete else None


def grade(
    course: Course,
    lesson: str,
    students: list[str],
    *,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    wait: float = 0,
    dry_run: bool = False,
    may_lack_sandbox: bool = False,
) -> Iterator[Outcome]:
    """Yields each student's outcome as it is written. One bad submission does not stop the rest.

    `wait` is for how many seconds a cluster may have no worker.
    """
    template = released_notebook(course, lesson)
    if not scheduler:  # On a cluster it is each worker's own machine that counts.
        sandbox_policy.for_grading(course, may_lack_sandbox=may_lack_sandbox)
    with (
        sole_writer(course),
        cluster_pool(scheduler, wait) if scheduler else local_pool(workers) as judges,
        open_books(course) as books,
    ):
        ensure_recorded(books, lesson)
        recorder = Recorder(books, paper := paper_for(books, lesson))
        complete_bases(books, lesson, set(students))
        waiting = students[::-1]
        running: dict[futures.Future[Result], tuple[Task, NotebookNode]] = {}
        finished: list[tuple[Task, NotebookNode, Result]] = []
        while waiting or running or finished:
            room = _QUEUE_DEPTH * judges.capacity()
            while waiting and len(running) < room:
                folder = books.folder(lesson, student := waiting.pop())
                rebuilt = take_in(folder, lesson, template)
                task = task_for(
                    paper, student, rebuilt, folder, is_trial=dry_run, may_lack_sandbox=may_lack_sandbox
                )
                if result := _result_without_judging(task, rebuilt, force):
                    yield recorder.record(task, rebuilt, result, was_judged=False)
                else:
                    running[judges.submit(task)] = task, rebuilt
            while finished:
                yield recorder.record(*finished.pop(), was_judged=True)
            for future in futures.wait(running, _RECOUNT_SECONDS, futures.FIRST_COMPLETED).done:
                task, rebuilt = running.pop(future)
                try:
                    result = future.result()
                except (Exception, futures.CancelledError) as error:
                    result = Result.not_graded(
                        task, f"No judge could take it: {type(error).__name__}: {error}"
                    )
                finished.append((task, rebuilt, result))
