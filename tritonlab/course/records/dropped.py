"""Students who have left the class. All their records stay, and lists of the class pass over them."""

from collections.abc import Collection

from nbgrader.api import Gradebook
from nbgrader.auth import Authenticator
from sqlalchemy import Column, MetaData, String, Table

from tritonlab.course.records.books import Books

#: In the gradebook itself, so that a copy of it has the same class.
_DROPPED = Table("tritonlab_dropped", MetaData(), Column("student_id", String(128), primary_key=True))


def dropped(gradebook: Gradebook) -> set[str]:
    _DROPPED.create(gradebook.db.connection(), checkfirst=True)
    return set(gradebook.db.scalars(_DROPPED.select()))


def set_dropped(books: Books, students: Collection[str], *, is_dropped: bool) -> set[str]:
    """Returns those for whom that is a change."""
    db, before = books.gradebook.db, dropped(books.gradebook)
    for student in students:
        if student not in before:
            books.require_student(student, *books.course.all_lessons())
    changed = {student for student in students if (student in before) != is_dropped}
    for student in changed:
        taken_back = _DROPPED.delete().where(_DROPPED.c.student_id == student)
        db.execute(_DROPPED.insert().values(student_id=student) if is_dropped else taken_back)
    db.commit()
    # On a hub, this decides whether they see the course.
    hub = Authenticator(config=books.directory.config)
    for student in changed:
        tell = hub.remove_student_from_course if is_dropped else hub.add_student_to_course
        tell(student, books.directory.course_id)
    return changed
