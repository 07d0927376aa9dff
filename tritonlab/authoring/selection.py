"""Which exercises `tritonlab verify` takes, and the faults that belong to none of them."""

from tritonlab.exercises.catalogue import find_exercise, find_question, lessons_by_exercise
from tritonlab.exercises.own import declarations
from tritonlab.exercises.usage import exercises_in, lesson_cells, questions_in
from tritonlab.layout import Course, CourseError, suggest


def what_to_verify(course: Course, named: list[str]) -> tuple[list[str], list[str]]:
    own = declarations(course)
    known = [*own.exercises, *lessons_by_exercise()]
    if named:
        if not own.unreadable and (unknown := [name for name in named if name not in known]):
            raise CourseError(f"There is no exercise called {unknown[0]!r}. {suggest(unknown[0], known)}")
        return list(dict.fromkeys(named)), []
    faults, taught = list(own.unreadable.values()), list[str]()
    for lesson in course.lessons(course.source):
        try:
            cells = lesson_cells(course.notebook(course.source, lesson))
            taught += [find_exercise(name, course).id for name in exercises_in(cells)]
            for name in questions_in(cells):
                find_question(name, course)
        except CourseError as error:
            # With a file unread, that is the likely cause, and it is said already.
            faults += [] if own.unreadable else [f"source/{lesson}: {error}"]
    return list(dict.fromkeys(own.exercises if own.exercises or own.unreadable else taught)), faults
