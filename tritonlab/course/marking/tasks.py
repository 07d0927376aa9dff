"""Makes a judge's task from the gradebook and a rebuilt submission. The judge itself never imports this."""

from pathlib import Path

from nbformat import NotebookNode
from nbgrader import utils

from tritonlab.answers.answer_file import Answer, answer_from_notebook
from tritonlab.course.digests import digest, digest_course_code, digest_files, digest_students_file
from tritonlab.course.marking.results import Paper, Task
from tritonlab.course.records.books import Books
from tritonlab.course.records.entries import read_scheme
from tritonlab.course.records.grounds import lesson_grounds, release_differs, source_differs
from tritonlab.course.records.seed import secret_seed
from tritonlab.layout import CourseError


def paper_for(books: Books, lesson: str) -> Paper:
    course, scheme = books.course, read_scheme(books.gradebook, lesson)
    if not scheme.points:
        raise CourseError(f"{lesson} is not in the gradebook. Run `tritonlab release {lesson}` first.")
    if difference := release_differs(course, scheme) or source_differs(course, scheme):
        raise CourseError(
            f"{lesson} has changed since it was released: {difference}. "
            f"Run `tritonlab release {lesson}` to grade by the change, or undo it."
        )
    secret_seed(course)
    grounds = lesson_grounds(books, scheme)
    references = digest_course_code(course)
    version = digest(references, [grounds[name] for name in ("seed", "target", "checker")])
    return Paper(str(course.root), lesson, scheme.tests, version, scheme.points, grounds)


def answer_in(rebuilt: NotebookNode, folder: Path) -> Answer:
    answer = answer_from_notebook(rebuilt, str(folder))
    for index, cell in enumerate(rebuilt.cells):
        if utils.is_grade(cell) and not utils.is_solution(cell):
            answer.cells[index] = ""  # By now it may hold the hidden tests, which no worker gets.
    return answer


def task_for(paper: Paper, student: str, rebuilt: NotebookNode, folder: Path, **options: bool) -> Task:
    answer = answer_in(rebuilt, folder)
    code = [cell for cell in answer.cells if cell]
    checks = {name: sum(map(bool, answer.cells[:index])) for name, index in answer.checked_at.items()}
    modules = digest_files(folder, folder.rglob("*.py"), digest_students_file)
    return Task(paper, student, answer, digest(paper.version, paper.tests, code, checks, modules), **options)
