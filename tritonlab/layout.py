"""Where things are in a course folder."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

#: What a hand-out unpacks to, and what `tritonlab lab` makes outside any course.
STUDENT_FOLDER = "tritonlab-course"
#: The one that lies beside a lesson in the exchange.
HAND_OUT = ".hand-out.zip"


class CourseError(Exception):
    """A request that cannot be met, with a message for the person who made it."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def suggest(name: str, known: Collection[str]) -> str:
    """What to tell someone who typed a name that is not among those known."""
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(known) or 'none'}."


@dataclass(frozen=True)
class Course:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        course = cls(folder.resolve())
        if not course.all_lessons():
            raise CourseError(
                f"{course.root} is not a course folder: it has no lessons in source/ or release/. "
                "Go to the course, or name it with --course."
            )
        return course

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        """The course that a folder is in, if any."""
        folder = folder.resolve()
        return next((course for course in map(cls, [folder, *folder.parents]) if course.all_lessons()), None)

    @property
    def source(self) -> Path:
        return self.root / "source"

    @property
    def release(self) -> Path:
        return self.root / "release"

    @property
    def exercises(self) -> Path:
        """The course's own, beside those that come with the package."""
        return self.root / "exercises"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def submitted(self) -> Path:
        """By default. `Books.submitted` goes by the settings."""
        return self.root / "submitted"

    @property
    def gradebook(self) -> Path:
        return self.root / "gradebook.db"

    @property
    def progress(self) -> Path:
        return self.work / ".progress"

    @property
    def private(self) -> Path:
        """The secret seed and cached reference outputs. Git ignores it."""
        return self.root / ".tritonlab"

    @staticmethod
    def notebook(folder: Path, lesson: str) -> Path:
        return folder / lesson / f"{lesson}.ipynb"

    def lessons(self, folder: Path) -> list[str]:
        try:
            return sorted(
                path.name for path in folder.iterdir() if self.notebook(folder, path.name).is_file()
            )
        except OSError:
            return []

    def all_lessons(self) -> list[str]:
        """Whether released or not."""
        return sorted({*self.lessons(self.source), *self.lessons(self.release)})

    def find_lesson(self, name: str, folder: Path | None = None) -> str:
        """A lesson's id, from the id, its first words, or the path that a shell completes."""
        folder = folder or self.source
        known, wanted = self.lessons(folder), Path(name).name.removesuffix(".ipynb")
        matches = [lesson for lesson in known if f"{lesson}-".startswith(f"{wanted}-")]
        if len(matches) == 1:
            return matches[0]
        raise CourseError(f"There is no lesson {name!r} in {folder}. {suggest(wanted, known)}")
